"""Gives a hand model one person's size and proportions."""

from dataclasses import replace

import numpy as np
import trimesh

from bimanual_core.arrays import Floats, Ints
from bimanual_core.human.model import BONE_KEYPOINTS, PALM, HumanHand, bone_lengths, palm_axes, skin


def measured_scale(hand: HumanHand, keypoints: Floats) -> float:
    """The median ratio of measured to model bone length, from keypoints (T, 21, 3) with NaN where unseen."""
    return float(np.nanmedian(bone_lengths(keypoints) / bone_lengths(hand.rest_keypoints)))


def scaled(hand: HumanHand, scale: float) -> HumanHand:
    return replace(hand, rest_keypoints=hand.rest_keypoints * scale, rest_vertices=hand.rest_vertices * scale)


def measured_skeleton(hand: HumanHand, keypoints: Floats) -> Floats:
    """Rest keypoints with the median palm and bone lengths of keypoints (T, 21, 3), in any poses."""
    local = (keypoints - keypoints[:, :1]) @ palm_axes(keypoints, hand.side)
    return skeleton(hand, np.nanmedian(local[:, PALM], axis=0), np.nanmedian(bone_lengths(keypoints), axis=0))


def skeleton(hand: HumanHand, palm: Floats, lengths: Floats) -> Floats:
    """Rest keypoints with these six palm keypoints, and the finger bones' lengths from these 20."""
    rest, stretch = hand.rest_keypoints.copy(), lengths / bone_lengths(hand.rest_keypoints)
    rest[PALM] = palm
    for joint in BONE_KEYPOINTS[1:]:
        rest[joint + 1] = rest[joint] + stretch[joint] * (hand.rest_keypoints[joint + 1] - hand.rest_keypoints[joint])
    return rest


def reshaped(hand: HumanHand, rest_keypoints: Floats, girth: float = 1.0) -> HumanHand:
    """The mesh stretched onto another skeleton. Thickness follows the overall size, times `girth`."""
    old, new = hand.rest_keypoints, rest_keypoints
    thickness = girth * bone_lengths(new).sum() / bone_lengths(old).sum()
    maps = np.empty((16, 3, 3))
    knuckles = PALM[2:]
    maps[0] = np.diag([new[9, 0] / old[9, 0], np.ptp(new[knuckles, 1]) / np.ptp(old[knuckles, 1]), thickness])
    for bone, joint in enumerate(BONE_KEYPOINTS[1:], 1):
        before, after = old[joint + 1] - old[joint], new[joint + 1] - new[joint]
        maps[bone] = thickness * np.eye(3) + np.outer(after - thickness * before, before) / (before @ before)
    vertices = skin(hand.rest_vertices, hand.weights, old[BONE_KEYPOINTS], maps, new[BONE_KEYPOINTS])
    return replace(hand, rest_keypoints=new, rest_vertices=vertices)


def capped(faces: Ints) -> Ints:
    """Closes the one hole with a fan from a vertex of its rim."""
    edges = trimesh.geometry.faces_to_edges(faces)
    rim = edges[trimesh.grouping.group_rows(np.sort(edges), require_count=1)]
    hub = rim.min(initial=faces.max())
    return np.vstack([faces, *((hub, end, start) for start, end in rim if hub not in (start, end))])
