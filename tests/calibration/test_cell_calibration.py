"""The table, the arms' bases and the cameras against each other, on rendered images of the simulated cell."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import bimanual
from bimanual_core.cameras import load_rig
from bimanual_core.cells import load_cell
from bimanual_core.cells.frames import link_frames
from bimanual_sim.rendering import RenderingError, working_backend


def render_and_calibrate(folder, cell, seed, backend):
    script = Path(__file__).with_name("rendered_cell.py")
    subprocess.run(
        [sys.executable, script, cell, folder, str(seed)], env=os.environ | {"MUJOCO_GL": backend}, check=True
    )
    recordings = {name: folder / name for name in ("table", "left", "right")}
    return bimanual.calibrate(
        folder / "waved", folder / "board.toml", folder / "rig.json", cell=cell, quiet=True, **recordings
    )


def worst_errors(folder):
    """In mm and degrees, from the files as written."""
    truth, rig = json.loads((folder / "truth.json").read_text()), load_rig(folder / "rig.json")
    true_cell, cell = load_cell(folder / "true.yaml"), load_cell(folder / "rig.cell.yaml")
    errors = {"camera to base": [], "base on table": [], "camera to hand": []}
    for arm, base in truth["bases"].items():
        true_base = np.eye(4)
        true_base[:3, :3], true_base[:3, 3] = Rotation.from_euler("xyz", base["rpy"]).as_matrix(), base["pos"]
        found = rig.arm_bases[arm]
        tilt = np.arccos(min(1, found[2, :3] @ true_base[2, :3]))
        errors["base on table"].append((abs(found[2, 3] + truth["table"] - true_base[2, 3]), tilt))
        for camera in rig.cameras:
            true = np.linalg.solve(true_base, truth["cameras"][camera.name])
            errors["camera to base"].append(apart(true, np.linalg.inv(camera.camera_from_world @ found)))
    for mount in cell.arms.mounts.values():
        true_hand, hand = (link_frames(each.arms, each.arms.home)[mount.link] for each in (true_cell, cell))
        hand[2, 3] -= cell.table.height
        for camera in rig.cameras:
            true = np.linalg.solve(truth["cameras"][camera.name], true_hand)
            errors["camera to hand"].append(apart(true, camera.camera_from_world @ hand))
    return {name: np.max(values, axis=0) * [1000, 180 / np.pi] for name, values in errors.items()}


def apart(first, second):
    change = np.linalg.solve(first, second)
    return np.linalg.norm(change[:3, 3]), Rotation.from_matrix(change[:3, :3]).magnitude()


def test_cameras_and_arms_are_found_within_2_mm_and_a_third_of_a_degree(tmp_path):
    try:
        backend = working_backend()
    except RenderingError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    result = render_and_calibrate(tmp_path, "ur5e-wuji", 0, backend)
    assert not result.problems
    assert load_rig(tmp_path / "rig.json").on_table
    for name, (mm, degrees) in worst_errors(tmp_path).items():
        assert mm < 2, name
        assert degrees < 0.3, name
    assert "Arm bases" in result.report.read_text()
