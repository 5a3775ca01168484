"""Where the parts of a hand are in its palm frame: what building and checking a description both ask."""

import numpy as np
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats
from bimanual_core.hand import HandModel
from bimanual_core.linkage import Linkage

KNUCKLE_M = 0.02
"""Joints closer together than this act as one knuckle with several axes."""


def open_pose(hand: HandModel) -> Floats:
    """The joint angles nearest to zero."""
    return np.clip(np.zeros(len(hand.parent)), *hand.joint_range.T)


def link_frames(hand: Linkage, angles: Floats) -> Floats:
    """root_from_link (..., N + 1, 4, 4) for joint angles (..., N)."""
    rows = angles.reshape(-1, len(hand.parent))
    frames = np.tile(np.eye(4), (len(rows), len(hand.link_names), 1, 1))
    mounts = Rotation.from_quat(np.array(hand.origin_quat), scalar_first=True).as_matrix()
    for j, parent in enumerate(hand.parent):
        frames[:, j + 1, :3, :3] = mounts[j] @ Rotation.from_rotvec(rows[:, j, None] * hand.axis[j]).as_matrix()
        frames[:, j + 1, :3, 3] = hand.origin_pos[j]
        frames[:, j + 1] = frames[:, parent] @ frames[:, j + 1]
    return frames.reshape(*angles.shape[:-1], -1, 4, 4)


def transform(frames: Floats, points: Floats) -> Floats:
    """Apply transforms (..., 4, 4) to points (..., 3), broadcasting."""
    return np.asarray(np.einsum("...ij,...j->...i", frames[..., :3, :3], points) + frames[..., :3, 3])


def keypoints(hand: HandModel, angles: Floats) -> Floats:
    """(..., 21, 3)"""
    return transform(link_frames(hand, angles)[..., hand.keypoint_link, :, :], hand.keypoint_offset)


def joint_axes(hand: HandModel, frames: Floats) -> Floats:
    """(N, 3) for the link frames of one pose."""
    return np.asarray(np.einsum("nij,nj->ni", frames[1:, :3, :3], hand.axis))


def joints_to(hand: HandModel, link: int) -> list[int]:
    """The joints that move a link, from the palm outwards."""
    return [*joints_to(hand, hand.parent[link - 1]), int(link) - 1] if link else []


def palm_normal(hand: HandModel) -> Floats:
    """The direction that the palm faces, from the knuckles' layout and the hand's side."""
    points = keypoints(hand, open_pose(hand))
    return unit(np.cross(points[5] - points[17], points[9] - points[0])) * (1 if hand.side == "right" else -1)


def closing_sign(hand: HandModel, joint: int) -> float:
    """A finger closes towards the far end of a joint's range."""
    return 1.0 if hand.joint_range[joint].sum() >= 0 else -1.0


def unit(vector: Floats) -> Floats:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)
