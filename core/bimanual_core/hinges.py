"""Hinge angles from the poses of two parts, and poses from hinge angles."""

import numpy as np
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats
from bimanual_core.demonstration import Demonstration


def hinge_angles(demo: Demonstration) -> Floats:
    """(T, K) continuous angles, on the branch that lies within each hinge's range. Zero for free parts."""
    angles = np.zeros(demo.object_pos.shape[:2])
    for k, (part, parent) in enumerate(zip(demo.objects, demo.parents, strict=True)):
        if part.hinge:
            angle = twist(demo.object_quat[:, parent], demo.object_quat[:, k], part.hinge.axis)
            angles[:, k] = on_branch(angle, part.hinge.range)
    return angles


def relative_quat(parent_quat: Floats, part_quat: Floats) -> Floats:
    """(T, 4) the part's rotation in its parent's frame. Unlike scipy's product, it lets NaN through."""
    a, u, b, v = parent_quat[:, :1], -parent_quat[:, 1:], part_quat[:, :1], part_quat[:, 1:]
    return np.hstack([a * b - (u * v).sum(1, keepdims=True), a * v + b * u + np.cross(u, v)])


def twist(parent_quat: Floats, part_quat: Floats, axis: Floats) -> Floats:
    """(T,) how far the part is turned about an axis of its parent, up to whole turns."""
    relative = relative_quat(parent_quat, part_quat)
    return np.asarray(2 * np.arctan2(relative[:, 1:] @ axis, relative[:, 0]))


def on_branch(angles: Floats, limits: tuple[float, float]) -> Floats:
    """Unwraps angles, and adds the whole turns that bring them nearest to the middle of the limits."""
    angles, seen = angles.copy(), np.isfinite(angles)
    if seen.any():
        angles[seen] = np.unwrap(angles[seen])
        middle = (angles[seen].min() + angles[seen].max()) / 2
        angles += 2 * np.pi * np.round((np.mean(limits) - middle) / (2 * np.pi))
    return angles


def hinged_quat(parent_quat: Floats, axis: Floats, angles: Floats) -> Floats:
    """(T, 4) the orientation of a part at these angles."""
    turned = Rotation.from_quat(np.array(parent_quat), scalar_first=True) * Rotation.from_rotvec(np.outer(angles, axis))
    return np.asarray(turned.as_quat(scalar_first=True))


def lineage(parents: list[int], part: int) -> list[int]:
    """A part, its parent and so on, ending with the free part that carries them."""
    return [part] if parents[part] < 0 else [part, *lineage(parents, parents[part])]
