"""Infers where the table is from where objects rest and where things pass below its top."""

import numpy as np
import trimesh
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from bimanual_core.arrays import Bools, Floats
from bimanual_core.demonstration import Demonstration, Table
from bimanual_core.resting import (
    OFF_TABLE_M,
    REST_HEIGHT_M,
    assemblies,
    hull_corners,
    lowest_points,
    rotation_matrices,
    unaided,
)

REST_S = 0.3
LEVEL_M = 0.002
"""The lowest point of an object that stands or slides changes height by less than this in REST_S."""
FOOT_M = 0.012
"""Capture error tilts a resting object, so all of it this near its lowest point may come to touch the table."""
GRAZE_M = 0.01
"""A keypoint less deep than this may belong to a hand that lies on the table."""
MARGINS_M = np.array([0.005, 0.01, 0.02, 0.03, 0.045, 0.06, 0.08, 0.1, 0.125, 0.15])
YAWS = 30
FLESH_M = np.array([0.03] + [0.025, 0.015, 0.015, 0.015] * 5)
OBJECT_CLEARANCE_M = 0.01
SURFACE_POINTS = 300
MAX_CORNERS = 3000


def infer_table(demo: Demonstration) -> Table:
    """The roomiest rectangle that holds every resting place and keeps out of the way. Takes a cleaned clip."""
    turns = rotation_matrices(demo.object_quat)
    feet, sunk = _feet_and_sunk_points(demo, turns)
    deep, grazing = _hands_in_slab(demo)
    deep = np.vstack([deep, sunk])
    # Yaws count from an object's own axis, so that the answer turns with the world.
    axis = turns[0, 0, :, np.argmax(np.abs(turns[0, 0, 2]) < 0.6)]
    yaws = np.arctan2(axis[1], axis[0]) + np.arange(YAWS) * np.pi / 2 / YAWS
    fits = [_fit(yaw, feet, deep, grazing) for yaw in yaws]
    best = int(np.argmax(np.round([score for score, _ in fits], 6)))
    high, low = fits[best][1][:2], -fits[best][1][2:]
    center = (high + low) / 2 @ _normals(yaws[best])[:2]
    return Table(demo.table_height, center, (high - low) / 2, float(yaws[best]))


def _normals(yaw: float) -> Floats:
    """(4, 2) outward from the sides +x, +y, -x and -y."""
    axes = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
    return np.vstack([axes, -axes])


def _fit(yaw: float, feet: Floats, deep: Floats, grazing: Floats) -> tuple[float, Floats]:
    """Tries every margin on every side. Gives the best score and each side's offset along its normal."""
    normals = _normals(yaw)
    tight = (normals @ feet.T).max(1)

    def covered(discs: Floats) -> Floats:
        # A disc is in the way when all four sides reach it, so running sums count them for all margins at once.
        first = np.searchsorted(MARGINS_M, normals @ discs[:, :2].T - discs[:, 2] - tight[:, None])
        shape = (len(MARGINS_M) + 1,) * 4
        counts = np.bincount(np.ravel_multi_index(tuple(first), shape), minlength=np.prod(shape)).reshape(shape)
        return np.asarray(counts[:-1, :-1, :-1, :-1].cumsum(0).cumsum(1).cumsum(2).cumsum(3), float)

    # The first 3 cm catch an imperfect set-down, and are worth more than clearing a graze. The rest are not.
    room = 1 - np.exp(-MARGINS_M / 0.015) + 0.1 * MARGINS_M / MARGINS_M[-1]
    score = sum(np.ix_(room, room, room, room)) - np.sqrt(covered(deep))
    score -= 0.3 * np.sqrt(covered(grazing) / max(len(grazing), 1))
    sides = np.unravel_index(np.argmax(np.round(score, 6)), score.shape)
    return float(score[sides] - 0.01 * tight.sum()), tight + MARGINS_M[list(sides)]


def _hands_in_slab(demo: Demonstration) -> tuple[Floats, Floats]:
    """Discs (x, y, radius) where flesh meets the slab's height: those well below the top, and those that graze it."""
    keypoints = np.concatenate(list(demo.hands.values()))
    palm = (keypoints[:, :1] + keypoints[:, 5::4]) / 2
    points = np.concatenate([keypoints, palm], axis=1)
    radius = np.broadcast_to(np.r_[FLESH_M, [0.025] * 4], points.shape[:2])
    depth = demo.table_height - points[..., 2]
    within = (depth > -radius) & (depth < Table.thickness + radius)
    discs = np.dstack([points[..., :2], radius])
    return discs[within & (depth > GRAZE_M)], discs[within & (depth <= GRAZE_M)]


def _feet_and_sunk_points(demo: Demonstration, turns: Floats) -> tuple[Floats, Floats]:
    """Points (x, y) that objects stand on, and discs where their surfaces are inside the slab's height."""
    pos = demo.object_pos - [0, 0, demo.table_height]
    lowest = lowest_points(demo.objects, pos, demo.object_quat)

    def placed(points: Floats, k: int, frames: Bools) -> Floats:
        return np.asarray(points @ turns[frames, k].swapaxes(1, 2) + pos[frames, k, None])

    feet, sunk = [], []
    for parts in assemblies(demo):
        bottom = lowest[:, parts].min(1)
        alone = unaided(demo, parts) & (np.abs(bottom) < OFF_TABLE_M)
        resting = _thinned(alone | _resting(bottom, demo.fps), demo.fps)
        for k in parts:
            part = demo.objects[k]
            corners = hull_corners(part)
            points = placed(corners[:: 1 + len(corners) // MAX_CORNERS], k, resting)
            feet.append(points[points[..., 2] < bottom[resting, None] + FOOT_M][:, :2])
            mesh = trimesh.Trimesh(part.vertices, part.faces, process=False)
            surface = np.asarray(trimesh.sample.sample_surface(mesh, SURFACE_POINTS, seed=0)[0])
            points = placed(surface, k, (lowest[:, k] < -REST_HEIGHT_M) & ~alone)
            points = points[(points[..., 2] < 0) & (points[..., 2] > -Table.thickness)]
            sunk.append(np.c_[points[:, :2], np.full(len(points), OBJECT_CLEARANCE_M)])
    if not any(map(len, feet)):
        # Nothing ever rests. Put the table below the object that starts lowest.
        k = int(lowest[0].argmin())
        feet.append((turns[0, k] @ demo.objects[k].center_of_mass + pos[0, k])[None, :2])
    return np.vstack(feet), np.vstack(sunk)


def _resting(bottom: Floats, fps: float) -> Bools:
    """The frames in which an object stands or slides on the table, given its lowest point's height above it."""
    window = max(2, round(REST_S * fps)) | 1
    near = np.abs(bottom) < REST_HEIGHT_M
    level = maximum_filter1d(bottom, window) - minimum_filter1d(bottom, window) < LEVEL_M
    resting = near & maximum_filter1d(level, window)
    resting[[0, -1]] = near[[0, -1]]
    return np.asarray(resting)


def _thinned(chosen: Bools, fps: float) -> Bools:
    """Ten of the chosen frames a second, and both ends of every stretch."""
    inner = np.r_[False, chosen[:-2] & chosen[2:], False]
    return np.asarray(chosen & (~inner | (np.arange(len(chosen)) % max(1, round(fps / 10)) == 0)))
