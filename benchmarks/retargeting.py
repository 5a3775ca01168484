"""Keypoint retargeting beside dex-retargeting with DONIC's settings, on the same frames, on one core.

Needs `pip install dex-retargeting torch` and Wuji's own description (method: docs/benchmarks.md).
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from dex_retargeting.retargeting_config import RetargetingConfig
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats
from bimanual_core.cleanup import clean
from bimanual_core.clip_file import load_demonstration
from bimanual_core.demonstration import FINGERTIPS
from bimanual_core.distance_field import distance_fields
from bimanual_core.hand import HandModel
from bimanual_core.hands import load_hand
from bimanual_core.reference import HandMotion
from bimanual_core.table import infer_table
from bimanual_sim.contacts import contact_labels
from bimanual_sim.retargeting import OBJECTIVES, retarget_hand, robot_keypoints

PEER = "dex-retargeting"
DONIC_KEYPOINTS = [4, 8, 12, 16, 20, 3, 7, 11, 15, 19, 0, 0, 0, 0, 0]


def peer(urdf: Path, side: str, local: Floats) -> tuple[float, Floats]:
    """Seconds and fingertip errors for keypoints in the wrist's frame."""
    links = [f"{side}_finger{n}_{link}" for link in ("tip_link", "link4") for n in range(1, 6)]
    solver = RetargetingConfig(
        type="position",
        urdf_path=str(urdf.resolve()),
        target_link_names=links + [f"{side}_palm_link"] * 5,
        target_link_human_indices=np.array(DONIC_KEYPOINTS),
        low_pass_alpha=1.0,
    ).build()
    start = time.process_time()
    poses = [solver.retarget(frame[DONIC_KEYPOINTS]) for frame in local]
    seconds, robot, tips = time.process_time() - start, solver.optimizer.robot, []
    for pose in poses:
        robot.compute_forward_kinematics(pose)
        tips.append([robot.get_link_pose(link)[:3, 3] for link in solver.optimizer.target_link_indices[:5]])
    return seconds, np.linalg.norm(tips - local[:, FINGERTIPS], axis=-1)


def in_wrist_frame(motion: HandMotion, keypoints: Floats) -> Floats:
    turn = Rotation.from_quat(np.array(motion.wrist_quat), scalar_first=True).as_matrix()
    return (keypoints - motion.wrist_pos[:, None]) @ turn


def ours(solve: Callable[[], HandMotion], model: HandModel, keypoints: Floats) -> tuple[float, Floats]:
    solve()  # loads the kernel
    start = time.process_time()
    motion = solve()
    seconds = time.process_time() - start
    errors = robot_keypoints(model, motion.joints) - in_wrist_frame(motion, keypoints)
    return seconds, np.linalg.norm(errors[:, FINGERTIPS], axis=-1)


def compare(clip: Path, maker: Path, results: dict[str, list[tuple[float, Floats]]]) -> None:
    demo = clean(load_demonstration(clip), fps=30.0)
    table, fields = infer_table(demo), distance_fields(demo.objects)
    for side, keypoints in demo.hands.items():
        model = load_hand("wuji", side)
        inputs = demo, table, model, fields, contact_labels(demo, fields)[side]
        for name, objective in OBJECTIVES.items():
            results[name].append(ours(partial(retarget_hand, *inputs, objective), model, keypoints))
        local = in_wrist_frame(retarget_hand(*inputs, OBJECTIVES["donic"]), keypoints)
        results[PEER].append(peer(maker / "urdf" / f"{side}.urdf", side, local))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maker", type=Path, help="Wuji's description, with urdf/left.urdf and urdf/right.urdf")
    parser.add_argument("clips", type=Path, nargs="+")
    args = parser.parse_args()
    torch.set_num_threads(1)
    results: dict[str, list[tuple[float, Floats]]] = defaultdict(list)
    for clip in args.clips:
        compare(clip, args.maker, results)
    peer_seconds = sum(seconds for seconds, _ in results[PEER])
    print(f"{'':16} us a hand and frame  speed-up  fingertips mm: mean  95%")
    for name, runs in results.items():
        seconds, errors = sum(run[0] for run in runs), 1000 * np.vstack([run[1] for run in runs])
        figures = f"{1e6 * seconds / len(errors):19.1f} {peer_seconds / seconds:9.1f}"
        print(f"{name:16} {figures} {errors.mean():20.1f} {np.percentile(errors, 95):4.1f}")


if __name__ == "__main__":
    main()
