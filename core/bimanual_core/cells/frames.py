"""Transforms and capsule distances in NumPy alone, because driver processes load cells and must start quickly."""

import numpy as np
from numpy.typing import ArrayLike

from bimanual_core.arrays import Floats
from bimanual_core.linkage import Linkage

X, Y, Z = np.eye(3)


def tidy(values: ArrayLike) -> Floats:
    """Without the last bits, which differ between machines, and without the sign of -0.0."""
    return np.asarray(np.round(np.asarray(values, float), 9) + 0.0)


def turn(axis: Floats, angle: ArrayLike) -> Floats:
    """(..., 3, 3) rotations about a unit axis."""
    cross, angles = np.cross(np.eye(3), axis), np.asarray(angle)[..., None, None]
    return np.asarray(np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * (cross @ cross))


def from_rpy(rpy: Floats) -> Floats:
    """Roll, pitch and yaw about the fixed x, y and z axes, as in a URDF."""
    return turn(Z, rpy[2]) @ turn(Y, rpy[1]) @ turn(X, rpy[0])


def to_rpy(rotation: Floats) -> Floats:
    yaw = np.arctan2(rotation[1, 0], rotation[0, 0])
    rest = turn(Z, -yaw) @ rotation  # taking the yaw out first stays exact at a pitch of 90 degrees
    return np.array([np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw])


def from_quat(quat: Floats) -> Floats:
    quat = quat / np.linalg.norm(quat)
    cross = np.cross(np.eye(3), quat[1:])
    return np.asarray(np.eye(3) + 2 * quat[0] * cross + 2 * cross @ cross)


def to_quat(rotation: Floats) -> Floats:
    """Tidy wxyz, with the first entry that is not zero positive."""
    skew, trace = rotation - rotation.T, np.trace(rotation)
    products = np.empty((4, 4))
    products[0] = products[:, 0] = 1 + trace, skew[2, 1], skew[0, 2], skew[1, 0]
    products[1:, 1:] = rotation + rotation.T + (1 - trace) * np.eye(3)
    row = products[products.diagonal().argmax()]
    quat = tidy(row / np.linalg.norm(row))
    return tidy(quat * np.sign(quat[quat != 0][0]))


def frame(pos: Floats, rotation: Floats) -> Floats:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, pos
    return matrix


def moved(frames: Floats, points: Floats) -> Floats:
    """Apply transforms (..., 4, 4) to points (..., 3), broadcasting."""
    return np.asarray((frames[..., :3, :3] @ points[..., None])[..., 0] + frames[..., :3, 3])


def link_frames(linkage: Linkage, angles: Floats) -> Floats:
    """root_from_link (..., N + 1, 4, 4) for joint angles (..., N)."""
    frames = np.tile(np.eye(4), (len(linkage.link_names), *angles.shape[:-1], 1, 1))
    for j, parent in enumerate(linkage.parent):
        frames[j + 1, ..., :3, :3] = from_quat(linkage.origin_quat[j]) @ turn(linkage.axis[j], angles[..., j])
        frames[j + 1, ..., :3, 3] = linkage.origin_pos[j]
        frames[j + 1] = frames[parent] @ frames[j + 1]
    return np.moveaxis(frames, 0, -3)


def capsule_ends(linkage: Linkage, frames: Floats) -> Floats:
    """(..., C, 2, 3) for the link frames of any number of poses."""
    return moved(frames[..., linkage.capsule_link, None, :, :], linkage.capsule_ends)


def segment_distance(first: Floats, second: Floats) -> Floats:
    """(...,) between segments (..., 2, 3), broadcasting."""
    u, v = first[..., 1, :] - first[..., 0, :], second[..., 1, :] - second[..., 0, :]
    w = first[..., 0, :] - second[..., 0, :]
    uu, vv = np.vecdot(u, u) + 1e-12, np.vecdot(v, v) + 1e-12
    uv, uw, vw = np.vecdot(u, v), np.vecdot(u, w), np.vecdot(v, w)
    s = np.clip((uv * vw - vv * uw) / (uu * vv - uv * uv), 0, 1)
    t = np.clip((uv * s + vw) / vv, 0, 1)
    s = np.clip((uv * t - uw) / uu, 0, 1)
    return np.asarray(np.linalg.norm(w + s[..., None] * u - t[..., None] * v, axis=-1))
