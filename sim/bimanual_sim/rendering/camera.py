"""A camera that faces the demonstrator and glides after the objects."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from bimanual_core.arrays import Floats
from bimanual_sim.rendering.playback import FPS, Playback

FOVY_DEG = 35.0
_ELEVATION_RAD, _ASIDE_RAD = -0.5, 0.4
_NEAR_M = 0.2
"""Hands further than this from the objects are let out of the picture: real clips start with the arms spread."""
_GLIDE_S, _MARGIN = 0.6, 1.12


@dataclass(frozen=True)
class CameraPath:
    forward: Floats
    """(3,) the direction of view."""
    target: Floats
    """(F, 3)"""
    distance: Floats
    """(F,)"""

    @property
    def eye(self) -> Floats:
        return self.target - self.distance[:, None] * self.forward


def follow(playback: Playback, aspect: float) -> CameraPath:
    corners, hands = playback.corners, playback.human
    low, high = corners.min(1, keepdims=True), corners.max(1, keepdims=True)
    centre = (low + high) / 2
    # The demonstrator stands behind the wrists of the hands that are at work.
    nearness = 1 / (0.05 + np.linalg.norm(hands.mean(2) - centre, axis=2)) ** 4
    x, y, _ = ((hands[:, :, 0] - hands[:, :, 9]) * nearness[..., None]).sum((0, 1))
    azimuth = np.arctan2(y, x) + _ASIDE_RAD
    forward = np.r_[np.cos(_ELEVATION_RAD) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(_ELEVATION_RAD)]
    right = np.array([np.sin(azimuth), -np.cos(azimuth), 0])
    view_from_world = np.array([right, np.cross(right, forward), forward])

    near_hands = np.clip(hands.reshape(len(hands), -1, 3), low - _NEAR_M, high + _NEAR_M)
    points = np.hstack([corners, near_hands]) @ view_from_world.T
    target = gaussian_filter1d((points.min(1) + points.max(1)) / 2, _GLIDE_S * FPS, axis=0, mode="nearest")
    points -= target[:, None]
    slopes = np.tan(np.radians(FOVY_DEG) / 2) * np.array([aspect, 1]) / _MARGIN
    needed = ((np.abs(points[..., :2]) / slopes).max(2) - points[..., 2]).max(1)
    distance = gaussian_filter1d(maximum_filter1d(needed, round(3 * _GLIDE_S * FPS)), _GLIDE_S * FPS, mode="nearest")
    return CameraPath(forward, target @ view_from_world, distance)
