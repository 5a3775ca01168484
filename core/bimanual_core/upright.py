"""Checks that z is up and that the table is where objects stand, and finds its height when none is given."""

from pathlib import Path

import numpy as np
from scipy.spatial import ConvexHull

from bimanual_core.arrays import Bools, Floats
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
MAX_TILT_RAD, MAX_STEP_M, MAX_DIP_M = 0.2, 0.015, 0.07
"""Beyond what real captures show: a rest's tilt off a face to stand on, the step between rests, the dip below them."""
CLEARLY = 2.5
FAR_M = 2.0
_TURN_IT = "Turn the motion so that z is up: (x, y, z) becomes (x, -z, y)"


def table_height(demo: Demonstration, stated: float | None, folder: Path) -> float:
    """The table's height for a cleaned clip. Raises InputError where the motion contradicts it, or z being up."""
    stills = np.array([still(demo, parts) for parts in assemblies(demo)]).T
    alone = np.array([unaided(demo, parts) for parts in assemblies(demo)]).T
    z, y = _bottoms(demo, UP), _bottoms(demo, Y_UP)
    on_z = on_y = False
    if stated is not None:
        # What is left alone is the better witness: a held object can pause at any height.
        witnesses = alone if alone.any() else stills
        on_z, on_y = (bool((np.abs(bottoms[witnesses] - stated) < REST_HEIGHT_M).any()) for bottoms in (z, y))
    if on_y and not on_z:
        cause = f"the objects stand at y = {stated:.3f}, the table's height, so the world is y-up"
        raise InputError(folder / "clip.npz", cause, _TURN_IT)
    if (on_y or not on_z) and _doubt(demo, UP, z, alone) > max(1, CLEARLY * _doubt(demo, Y_UP, y, alone)):
        cause = "the objects stand and are lifted along y, not z, so the world is y-up"
        raise InputError(folder / "clip.npz", cause, f"{_TURN_IT}. If it is already, state table_height")
    found, starts_alone = float(z[0].min()), alone[0, z[0].argmin()]
    if not starts_alone:
        # An object that starts in the hand says nothing about the table until it is put down.
        rests = z[alone] if alone.any() else z[-1, stills[-1]]
        rests = rests[rests < found - REST_HEIGHT_M]
        found = float(np.median(rests)) if len(rests) else found
    if stated is None:
        return found
    adrift = alone.any() and np.abs(z[alone] - stated).min() > OFF_TABLE_M
    if adrift or (starts_alone and found < stated - OFF_TABLE_M) or abs(found - stated) > FAR_M:
        level = z[alone].min() if alone.any() else found
        cause = f"table_height is {stated:g}, but the objects stand at z = {level:.3f}"
        remedy = "Correct it or leave it out, and check that lengths are metres, z is up and quaternions are wxyz"
        raise InputError(folder / "meta.json", cause, remedy)
    return stated


def _bottoms(demo: Demonstration, up: Floats) -> Floats:
    """(T, W) the height of each whole object's lowest point."""
    lowest = lowest_points(demo.objects, demo.object_pos, demo.object_quat, up)
    return np.array([lowest[:, parts].min(1) for parts in assemblies(demo)]).T


def _doubt(demo: Demonstration, up: Floats, bottoms: Floats, alone: Bools) -> float:
    """Over 1 where the objects could not have stood as they do with this direction up."""
    if not alone.any():
        return 0.0
    wholes = assemblies(demo)
    # One of several objects may be put down on another.
    step = np.ptp(bottoms[alone]) if len(wholes) == 1 else 0.0
    dip = bottoms[alone].min() - bottoms.min()
    tilt = max(
        _tilt(demo, parts, up, int(rests.argmax())) for parts, rests in zip(wholes, alone.T, strict=True) if rests.any()
    )
    return float(max(step / MAX_STEP_M, dip / MAX_DIP_M, tilt / MAX_TILT_RAD))


def _tilt(demo: Demonstration, parts: list[int], up: Floats, frame: int) -> float:
    """The angle between down and the nearest face that a whole object could stand on."""
    turns, masses = rotation_matrices(demo.object_quat[frame]), [demo.objects[k].mass_kg for k in parts]
    points = np.vstack([demo.objects[k].vertices @ turns[k].T + demo.object_pos[frame, k] for k in parts])
    centres = [turns[k] @ demo.objects[k].center_of_mass + demo.object_pos[frame, k] for k in parts]
    hull = ConvexHull(points - np.average(centres, axis=0, weights=masses))
    normals, corners = hull.equations[:, :3], hull.points[hull.simplices]
    # A face bears the object when the centre of mass, now the origin, is on one side of all three edges.
    sides = np.einsum("fej,fj->fe", np.cross(corners, np.roll(corners, 1, axis=1)), normals)
    bears = (sides >= -1e-12).all(1) | (sides <= 1e-12).all(1)
    return float(np.arccos(np.minimum((-normals[bears] @ up).max(initial=-1), 1)))
