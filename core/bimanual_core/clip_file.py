"""Reads and writes the keypoint clip, the file format of a Demonstration (docs/formats.md)."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bimanual_core.atomic import staged_folder
from bimanual_core.cleanup import clean
from bimanual_core.clip_meta import VERSION, read_meta
from bimanual_core.clip_motion import read_motion
from bimanual_core.clip_parts import check_hinged_motion, fit_range, load_part
from bimanual_core.demonstration import Demonstration, Part
from bimanual_core.errors import InputError
from bimanual_core.hinges import hinge_angles
from bimanual_core.mesh_file import save_mesh
from bimanual_core.resting import assemblies, hand_distance
from bimanual_core.upright import table_height

OUT_OF_REACH_M = 0.5
ROOM_M = 10.0
CHECK_FPS = 50.0


def load_demonstration(folder: Path | str) -> Demonstration:
    """The clip as it was captured, with defaults filled in. Short gaps stay NaN until `cleanup.clean`."""
    folder = Path(folder)
    if not os.path.isdir(folder):
        cause = "it is a file, not a folder" if os.path.exists(folder) else "there is no such folder"
        raise InputError(folder, cause, "Give the folder that holds clip.npz and meta.json")
    meta_path, motion_path = folder / "meta.json", folder / "clip.npz"
    meta = read_meta(meta_path)
    hands, pos, quat = read_motion(motion_path, meta.fps, [entry.name for entry in meta.objects])
    parts = tuple(load_part(entry, meta_path) for entry in meta.objects)
    demo = Demonstration(Path(os.path.abspath(folder)).name, meta.fps, hands, parts, pos, quat, table_height=0.0)
    check_hinged_motion(demo, meta_path)
    # Spikes and gaps must neither set a default nor get a clip refused.
    cleaned = clean(demo, min(demo.fps, CHECK_FPS))
    _check_reach(cleaned, motion_path)
    angles = hinge_angles(cleaned).T
    parts = tuple(fit_range(*each, meta_path) for each in zip(parts, meta.objects, angles, strict=True))
    return replace(demo, objects=parts, table_height=table_height(cleaned, meta.table_height, folder))


def save_demonstration(demo: Demonstration, folder: Path | str) -> None:
    """Writes a new folder, or replaces a clip that this function wrote."""
    with staged_folder(folder, kind="clip") as staging:
        # Meshes are numbered because an object's name need not be a valid file name.
        objects = [part_entry(part) | {"mesh": f"part{k}.ply"} for k, part in enumerate(demo.objects)]
        for part, entry in zip(demo.objects, objects, strict=True):
            save_mesh(part.vertices, part.faces, staging / entry["mesh"])
        arrays: dict[str, Any] = {f"{side}_joints": keypoints for side, keypoints in demo.hands.items()}
        np.savez_compressed(
            staging / "clip.npz", object_pos=demo.object_pos, object_quat_wxyz=demo.object_quat, **arrays
        )
        meta = {
            "version": VERSION,
            "fps": float(demo.fps),
            "table_height": float(demo.table_height),
            "objects": objects,
        }
        (staging / "meta.json").write_text(json.dumps(meta, indent=1) + "\n")


def part_entry(part: Part) -> dict[str, Any]:
    """What meta.json says of a part, but for its mesh."""
    entry = {"name": part.name, "mass_kg": float(part.mass_kg), "center_of_mass": part.center_of_mass.tolist()}
    if hinge := part.hinge:
        entry["hinge"] = {
            "parent": hinge.parent,
            "axis": hinge.axis.tolist(),
            "range": [float(limit) for limit in hinge.range],
            "friction_nm": float(hinge.friction_nm),
        }
    return entry


def _check_reach(demo: Demonstration, path: Path) -> None:
    """Hands of the right size that never meet an object mean that the two are in different units or frames."""
    nearest = {demo.objects[parts[0]].name: hand_distance(demo, parts).min() for parts in assemblies(demo)}
    name = max(nearest, key=nearest.__getitem__)
    if min(nearest.values()) > OUT_OF_REACH_M or nearest[name] > ROOM_M:
        cause = f"no hand comes within {nearest[name]:.3g} m of {name!r}"
        shrunk = replace(demo, object_pos=demo.object_pos / 1000)
        if hand_distance(shrunk, list(range(len(demo.objects)))).min() < 0.05 and nearest[name] > ROOM_M:
            raise InputError(path, f"{cause}, so object_pos is probably in millimetres", "Give all lengths in metres")
        raise InputError(path, cause, "Give hands and objects in metres, in one world frame")
