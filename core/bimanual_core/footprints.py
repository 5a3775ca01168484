"""Where objects stand on the table's plane, and where they and the hands pass through it."""

from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from bimanual_core.arrays import Bools, Floats, Frozen
from bimanual_core.demonstration import Demonstration, Part, Table
from bimanual_core.resting import (
    OFF_TABLE_M,
    REST_HEIGHT_M,
    assemblies,
    hull_corners,
    lowest_points,
    rotation_matrices,
    still,
    unaided,
)

LEVEL_S, LEVEL_M = 0.3, 0.002
"""The lowest point of an object that stands or slides keeps its height this well for this long."""
FOOT_M = 0.012
"""Capture error tilts a resting object, so all of it this near its lowest point may come to touch the table."""
STANCE_M = 0.05
"""An object stands safely on the part of its foot that is this near its centre of mass."""
SECTORS = 8
HEIGHT_WEIGHT = 8.0
GRAZE_M = 0.01
"""A keypoint less deep than this may belong to a hand that lies on the table."""
PALM_M = 0.025
FLESH_M = np.array([0.03] + [PALM_M, 0.015, 0.015, 0.015] * 5)
OBJECT_CLEARANCE_M = 0.01
SURFACE_POINTS = 1000


@dataclass(frozen=True, eq=False)
class Footprints(Frozen):
    """Points (x, y) that the table should hold, and discs (x, y, radius) that it should avoid."""

    stance: Floats
    """What must be held for nothing to topple."""
    feet: Floats
    """Everything that rests or slides, the stance included. Large objects may overhang a small table."""
    deep: Floats
    """Hands and objects well below the top, within the slab's thickness."""
    grazing: Floats
    """Flesh that only touches the top."""


def footprints(demo: Demonstration) -> Footprints:
    turns, pos = rotation_matrices(demo.object_quat), demo.object_pos - [0, 0, demo.table_height]
    lowest, surfaces = lowest_points(demo.objects, pos, demo.object_quat), [_surface(part) for part in demo.objects]
    masses = np.array([part.mass_kg for part in demo.objects])
    centres = pos + np.einsum("tkij,kj->tki", turns, [part.center_of_mass for part in demo.objects])

    def placed(parts: list[int], frames: Bools) -> Floats:
        return np.hstack([surfaces[k] @ turns[frames, k].swapaxes(1, 2) + pos[frames, k, None] for k in parts])

    deep, grazing = _hands_in_slab(demo)
    stance, feet, sunk = [], [], [deep]
    for parts in assemblies(demo):
        bottom = lowest[:, parts].min(1)
        touching = _level_at_table(bottom, demo.fps)
        standing = unaided(demo, parts) & (np.abs(bottom) < OFF_TABLE_M)
        # A held object can hover beside the table at about its height, so it must match it more closely.
        standing |= touching & still(demo, parts) & (np.abs(bottom) < REST_HEIGHT_M / 2)
        standing[[0, -1]] |= np.abs(bottom[[0, -1]]) < REST_HEIGHT_M

        frames = _thinned(standing | touching, demo.fps)
        points = placed(parts, frames)
        feet.append(points[points[..., 2] < bottom[frames, None] + FOOT_M][:, :2])

        frames = _thinned(standing, demo.fps)
        centre = np.average(centres[frames][:, parts, :2], axis=1, weights=masses[parts])
        stance.append(_stance(placed(parts, frames), centre, heading(demo)))

        points = placed(parts, _thinned((bottom < -REST_HEIGHT_M) & ~standing, demo.fps))
        points = points[(points[..., 2] < -GRAZE_M) & (points[..., 2] > -Table.thickness)]
        sunk.append(np.c_[points[:, :2], np.full(len(points), OBJECT_CLEARANCE_M)])
    if not any(map(len, stance)):
        # Nothing ever stands. Put the table where an object comes nearest to its height.
        stance.append(centres[..., :2].reshape(-1, 2)[[np.abs(lowest).round(4).argmin()]])
    return Footprints(np.vstack(stance), np.vstack(feet + stance), np.vstack(sunk), grazing)


def heading(demo: Demonstration) -> float:
    """The bearing of a level axis of the first object. Angles that count from it turn with the world."""
    turn = rotation_matrices(demo.object_quat[0, 0])
    x, y, _ = turn[:, np.argmax(np.abs(turn[2]) < 0.6)]
    return float(np.arctan2(y, x))


def _surface(part: Part) -> Floats:
    corners, mesh = hull_corners(part), trimesh.Trimesh(part.vertices, part.faces, process=False)
    samples = trimesh.sample.sample_surface(mesh, SURFACE_POINTS, seed=0)[0]
    return np.vstack([corners[:: 1 + len(corners) // SURFACE_POINTS], samples])


def _stance(points: Floats, centre: Floats, start: float) -> Floats:
    """In each pose and direction, the low point nearest to STANCE_M from the centre of mass. Legs count, far or not."""
    offset, height = points[..., :2] - centre[:, None], points[..., 2] - points[..., 2].min(1, keepdims=True)
    # The odd offset keeps the corners of a box off the sectors' borders.
    sector = np.floor((np.arctan2(offset[..., 1], offset[..., 0]) - start + 0.1) * SECTORS / (2 * np.pi)) % SECTORS
    cost = np.abs(np.linalg.norm(offset, axis=2) - STANCE_M) + HEIGHT_WEIGHT * height
    cost = np.where((sector == np.arange(SECTORS)[:, None, None]) & (height < FOOT_M), cost, np.inf)
    chosen = points[np.arange(len(points)), cost.argmin(2), :2]
    return np.vstack([centre, chosen[np.isfinite(cost.min(2))]])


def _hands_in_slab(demo: Demonstration) -> tuple[Floats, Floats]:
    keypoints = np.concatenate(list(demo.hands.values()))
    points = np.hstack([keypoints, (keypoints[:, :1] + keypoints[:, 5::4]) / 2])
    radius = np.broadcast_to(np.r_[FLESH_M, [PALM_M] * 4], points.shape[:2])
    depth = demo.table_height - points[..., 2]
    within = (depth > -radius) & (depth < Table.thickness + radius)
    discs = np.dstack([points[..., :2], radius])
    return discs[within & (depth > GRAZE_M)], discs[within & (depth <= GRAZE_M)]


def _level_at_table(bottom: Floats, fps: float) -> Bools:
    window = max(2, round(LEVEL_S * fps)) | 1
    level = maximum_filter1d(bottom, window) - minimum_filter1d(bottom, window) < LEVEL_M
    return np.asarray(maximum_filter1d(level, window) & (np.abs(bottom) < REST_HEIGHT_M))


def _thinned(chosen: Bools, fps: float) -> Bools:
    """Five of the chosen frames a second, and both ends of every stretch."""
    inner = np.r_[False, chosen[:-2] & chosen[2:], False]
    return np.asarray(chosen & (~inner | (np.arange(len(chosen)) % max(1, round(fps / 5)) == 0)))
