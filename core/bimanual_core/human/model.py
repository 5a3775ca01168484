"""A skinned human hand, and how a pose moves it.

A pose is 51 numbers: the wrist's position, its rotation vector (hand frame to world), and for each of the 15 finger
joints, from the thumb's base to the little finger's last, its spread, flexion and twist. All zeros is a flat hand.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from bimanual_core.arrays import Floats, Frozen, Ints
from bimanual_core.human.kinematics import POSE_SIZE, pose_many
from bimanual_core.reading import read_arrays

OPEN_MODEL = Path(__file__).parent / "data" / "open_hand.npz"

PARENTS = [0, 0, 1, 2, 3, 0, 5, 6, 7, 0, 9, 10, 11, 0, 13, 14, 15, 0, 17, 18, 19]
"""The keypoint before each one, on the way from the wrist."""
BONE_KEYPOINTS = [0, 1, 2, 3, 5, 6, 7, 9, 10, 11, 13, 14, 15, 17, 18, 19]
"""The keypoint about which each bone turns. Bone 0 is the palm."""
PALM = [0, 1, 5, 9, 13, 17]
"""The keypoints that no finger joint moves."""

_THUMB_DEG = [[(-60, 40), (-50, 50), (-45, 45)], [(-35, 35), (-40, 75), (-15, 15)], [(-20, 20), (-45, 90), (-5, 5)]]
_FINGER_DEG = [[(-40, 40), (-40, 100), (-25, 25)], [(-15, 15), (-15, 115), (-5, 5)], [(-15, 15), (-25, 90), (-5, 5)]]
LIMITS = np.radians([_THUMB_DEG, *[_FINGER_DEG] * 4]).reshape(-1, 2)
"""(45, 2) the lowest and highest of each angle."""

_THUMB_PAD = (0.4, -0.82, -0.3)
"""Where the pad of a flat right hand's thumb faces: across the palm, and away from it."""


@dataclass(frozen=True, eq=False)
class HumanHand(Frozen):
    """A flat hand in its own frame: the wrist at the origin, x to the middle knuckle, z out of the back."""

    side: str
    rest_keypoints: Floats
    """(21, 3) in MediaPipe order."""
    rest_vertices: Floats
    faces: Ints
    weights: Floats
    """(V, 16) how far each vertex follows each bone."""

    @cached_property
    def axes(self) -> Floats:
        """(45, 3) the axis of each angle at rest. The same angles make mirrored poses on the two sides."""
        joints = np.array(BONE_KEYPOINTS[1:])
        right = self.rest_keypoints * mirror(self.side)
        along = _unit(right[joints + 1] - right[joints])
        flexion = _unit(np.cross(along, [_THUMB_PAD] * 3 + [(0, 0, -1)] * 12))
        axes = np.stack([np.cross(along, flexion), flexion, along], axis=1).reshape(-1, 3)
        return np.asarray(axes * mirror(self.side) * mirror(self.side).prod())

    def bones(self, poses: Floats) -> tuple[Floats, Floats]:
        """Keypoints (..., 21, 3), and each bone's rotation from rest (..., 16, 3, 3), for poses (..., 51)."""
        flat, lead = np.array(poses, float).reshape(-1, POSE_SIZE), np.shape(poses)[:-1]
        keypoints, turns = pose_many(self.rest_keypoints, self.axes, flat)
        return keypoints.reshape(*lead, 21, 3), turns.reshape(*lead, 16, 3, 3)

    def keypoints(self, poses: Floats) -> Floats:
        return self.bones(poses)[0]

    def vertices(self, pose: Floats) -> Floats:
        """(V, 3) the closed mesh in one pose."""
        keypoints, turns = self.bones(pose)
        pivots = self.rest_keypoints[BONE_KEYPOINTS]
        return skin(self.rest_vertices, self.weights, pivots, turns, keypoints[BONE_KEYPOINTS])


@cache
def open_hand(side: str) -> HumanHand:
    """The open model, as an average adult's hand."""
    arrays = read_arrays(OPEN_MODEL)
    faces = arrays["hand_faces"].astype(np.int64)
    vertices, weights = (arrays[name][: faces.max() + 1].astype(float) for name in ("vertices", "weights"))
    weights[:, 0] += weights[:, 16]  # the forearm's share of the cuff
    weights = weights[:, :16] / weights[:, :16].sum(1, keepdims=True)
    flip = mirror(side)
    return HumanHand(side, arrays["keypoints"] * flip, vertices * flip, faces[:, :: int(flip[1])], weights)


def mirror(side: str) -> Floats:
    """Takes hand-frame coordinates between a right hand and this side's."""
    return np.array([1.0, {"left": -1.0, "right": 1.0}[side], 1.0])


def palm_axes(keypoints: Floats, side: str) -> Floats:
    """(..., 3, 3) hand frame to world, from keypoints (..., 21, 3)."""
    forward = _unit(keypoints[..., 9, :] - keypoints[..., 0, :])
    back = _unit(np.cross(forward, keypoints[..., 5, :] - keypoints[..., 17, :])) * mirror(side)[1]
    return np.stack([forward, np.cross(back, forward), back], axis=-1)


def bone_lengths(keypoints: Floats) -> Floats:
    """(..., 20), of the bones that end at keypoints 1 to 20."""
    return np.asarray(np.linalg.norm(keypoints[..., 1:, :] - keypoints[..., PARENTS[1:], :], axis=-1))


def skin(vertices: Floats, weights: Floats, pivots: Floats, maps: Floats, places: Floats) -> Floats:
    """Linear blend skinning. Each bone applies its (3, 3) map about its pivot, and carries the pivot to its place."""
    shifts = places - np.einsum("bij,bj->bi", maps, pivots)
    blended = (weights @ maps.reshape(-1, 9)).reshape(-1, 3, 3)
    return np.asarray(np.einsum("vij,vj->vi", blended, vertices) + weights @ shifts)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
