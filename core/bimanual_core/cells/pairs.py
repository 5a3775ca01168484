"""Decides which capsules of a cell must keep apart."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cell import Arms
from bimanual_core.cells.frames import capsule_ends, frame, from_quat, link_frames, segment_distance
from bimanual_core.cells.hand_entry import open_pose
from bimanual_core.hand import HandModel

NEAR_M, NEARLY_ALWAYS = 0.025, 0.9
_POSES = 128


def with_pairs(arms: Arms, hands: Mapping[str, HandModel]) -> Arms:
    """Leaves out capsules on one link, on neighbouring links, and those that are near in nearly every pose."""
    frames = link_frames(arms, _spread_poses(arms))
    ends, link, parent = capsule_ends(arms, frames), arms.capsule_link, np.r_[0, arms.parent]
    first, second = np.triu_indices(len(link), 1)
    apart = (
        (link[first] != link[second]) & (parent[link[first]] != link[second]) & (parent[link[second]] != link[first])
    )
    pairs = np.c_[first, second][apart]
    hand_pairs = {}
    for side, hand in hands.items():
        others = np.flatnonzero(link != arms.mounts[side].link)
        nearby = others[link[others] == parent[arms.mounts[side].link]]
        gaps = hand_gaps(arms, frames, hand, nearby)
        hand_pairs[side] = np.setdiff1d(others, nearby[np.mean(gaps < NEAR_M, axis=0) >= NEARLY_ALWAYS])
    free = np.mean(pair_gaps(arms, ends, pairs) < NEAR_M, axis=0) < NEARLY_ALWAYS
    return replace(arms, capsule_pairs=pairs[free], hand_pairs=hand_pairs)


def pair_gaps(arms: Arms, ends: Floats, pairs: Ints) -> Floats:
    """(..., P) for the capsule ends (..., C, 2, 3) of any number of poses."""
    distances = segment_distance(ends[..., pairs[:, 0], :, :], ends[..., pairs[:, 1], :, :])
    return np.asarray(distances - arms.capsule_radius[pairs].sum(1))


def hand_ends(arms: Arms, frames: Floats, hand: HandModel) -> Floats:
    """(..., C, 2, 3) the open hand's capsules in the world."""
    mount = arms.mounts[hand.side]
    palm = frames[..., mount.link, None, :, :] @ frame(mount.pos, from_quat(mount.quat))
    return capsule_ends(hand, palm @ link_frames(hand, open_pose(hand)))


def hand_gaps(arms: Arms, frames: Floats, hand: HandModel, capsules: Ints) -> Floats:
    """(..., len(capsules)) from the open hand to each of these capsules of the arms."""
    own = capsule_ends(arms, frames)[..., capsules, None, :, :]
    distances = segment_distance(own, hand_ends(arms, frames, hand)[..., None, :, :, :])
    return np.asarray((distances - hand.capsule_radius).min(-1) - arms.capsule_radius[capsules])


def _spread_poses(arms: Arms) -> Floats:
    """Roberts' sequence over the joint ranges: even, and unlike a random stream the same in every NumPy release."""
    joints, ratio = len(arms.parent), 2.0
    for _ in range(30):
        ratio = (1 + ratio) ** (1 / (joints + 1))
    shares = (0.5 + 1009 * np.outer(np.arange(_POSES), ratio ** -np.arange(1.0, joints + 1))) % 1
    return np.asarray(arms.joint_range[:, 0] + shares * np.ptp(arms.joint_range, axis=1))
