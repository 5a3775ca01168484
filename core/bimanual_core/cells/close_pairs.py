"""Finds the capsules of one arm that are close by construction, so that keeping them apart would only forbid poses."""

from collections.abc import Collection

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cells.frames import capsule_ends, link_frames
from bimanual_core.cells.pairs import NEAR_M, NEARLY_ALWAYS, pair_gaps
from bimanual_core.linkage import Linkage

_MOST_JOINTS = 3
_POSES = 4096


def close_pairs(arm: Linkage, never_touch: Collection[set[int]]) -> Ints:
    """(P, 2) on different links: neighbours, the links in `never_touch`, and two kinds that sampling finds.

    Those are capsules that are near in nearly every pose, and capsules two joints apart that never touch.
    """
    pairs = np.transpose(np.triu_indices(len(arm.capsule_link), 1))
    joints = np.array([len(_lineage(arm, a) ^ _lineage(arm, b)) for a, b in arm.capsule_link[pairs]])
    named = np.array([set(links) in never_touch for links in arm.capsule_link[pairs].tolist()], bool)
    close = named | (joints == 1)
    sampled = (joints > 1) & (joints <= _MOST_JOINTS)
    gaps = pair_gaps(arm, capsule_ends(arm, link_frames(arm, _poses(arm))), pairs[sampled])
    close[sampled] |= (np.mean(gaps < NEAR_M, axis=0) >= NEARLY_ALWAYS) | ((joints[sampled] == 2) & (gaps.min(0) > 0))
    return np.asarray(pairs[close])


def _lineage(arm: Linkage, link: int) -> set[int]:
    return {int(link), *_lineage(arm, arm.parent[link - 1])} if link else set()


def _poses(arm: Linkage) -> Floats:
    """Some joints are at their limits, where links come nearest."""
    shares = np.random.default_rng(0).uniform(-0.05, 1.05, (_POSES, len(arm.parent))).clip(0, 1)
    return np.asarray(arm.joint_range[:, 0] + shares * np.ptp(arm.joint_range, axis=1))
