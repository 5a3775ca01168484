"""Reads and writes the keypoint clip, the file format of a Demonstration."""

import json
from pathlib import Path

import numpy as np
import trimesh

from bimanual_core.demonstration import SIDES, Demonstration, Hinge, Part


def load_demonstration(folder: Path | str) -> Demonstration:
    folder = Path(folder)
    meta, arrays = json.loads((folder / "meta.json").read_bytes()), np.load(folder / "clip.npz")
    parts = []
    for entry in meta["objects"]:
        mesh = trimesh.load_mesh(folder / entry["mesh"])
        hinge = entry.get("hinge")
        hinge = hinge and Hinge(hinge["parent"], np.array(hinge["axis"]), tuple(hinge["range"]), hinge["friction_nm"])
        center = np.array(entry["center_of_mass"])
        parts.append(Part(entry["name"], mesh.vertices, mesh.faces, entry["mass_kg"], center, hinge))
    hands = {side: arrays[f"{side}_joints"].astype(float) for side in SIDES if f"{side}_joints" in arrays}
    pos, quat = arrays["object_pos"].astype(float), arrays["object_quat_wxyz"].astype(float)
    return Demonstration(folder.name, float(meta["fps"]), hands, tuple(parts), pos, quat, meta["table_height"])


def save_demonstration(demo: Demonstration, folder: Path | str) -> None:
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    objects = []
    for k, part in enumerate(demo.objects):
        entry = {"name": part.name, "mesh": f"part{k}.obj", "mass_kg": part.mass_kg}
        entry["center_of_mass"] = part.center_of_mass.tolist()
        if part.hinge:
            entry["hinge"] = vars(part.hinge) | {"axis": part.hinge.axis.tolist()}
        trimesh.Trimesh(part.vertices, part.faces, process=False).export(folder / entry["mesh"])
        objects.append(entry)
    hands = {f"{side}_joints": keypoints for side, keypoints in demo.hands.items()}
    np.savez_compressed(folder / "clip.npz", object_pos=demo.object_pos, object_quat_wxyz=demo.object_quat, **hands)
    meta = {"version": 1, "fps": demo.fps, "table_height": demo.table_height, "objects": objects}
    (folder / "meta.json").write_text(json.dumps(meta, indent=1))
