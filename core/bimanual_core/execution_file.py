"""Reads and writes an Execution as a run folder (docs/formats.md)."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from bimanual_core.atomic import staged_folder
from bimanual_core.cells import cell_from_dict, cell_to_dict
from bimanual_core.execution import Execution, Failure, Rollout, Staging
from bimanual_core.reading import MAX_ARRAYS_MB, check_file, check_version, parsing, read_arrays, read_json
from bimanual_core.reference import Reference
from bimanual_core.reference_file import Arrays, load_reference, motion_arrays, read_motion, save_reference, shaped

VERSION = 1


def save_execution(execution: Execution, folder: Path | str) -> None:
    """Writes a run folder atomically, or adds to one that `atomic.staged_folder` is staging."""
    rollout = execution.rollout
    states: dict[str, Any] = {"timestep": rollout.timestep, "qpos": rollout.qpos}
    states |= {"object_pos": rollout.object_pos, "object_quat_wxyz": rollout.object_quat}
    states |= motion_arrays(rollout.hands) | {f"{side}_torque": torque for side, torque in rollout.torque.items()}
    summary = {
        "version": VERSION,
        "clip": execution.reference.demonstration.name,
        "verified": execution.verified,
        "failure": execution.failure and vars(execution.failure),
        "screening": execution.screening,
        "settings": dict(execution.settings),
    }
    controls: dict[str, Any] = {"ctrl": execution.ctrl.astype(float), "qpos0": execution.qpos0.astype(float)}
    if arms := execution.staging:
        controls |= {name: getattr(arms, name) for name in ("clip_start", "time_scale", "world_from_clip", "targets")}
        states["joint_angles"] = arms.angles
        controls["joint_names"], summary["robustness"] = np.array(arms.cell.joint_names), arms.robustness
    with staged_folder(folder) as staging:
        if arms:
            (staging / "cell.json").write_text(json.dumps(cell_to_dict(arms.cell)) + "\n")
        (staging / "scene.xml").write_bytes(execution.scene_xml.encode())
        np.savez(staging / "controls.npz", **controls)
        save_reference(execution.reference, staging / "reference.npz")
        np.savez(staging / "states.npz", **states)
        text = json.dumps(summary, indent=1, default=lambda value: value.item())
        (staging / "execution.json").write_text(text + "\n")


def load_execution(folder: Path | str) -> Execution:
    """The run with its saved verdict. Nothing is simulated."""
    folder = Path(folder)
    summary = read_json(folder / "execution.json")
    check_version(folder / "execution.json", summary, VERSION)
    reference = load_reference(folder / "reference.npz")
    check_file(folder / "scene.xml", MAX_ARRAYS_MB)
    with parsing(folder / "scene.xml", "a MuJoCo scene"):
        scene = (folder / "scene.xml").read_bytes().decode()
        ElementTree.fromstring(scene)
    controls = read_arrays(folder / "controls.npz")
    with parsing(folder / "controls.npz", "a run's controls"):
        (steps, _), (width,) = controls["ctrl"].shape, controls["qpos0"].shape
    rollout = _load_rollout(folder / "states.npz", reference, steps, width)
    with parsing(folder / "execution.json", "a run's summary"):
        failure = None if summary["failure"] is None else Failure(**summary["failure"])
        if summary["verified"] is not (failure is None):
            raise ValueError("'verified' and 'failure' disagree")
        screening, settings = summary["screening"], dict(summary["settings"])
        robustness = float(summary["robustness"]) if "robustness" in summary else None
    arms = None if robustness is None else _load_staging(folder, controls, robustness)
    return Execution(reference, scene, controls["qpos0"], controls["ctrl"], rollout, failure, screening, settings, arms)


def _load_staging(folder: Path, controls: Arrays, robustness: float) -> Staging:
    cell = cell_from_dict(read_json(folder / "cell.json"), folder / "cell.json")
    with parsing(states := folder / "states.npz", "the states of a robot with arms"):
        angles = shaped(
            read_arrays(states, ["joint_angles"]), "joint_angles", len(controls["ctrl"]), len(cell.joint_names)
        )
    with parsing(folder / "controls.npz", "the controls of a robot with arms"):
        if tuple(controls["joint_names"]) != cell.joint_names:
            raise ValueError("joint_names are not those of cell.json")
        sent = {column.tobytes() for column in controls["targets"][1:].T}
        if not all(column.tobytes() in sent for column in controls["ctrl"].T):
            raise ValueError("targets are not the ctrl that was verified")
        return Staging(
            cell=cell,
            world_from_clip=shaped(controls, "world_from_clip", 4, 4),
            clip_start=float(controls["clip_start"]),
            time_scale=float(controls["time_scale"]),
            targets=shaped(controls, "targets", len(controls["ctrl"]) + 1, len(cell.joint_names)),
            angles=angles,
            robustness=robustness,
        )


def _load_rollout(path: Path, reference: Reference, steps: int, width: int) -> Rollout:
    states, objects = read_arrays(path), len(reference.demonstration.objects)
    joints = {side: len(model.joint_names) for side, model in reference.models.items()}
    with parsing(path, "the states of this run"):
        return Rollout(
            timestep=float(states["timestep"]),
            qpos=shaped(states, "qpos", steps, width),
            object_pos=shaped(states, "object_pos", steps, objects, 3),
            object_quat=shaped(states, "object_quat_wxyz", steps, objects, 4),
            hands={side: read_motion(states, side, steps, count) for side, count in joints.items()},
            torque={side: shaped(states, f"{side}_torque", steps, count) for side, count in joints.items()},
        )
