"""Watertight parts, with the mass and hinge friction that a clip's would get."""

from collections.abc import Sequence

import numpy as np
import trimesh

from bimanual_core.arrays import Floats
from bimanual_core.clip_parts import DENSITY, GRAVITY, HINGE_FRICTION
from bimanual_core.demonstration import Hinge, Part

_SECTIONS = 32
_CORNERS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])


def turned(name: str, profile: Sequence[tuple[float, float]]) -> Part:
    """A solid of revolution about z. The profile is (radius, height) from the bottom up."""
    angles = np.arange(_SECTIONS) * 2 * np.pi / _SECTIONS
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return _lofted(name, np.array([np.column_stack([r * circle, np.full(_SECTIONS, z)]) for r, z in profile]))


def block(name: str, size: Floats) -> Part:
    """Its origin is the middle of its underside."""
    return _lofted(name, np.array([_rectangle(size[:2], 0), _rectangle(size[:2], size[2])]))


def tray(name: str, size: Floats, wall: float, rim_center: Floats, upside_down: bool = False) -> Part:
    """An open box."""
    outer, inner, depth = size[:2], size[:2] - 2 * wall, size[2]
    rings = np.array(
        [_rectangle(outer, -depth), _rectangle(outer, 0), _rectangle(inner, 0), _rectangle(inner, wall - depth)]
    )
    return _lofted(name, rings * ([1, -1, -1] if upside_down else 1) + rim_center)


def hinge_for(part: Part, parent: Part, axis: Floats, widest: float) -> Hinge:
    weight_torque = part.mass_kg * GRAVITY * float(np.linalg.norm(np.cross(axis, part.center_of_mass)))
    return Hinge(parent.name, axis, (0.0, widest), HINGE_FRICTION * weight_torque)


def _rectangle(size: Floats, height: float) -> Floats:
    return np.column_stack([_CORNERS * size / 2, np.full(4, height)])


def _lofted(name: str, rings: Floats) -> Part:
    """Joins (R, N, 3) anticlockwise rings in order, and caps the first and the last."""
    index = np.arange(rings.size // 3).reshape(rings.shape[:2])
    after = np.roll(index, -1, axis=1)
    vertices = np.vstack([rings.reshape(-1, 3), rings[0].mean(axis=0), rings[-1].mean(axis=0)])
    strips = [
        (index[:-1], after[:-1], after[1:]),
        (index[:-1], after[1:], index[1:]),
        (after[0], index[0], np.full_like(index[0], index.size)),
        (index[-1], after[-1], np.full_like(index[0], index.size + 1)),
    ]
    faces = np.vstack([np.stack(corners, axis=-1).reshape(-1, 3) for corners in strips])
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    return Part(name, vertices, faces, DENSITY * float(mesh.volume), np.array(mesh.center_mass))
