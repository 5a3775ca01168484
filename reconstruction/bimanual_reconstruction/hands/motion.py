"""From one hand's image keypoints over a take to its shape and motion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation, Slerp

from bimanual_core.arrays import Bools, Floats, Frozen
from bimanual_core.cameras import Camera
from bimanual_core.human.fitting import Sightings, along_rays, at_points, fit_pose, joined, rough_pose
from bimanual_core.human.model import PALM, HumanHand, bone_lengths
from bimanual_core.human.shape import measured_scale, measured_skeleton, reshaped, scaled, skeleton
from bimanual_reconstruction.hands import filtering
from bimanual_reconstruction.hands.rays import directions, misses

RAY_M, OUTLIER_M, POINT_M = 0.006, 0.012, 0.01
_SMOOTHED_M, _FITTED_M, _TYPICAL_MISS_M = 0.002, 0.003, 0.008
_SHORTEST = 0.8
"""Hidden fingers are detected too short, so no bone is under this share of its usual length in a hand of that size."""


@dataclass(frozen=True)
class Preset:
    fps: float
    """The most sets a second that are looked at."""
    proportions: bool
    """Whether calibration measures every bone and the palm, or one scale."""
    smooth: bool
    """Whether the model is fitted first and then smoothed both ways, or fitted to forward-filtered points."""
    acceleration_m_s2: float


PRESETS = {"default": Preset(30, True, True, 3.0), "paper": Preset(10, False, False, filtering.ACCELERATION_M_S2)}


class Observations(NamedTuple):
    pixels: Floats
    """(T, V, 21, 2), NaN where a view did not see the hand."""
    confidence: Floats
    """(T, V), zero there."""
    rough: Floats
    """(T, 21, 3) the average hand that was followed, NaN where it was not."""


@dataclass(frozen=True, eq=False)
class HandTrack(Frozen):
    hand: HumanHand
    """The model, in this person's shape."""
    poses: Floats
    """(T, 51)"""
    keypoints: Floats
    """(T, 21, 3)"""
    seen: Bools
    """(T,) Elsewhere the pose is from two views, or interpolated, or held at the take's ends."""
    pixels: Floats
    """(T, V, 21, 2) the detections that it was fitted to, and NaN for the rest."""

    def vertices(self, row: int) -> Floats:
        return self.hand.vertices(self.poses[row])


def calibrated(hand: HumanHand, points: Floats, preset: Preset, fingertip_reach: float) -> HumanHand:
    """The model in the shape of triangulated keypoints (T, 21, 3), of which some frame is complete."""
    if not preset.proportions:
        return scaled(hand, measured_scale(hand, points))
    measured = measured_skeleton(hand, points)
    lengths, usual = bone_lengths(measured), bone_lengths(hand.rest_keypoints)
    lengths[3::4] *= fingertip_reach
    shortest = _SHORTEST * np.median(lengths / usual) * usual
    return reshaped(hand, skeleton(hand, measured[PALM], np.maximum(lengths, shortest)))


def well_seen(points: Floats) -> Bools:
    """The sets in which enough keypoints (T, 21, 3) were triangulated to place a hand."""
    return np.asarray(np.isfinite(points).all(2).sum(1) >= 6)


def fit_motion(
    hand: HumanHand, cameras: Sequence[Camera], times: Floats, seen: Observations, points: Floats, preset: Preset
) -> Floats:
    """Poses (T, 51), given the triangulated `points` (T, 21, 3). NaN where the hand was not followed."""
    eyes = np.array([camera.position for camera in cameras])
    rays = np.stack([directions(camera, seen.pixels[:, view]) for view, camera in enumerate(cameras)], axis=1)
    points = np.where(well_seen(points)[:, None, None], points, seen.rough)
    rows = np.flatnonzero(well_seen(points)).tolist()
    poses = np.full((len(times), 51), np.nan)
    deviations = RAY_M / np.maximum(seen.confidence, 1e-3)[..., None]

    def sightings(row: int, guide: Floats, deviation_m: float) -> Sightings:
        return joined(along_rays(eyes, rays[row], deviations[row]), at_points(guide, deviation_m))

    if not preset.smooth:
        points = filtering.kalman(times, points, filtering.MEASUREMENT_M, preset.acceleration_m_s2, smooth=False)
    for row in rows:
        poses[row] = fit_pose(hand, sightings(row, points[row], POINT_M), rough_pose(hand, points[row]), OUTLIER_M)[0]
    if preset.smooth:
        for row in rows:
            # A view that is wrong about some keypoints is guessing at the rest.
            miss = misses(eyes, rays[row], hand.keypoints(poses[row])).mean(1, keepdims=True)
            deviations[row] *= np.hypot(1, np.nan_to_num(miss) / _TYPICAL_MISS_M) / 2
            poses[row] = fit_pose(hand, along_rays(eyes, rays[row], deviations[row]), poses[row], OUTLIER_M)[0]
        smoothed = filtering.kalman(times, hand.keypoints(poses), _FITTED_M, preset.acceleration_m_s2, smooth=True)
        for row in rows:
            poses[row] = fit_pose(hand, at_points(smoothed[row], _SMOOTHED_M), poses[row], OUTLIER_M)[0]
    return poses


def resampled(clock: Floats, poses: Floats, times: Floats) -> Floats:
    """Interpolates between at least two poses, and holds the ends."""
    times = np.clip(times, clock[0], clock[-1])
    result = np.asarray(make_interp_spline(clock, poses, k=1)(times))
    result[:, 3:6] = Slerp(clock, Rotation.from_rotvec(poses[:, 3:6]))(times).as_rotvec()
    return result
