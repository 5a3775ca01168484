"""Decides which capsules of a cell must keep apart."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cell import Arms
from bimanual_core.cells.frames import capsule_ends, frame, from_quat, link_frames, segment_distance
from bimanual_core.cells.hand_entry import open_pose
from bimanual_core.hand import HandModel
from bimanual_core.linkage import Linkage

NEAR_M, NEARLY_ALWAYS = 0.025, 0.9
_POSES = 20


def with_pairs(arms: Arms, close: Ints, hands: Mapping[str, HandModel]) -> Arms:
    """Every pair of capsules on different links but the `close` ones, and what each hand must keep away from."""
    link = arms.capsule_link
    apart = np.triu(link[:, None] != link)
    apart[close.min(1), close.max(1)] = False
    hand_pairs = {}
    for side, hand in hands.items():
        mount = arms.mounts[side].link
        poses = np.tile(arms.home, (_POSES, 1))
        poses[:, mount - 1] = np.linspace(-np.pi, np.pi, _POSES, endpoint=False)
        wrist = np.flatnonzero(link == arms.parent[mount - 1])
        near = np.mean(hand_gaps(arms, link_frames(arms, poses), hand, wrist) < NEAR_M, axis=0) >= NEARLY_ALWAYS
        hand_pairs[side] = np.setdiff1d(np.flatnonzero(link != mount), wrist[near])
    return replace(arms, capsule_pairs=np.argwhere(apart), hand_pairs=hand_pairs)


def pair_gaps(arms: Linkage, ends: Floats, pairs: Ints) -> Floats:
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
