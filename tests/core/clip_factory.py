"""Small demonstrations with known answers."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from bimanual_core.demonstration import Demonstration, Hinge, Part, Table
from bimanual_core.execution import Rollout
from bimanual_core.hands import load_hand
from bimanual_core.reference import NO_CONTACT, HandMotion, Reference

HEIGHT = 0.7
START = np.array([0.3, -0.2, HEIGHT])
AXIS = np.array([0.0, -1.0, 0.0])
HAND = np.array([[0, 0, 0]] + [[0.02 * (f - 2), 0.09 + 0.025 * j, 0] for f in range(5) for j in range(4)])
"""Flat, pointing along y, with the wrist at the origin."""


def box(name, low, high, hinge=None):
    mesh = trimesh.creation.box(bounds=[low, high])
    return Part(name, np.array(mesh.vertices), np.array(mesh.faces), 0.2, np.mean([low, high], axis=0), hinge)


def ramp(times, start, stop):
    share = np.clip((times - start) / (stop - start), 0, 1)
    return share**2 * (3 - 2 * share)


def quats(rotvecs):
    return Rotation.from_rotvec(rotvecs).as_quat(scalar_first=True)


def carry(fps=30.0, lid=None, size=(0.06, 0.08, 0.1)):
    """Four seconds: a hand arrives, lifts a box 20 cm, sets it down 10 cm along x and leaves. A lid opens to `lid`."""
    t = np.arange(round(4 * fps) + 1) / fps
    pos = START + np.c_[0.1 * ramp(t, 1.4, 2.6), 0 * t, 0.2 * (ramp(t, 1, 2) - ramp(t, 2, 3))]
    away = 1 - ramp(t, 0.4, 1) + ramp(t, 3, 3.6)
    hand = HAND + (pos + np.array([0, -0.2, 0.08]) + np.outer(away, [0, -0.3, 0.1]))[:, None]
    x, y, z = size
    parts, turns = [box("base", [-x / 2, -y / 2, 0], [x / 2, y / 2, z])], [quats(np.zeros((len(t), 3)))]
    if lid is not None:
        hinge = Hinge("base", AXIS, (min(lid, 0) - 0.1, max(lid, 0) + 0.1), 0.02)
        parts.append(box("lid", [0, -0.01, 0], [0.02, 0.01, 0.004], hinge))
        turns.append(quats(np.outer(lid * ramp(t, 1.2, 2.8), AXIS)))
    pos = np.stack([pos] * len(parts), axis=1)
    return Demonstration("carry", fps, {"right": hand}, tuple(parts), pos, np.stack(turns, axis=1), HEIGHT)


def moved(demo, rotvec, shift=(0, 0, 0)):
    turn = Rotation.from_rotvec(rotvec)
    quat = turn * Rotation.from_quat(np.array(demo.object_quat).reshape(-1, 4), scalar_first=True)
    return replace(
        demo,
        hands={side: points @ turn.as_matrix().T + shift for side, points in demo.hands.items()},
        object_pos=demo.object_pos @ turn.as_matrix().T + shift,
        object_quat=quat.as_quat(scalar_first=True).reshape(demo.object_quat.shape),
        table_height=demo.table_height + shift[2],
    )


def write_clip(demo, folder: Path, edit=None):
    """Writes a clip as a user would, with none of the product's code. `edit(meta, arrays)` may spoil it first."""
    folder.mkdir(exist_ok=True)
    meta = {"fps": demo.fps, "table_height": demo.table_height, "objects": []}
    for part in demo.objects:
        trimesh.Trimesh(part.vertices, part.faces).export(folder / f"{part.name}.obj")
        meta["objects"].append({"name": part.name, "mesh": f"{part.name}.obj"})
        if part.hinge:
            meta["objects"][-1]["hinge"] = {"parent": part.hinge.parent, "axis": part.hinge.axis.tolist()}
    arrays = {f"{side}_joints": points.copy() for side, points in demo.hands.items()}
    arrays |= {"object_pos": demo.object_pos.copy(), "object_quat_wxyz": demo.object_quat.copy()}
    if edit:
        edit(meta, arrays)
    (folder / "meta.json").write_text(json.dumps(meta, ensure_ascii=False), encoding="utf-8")
    np.savez(folder / "clip.npz", **arrays)
    return folder


def reference_of(demo):
    models = {side: load_hand("wuji", side) for side in demo.hands}
    level, free = quats(np.zeros((demo.frames, 3))), np.full((demo.frames, 5), NO_CONTACT)
    hands = {side: HandMotion(h[:, 0], level, np.zeros((demo.frames, 20)), free) for side, h in demo.hands.items()}
    return Reference(demo, Table(HEIGHT, START[:2], np.array([0.3, 0.2]), 0.1), models, hands)


def perfect_rollout(reference):
    """One step a frame."""
    demo = reference.demonstration
    torque = {side: np.zeros_like(motion.joints) for side, motion in reference.hands.items()}
    return Rollout(1 / demo.fps, np.zeros((demo.frames, 7)), demo.object_pos, demo.object_quat, reference.hands, torque)
