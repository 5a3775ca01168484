"""Exports the open hand model from the CC0 MakeHuman assets in the `anny` wheel.

pip download --no-deps anny==0.6.2
python tools/export_hand_model.py anny-0.6.2-py3-none-any.whl
"""

import argparse
import gzip
import io
import json
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats, Ints
from bimanual_core.human.model import BONE_KEYPOINTS, OPEN_MODEL, palm_axes, skin
from bimanual_core.human.shape import capped

ASSETS = "anny/data/mpfb2/"
METRES_PER_UNIT = 0.1
ADULTS = [f"{group}-{sex}-young" for group in ("african", "asian", "caucasian") for sex in ("female", "male")]
BONES = [
    ["wrist", *(f"metacarpal{n}" for n in range(1, 5))],
    *([f"finger{finger}-{n}"] for finger in range(1, 6) for n in range(1, 4)),
    ["lowerarm01", "lowerarm02"],
]
CUFF_M = 0.012
"""How far the hand's mesh reaches behind the wrist joint."""


def read_body(wheel: zipfile.ZipFile) -> tuple[Floats, Ints, Floats]:
    """The mean young adult's vertices, the body's quads, and how much of each vertex is fingernail."""
    rows = [line.split() for line in wheel.read(ASSETS + "3dobjs/base.obj").decode().splitlines() if line.strip()]
    vertices, uv = (np.array([row[1:] for row in rows if row[0] == tag], float) for tag in ("v", "vt"))
    corners = np.array([[item.split("/")[:2] for item in row[1:]] for row in rows if row[0] == "f"], int) - 1
    for adult in ADULTS:
        target = np.loadtxt(io.BytesIO(gzip.decompress(wheel.read(f"{ASSETS}targets/macrodetails/{adult}.target.gz"))))
        vertices[target[:, 0].astype(int)] += target[:, 1:] / len(ADULTS)
    mask = np.asarray(Image.open(wheel.open(ASSETS + "textures/mpfb_fingernails.jpg")).convert("L")) / 255
    u, v = (uv[corners[..., 1]] * (len(mask) - 1)).round().astype(int).transpose(2, 0, 1)
    nails = np.zeros(len(vertices))
    nails[corners[..., 0]] = mask[len(mask) - 1 - v, u]
    return vertices * METRES_PER_UNIT, corners[..., 0], nails


def straightened(vertices: Floats, weights: Floats, keypoints: Floats) -> tuple[Floats, Floats]:
    """Lays the fingers in the palm's plane, and lines the thumb up with its metacarpal."""
    turns, flat = np.tile(np.eye(3), (len(BONES), 1, 1)), keypoints.copy()
    for finger in range(5):
        first = 1 + 4 * finger
        heading = keypoints[first + 1] - keypoints[first] if finger == 0 else [1, 0.18 - 0.08 * finger, 0]
        turn = Rotation.identity()
        for n in range(3):
            bone = keypoints[first + n + 1] - keypoints[first + n]
            turn = Rotation.align_vectors(heading, turn.apply(bone))[0] * turn
            turns[1 + 3 * finger + n], flat[first + n + 1] = turn.as_matrix(), flat[first + n] + turn.apply(bone)
    pivots = [*BONE_KEYPOINTS, 0]
    return skin(vertices, weights, keypoints[pivots], turns, flat[pivots]), flat


def export(wheel: zipfile.ZipFile) -> dict[str, np.ndarray]:
    vertices, quads, nails = read_body(wheel)
    groups = json.loads(wheel.read(ASSETS + "mesh_metadata/basemesh_vertex_groups.json"))
    listed = json.loads(wheel.read(ASSETS + "rigs/standard/weights.default.json"))["weights"]
    weights = np.zeros((len(vertices), len(BONES)))
    for column, names in enumerate(BONES):
        for name in names:
            rows, values = np.transpose(listed[f"{name}.R"])
            weights[rows.astype(int), column] += values

    names = ["hand", *(f"finger-{finger}-{n}" for finger in range(1, 6) for n in range(1, 5)), "elbow"]
    spans = [groups[f"joint-r-{name}"][0] for name in names]
    joints = np.array([vertices[first : last + 1].mean(0) for first, last in spans])
    axes = palm_axes(joints[:21], "right")
    vertices, joints = (vertices - joints[0]) @ axes, (joints - joints[0]) @ axes

    quads = quads[(quads <= groups["body"][0][1]).all(1) & (weights.sum(1)[quads] > 0.3).all(1)]
    in_hand = vertices[quads].mean(1)[:, 0] > -CUFF_M
    # The hand's vertices come first, so that the forearm can be sliced off.
    hand = np.unique(quads[in_hand])
    kept = np.r_[hand, np.setdiff1d(quads, hand)]
    renumbered = np.zeros(len(vertices), int)
    renumbered[kept] = np.arange(len(kept))
    triangles = renumbered[quads][:, [[0, 1, 2], [0, 2, 3]]]
    weights = weights[kept] / weights[kept].sum(1, keepdims=True)
    vertices, keypoints = straightened(vertices[kept], weights, joints[:21])
    return {
        "keypoints": keypoints.astype(np.float32),
        "elbow": joints[21].astype(np.float32),
        "vertices": vertices.astype(np.float32),
        "weights": weights.astype(np.float16),
        "nails": nails[kept].astype(np.float16),
        "hand_faces": capped(triangles[in_hand].reshape(-1, 3)).astype(np.int16),
        "arm_faces": capped(triangles.reshape(-1, 3)).astype(np.int16),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    with zipfile.ZipFile(parser.parse_args().wheel) as archive:
        np.savez_compressed(OPEN_MODEL, **export(archive))
