"""Checks that z is up and that the table is where objects stand, and finds its height when none is given."""

from pathlib import Path

import numpy as np
from scipy.spatial import ConvexHull

from bimanual_core.arrays import Floats
from bimanual_core.demonstration import Demonstration
from bimanual_core.errors import InputError
from bimanual_core.resting import (
    OFF_TABLE_M,
    REST_HEIGHT_M,
    UP,
    assemblies,
    lowest_points,
    rotation_matrices,
    still,
    unaided,
)

Y_UP = np.array([0.0, 1.0, 0.0])
MAX_TILT_RAD = 0.3
MAX_STEP_M = 0.02
MAX_DIP_M = 0.1
"""Limits of what real captures show: tilt off a face to stand on, the step between rests, the dip below them."""
_TURN_IT = "Turn the motion so that z is up: (x, y, z) becomes (x, -z, y)"


def table_height(demo: Demonstration, stated: float | None, folder: Path) -> float:
    """The table's height for a cleaned clip. Raises InputError where the motion contradicts it, or z being up."""
    wholes = assemblies(demo)
    stills = np.array([still(demo, parts) for parts in wholes]).T
    alone = np.array([unaided(demo, parts) for parts in wholes]).T

    def bottoms(up: Floats) -> Floats:
        lowest = lowest_points(demo.objects, demo.object_pos, demo.object_quat, up)
        return np.array([lowest[:, parts].min(1) for parts in wholes]).T

    def stands_at(height: float, bottom: Floats) -> bool:
        # What is left alone is the better witness: a held object can pause at any height.
        witnesses = bottom[alone] if alone.any() else bottom[stills]
        return bool((np.abs(witnesses - height) < REST_HEIGHT_M).any())

    def doubt(up: Floats, bottom: Floats) -> float:
        """Over 1 where the objects could not have stood as they do with this direction up."""
        worst = 0.0
        for parts, heights, rests in zip(wholes, bottom.T, stills.T, strict=True):
            if rests[0]:
                step = abs(heights[-1] - heights[0]) if rests[-1] and len(wholes) == 1 else 0.0
                dip = bottom[0].min() - heights.min()
                worst = max(worst, step / MAX_STEP_M, dip / MAX_DIP_M, _tilt(demo, parts, up) / MAX_TILT_RAD)
        return worst

    z, y = bottoms(UP), bottoms(Y_UP)
    if stated is not None and stands_at(stated, y) and not stands_at(stated, z):
        cause = f"the objects stand at y = {stated:.3f}, the table's height, so the world is y-up"
        raise InputError(folder / "clip.npz", cause, _TURN_IT)
    vouched = stated is not None and stands_at(stated, z) and not stands_at(stated, y)
    if not vouched and stills[0].any() and alone.any() and doubt(UP, z) > 1 and doubt(Y_UP, y) < 0.5:
        cause = "the objects stand and are lifted along y, not z, so the world is y-up"
        raise InputError(folder / "clip.npz", cause, f"{_TURN_IT}. If it is already, state table_height")
    # An object that starts in the hand says nothing about the table until it is put down.
    found = float(z[0].min())
    if not alone[0, z[0].argmin()]:
        rests = [*z[alone], *z[-1, stills[-1]]]
        rests = [height for height in rests if height < found - REST_HEIGHT_M]
        found = float(np.median(rests)) if rests else found
    if stated is None:
        return found
    sunk = z[0].min() < stated - OFF_TABLE_M and alone[0, z[0].argmin()]
    if sunk or (alone.any() and np.abs(z[alone] - stated).min() > OFF_TABLE_M) or abs(found - stated) > 2:
        level = float(z[alone].min()) if alone.any() else found
        cause = f"table_height is {stated:g}, but the objects stand at z = {level:.3f}"
        remedy = "Correct it or leave it out, and check that lengths are metres, z is up and quaternions are wxyz"
        raise InputError(folder / "meta.json", cause, remedy)
    return stated


def _tilt(demo: Demonstration, parts: list[int], up: Floats) -> float:
    """The angle in the first frame between down and the nearest face that a whole object could stand on."""
    turns, masses = rotation_matrices(demo.object_quat[0]), [demo.objects[k].mass_kg for k in parts]
    points = np.vstack([demo.objects[k].vertices @ turns[k].T + demo.object_pos[0, k] for k in parts])
    centres = [turns[k] @ demo.objects[k].center_of_mass + demo.object_pos[0, k] for k in parts]
    hull = ConvexHull(points - np.average(centres, axis=0, weights=masses))
    normals, corners = hull.equations[:, :3], hull.points[hull.simplices]
    # A face bears the object when the centre of mass, now the origin, is on one side of all three edges.
    sides = np.einsum("fej,fj->fe", np.cross(corners, np.roll(corners, 1, axis=1)), normals)
    bears = (sides >= -1e-12).all(1) | (sides <= 1e-12).all(1)
    return float(np.arccos(np.minimum((-normals[bears] @ up).max(initial=-1), 1)))
