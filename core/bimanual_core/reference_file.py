"""Reads and writes a Reference as one self-contained .npz file (docs/formats.md)."""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bimanual_core.atomic import staged_file
from bimanual_core.clip_file import part_entry
from bimanual_core.demonstration import Demonstration, Hinge, Part, Table
from bimanual_core.hands import hand_from_dict, hand_to_dict
from bimanual_core.reading import check_version, parsing, read_arrays
from bimanual_core.reference import HandMotion, Reference

VERSION = 1
Arrays = Mapping[str, NDArray[Any]]


def save_reference(reference: Reference, path: Path | str) -> None:
    demo = reference.demonstration
    header = {
        "version": VERSION,
        "name": demo.name,
        "fps": demo.fps,
        "table_height": demo.table_height,
        "objects": [part_entry(part) for part in demo.objects],
        "table": vars(reference.table),
        "models": {side: hand_to_dict(model) for side, model in reference.models.items()},
    }
    arrays: dict[str, Any] = {"object_pos": demo.object_pos, "object_quat_wxyz": demo.object_quat}
    arrays |= {f"{side}_keypoints": keypoints for side, keypoints in demo.hands.items()}
    for k, part in enumerate(demo.objects):
        arrays |= {f"part{k}_vertices": part.vertices, f"part{k}_faces": part.faces}
    arrays["header"] = np.array(json.dumps(header, default=lambda value: value.tolist()))
    with staged_file(path) as file:
        np.savez_compressed(file, **arrays, **motion_arrays(reference.hands))


def load_reference(path: Path | str) -> Reference:
    path = Path(path)
    arrays = read_arrays(path)
    with parsing(path, "a Reference"):
        header = json.loads(arrays["header"].item())
        check_version(path, header, VERSION)
        models = {side: hand_from_dict(content, path) for side, content in header["models"].items()}
        parts = tuple(_part(entry, arrays, k) for k, entry in enumerate(header["objects"]))
        frames = len(arrays["object_pos"])
        demo = Demonstration(
            name=header["name"],
            fps=float(header["fps"]),
            hands={side: shaped(arrays, f"{side}_keypoints", frames, 21, 3) for side in models},
            objects=parts,
            object_pos=shaped(arrays, "object_pos", frames, len(parts), 3),
            object_quat=shaped(arrays, "object_quat_wxyz", frames, len(parts), 4),
            table_height=float(header["table_height"]),
        )
        table = Table(**header["table"] | {key: np.array(header["table"][key]) for key in ("center", "half_size")})
        hands = {side: read_motion(arrays, side, frames, len(model.joint_names)) for side, model in models.items()}
        return Reference(demo, table, models, hands)


def motion_arrays(hands: Mapping[str, HandMotion]) -> dict[str, Any]:
    names = [field.name for field in fields(HandMotion)]
    return {f"{side}_{name}": getattr(motion, name) for side, motion in hands.items() for name in names}


def read_motion(arrays: Arrays, side: str, rows: int, joints: int) -> HandMotion:
    widths = {"wrist_pos": 3, "wrist_quat": 4, "joints": joints, "contact": 5}
    return HandMotion(**{name: shaped(arrays, f"{side}_{name}", rows, width) for name, width in widths.items()})


def shaped(arrays: Arrays, name: str, *shape: int) -> NDArray[Any]:
    if arrays[name].shape != shape or arrays[name].dtype.kind not in "fiu":
        raise ValueError(f"{name} must be numbers of shape {shape}, not {arrays[name].dtype} {arrays[name].shape}")
    return arrays[name]


def _part(entry: dict[str, Any], arrays: Arrays, k: int) -> Part:
    hinge = entry.get("hinge")
    if hinge:
        hinge = Hinge(hinge["parent"], np.array(hinge["axis"]), tuple(hinge["range"]), hinge["friction_nm"])
    vertices, faces = arrays[f"part{k}_vertices"], arrays[f"part{k}_faces"]
    return Part(entry["name"], vertices, faces, entry["mass_kg"], np.array(entry["center_of_mass"]), hinge)
