"""An adult's right hand, in a frame at the wrist: x to the middle knuckle, y to the thumb's side, z out of the back.

A posture is (5, 4) angles. A finger's are its spread and the flexion of its three joints. The thumb's are its angle
from x, its opposition (the turn about x from beside the palm to below it), and the flexion of its two joints.
"""

import numpy as np

from bimanual_core.arrays import Floats

KNUCKLES = np.array([[21, 25, -14], [81, 23, -3], [88, 0, 0], [78, -22, -3], [66, -39, -8]]) / 1000
BONES = np.array([[31, 27, 32], [33, 22, 24], [34, 24, 25], [30, 23, 24], [23, 18, 22]]) / 1000

RELAXED = np.radians([[42, 35, 12, 8], [7, 18, 22, 10], [0, 20, 27, 12], [-6, 22, 30, 14], [-14, 22, 30, 15]])
LOWEST = np.radians([[15, 0, -10, -20], [-10, -10, 3, 0], [-12, -10, 3, 0], [-20, -10, 3, 0], [-30, -10, 3, 0]])
HIGHEST = np.radians([[75, 100, 55, 70], [22, 85, 95, 65], [12, 85, 95, 65], [8, 85, 95, 65], [5, 85, 95, 65]])

_PAD_TURN = np.radians([-68, -4, 0, 4, 9])
"""About each digit's own length. The thumb's pad faces the fingers, and the fingers converge as they curl."""


def keypoints(posture: Floats, scale: float) -> Floats:
    """(..., 21, 3) for (..., 5, 4) postures."""
    spread, flexion = posture[..., 0], posture[..., 1:].copy()
    opposition = np.zeros_like(spread)
    opposition[..., 0], flexion[..., 0, 0] = posture[..., 0, 1], 0
    zero = np.zeros_like(spread)
    side = np.stack([zero, np.cos(opposition), -np.sin(opposition)], axis=-1)
    forward = np.cos(spread)[..., None] * [1, 0, 0] + np.sin(spread)[..., None] * side
    across = -np.sin(spread)[..., None] * [1, 0, 0] + np.cos(spread)[..., None] * side
    pad = np.sin(_PAD_TURN)[:, None] * across + np.cos(_PAD_TURN)[:, None] * np.cross(across, forward)
    bend = np.cumsum(flexion, axis=-1)[..., None]
    bones = BONES[..., None] * (np.cos(bend) * forward[..., None, :] + np.sin(bend) * pad[..., None, :])
    points = np.zeros((*posture.shape[:-2], 21, 3))
    for joint in range(4):
        points[..., 1 + joint :: 4, :] = KNUCKLES + bones[..., :joint, :].sum(axis=-2)
    return scale * points
