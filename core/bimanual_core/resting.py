"""How high objects are, and when they stand by themselves."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Bools, Floats
from bimanual_core.demonstration import Demonstration, Part
from bimanual_core.hinges import lineage

REST_HEIGHT_M = 0.012
"""How far off the table's height capture error may put an object that stands on it."""
OFF_TABLE_M = 0.03
"""An object left this far above or below the table cannot be standing on it."""
STILL_S, STILL_M = 0.2, 0.003
HELD_M = 0.03
UP = np.array([0.0, 0.0, 1.0])
_BATCH = 4_000_000


def rotation_matrices(quat: Floats) -> Floats:
    """(..., 3, 3) from (..., 4) wxyz."""
    matrices = Rotation.from_quat(np.array(quat).reshape(-1, 4), scalar_first=True).as_matrix()
    return np.asarray(matrices).reshape(*quat.shape[:-1], 3, 3)


def hull_corners(part: Part) -> Floats:
    return np.asarray(part.vertices[ConvexHull(part.vertices).vertices])


def lowest_points(objects: Sequence[Part], pos: Floats, quat: Floats, up: Floats = UP) -> Floats:
    """(T, K) the height of each part's lowest point."""
    directions, lowest = up @ rotation_matrices(quat), pos @ up
    for k, part in enumerate(objects):
        corners = hull_corners(part)
        batches = np.array_split(directions[:, k], 1 + len(pos) * len(corners) // _BATCH)
        lowest[:, k] += np.concatenate([(batch @ corners.T).min(1) for batch in batches])
    return lowest


def assemblies(demo: Demonstration) -> list[list[int]]:
    """The parts of each whole object, its free part first."""
    lines = [lineage(demo.parents, k) for k in range(len(demo.objects))]
    roots = [k for k, line in enumerate(lines) if len(line) == 1]
    return [[root] + [k for k, line in enumerate(lines) if root in line[1:]] for root in roots]


def still(demo: Demonstration, parts: list[int]) -> Bools:
    """(T,) whether these parts keep their pose from a frame until STILL_S later, or earlier near the clip's end."""
    frames, span = np.arange(demo.frames), max(1, round(STILL_S * demo.fps))
    other = np.where(frames + span < demo.frames, frames + span, np.maximum(frames - span, 0))
    moved = np.zeros(demo.frames)
    for k in parts:
        vertices = demo.objects[k].vertices
        extremes = vertices[np.r_[vertices.argmin(0), vertices.argmax(0)]]
        points = extremes @ rotation_matrices(demo.object_quat[:, k]).swapaxes(1, 2) + demo.object_pos[:, k, None]
        moved = np.maximum(moved, np.linalg.norm(points - points[other], axis=2).max(1))
    return moved < STILL_M


def hand_distance(demo: Demonstration, parts: list[int]) -> Floats:
    """(T,) from the nearest keypoint to the boxes around these parts, which is never more than to the parts."""
    keypoints, nearest = np.concatenate(list(demo.hands.values()), axis=1), np.full(demo.frames, np.inf)
    for k in parts:
        local = (keypoints - demo.object_pos[:, k, None]) @ rotation_matrices(demo.object_quat[:, k])
        outside = local - local.clip(demo.objects[k].vertices.min(0), demo.objects[k].vertices.max(0))
        nearest = np.minimum(nearest, np.linalg.norm(outside, axis=2).min(1))
    return nearest


def unaided(demo: Demonstration, parts: list[int]) -> Bools:
    """(T,) whether these parts are still with no hand near, so that something else must hold them up."""
    return still(demo, parts) & (hand_distance(demo, parts) > HELD_M)
