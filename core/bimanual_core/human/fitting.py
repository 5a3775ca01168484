"""Fits a hand model's pose to 3D keypoints, to camera rays through 2D keypoints, or to both."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats
from bimanual_core.human.kinematics import POSE_SIZE
from bimanual_core.human.model import LIMITS, PALM, HumanHand
from bimanual_core.human.solver import Problem, minimize

RELAXED = np.radians([[-20, -5, 0, 0, 10, 0, 0, 10, 0], *[[0, 25, 0, 0, 30, 0, 0, 15, 0]] * 4]).ravel()
"""(45,) the angles that a hand is assumed to have where nothing shows otherwise."""
_SPREAD_DEG = [[20, 20, 15, 10, 25, 4, 5, 30, 1], *[[12, 35, 7, 4, 40, 1, 4, 30, 1]] * 4]
_LAST_JOINT_SHARE, _LAST_JOINT_DEG, _NEIGHBOURS_DEG = 0.5, 14, 22


class Sightings(NamedTuple):
    """N lines or points on which each keypoint was seen. See `solver.Problem`."""

    origins: Floats
    directions: Floats
    weights: Floats


def at_points(keypoints: Floats, deviation_m: Floats | float) -> Sightings:
    """Keypoints (21, 3), NaN where unknown."""
    weights = np.isfinite(keypoints).all(1) / np.square(deviation_m)
    return Sightings(np.nan_to_num(keypoints)[None], np.zeros((1, 21, 3)), weights[None])


def along_rays(eyes: Floats, directions: Floats, deviation_m: Floats | float) -> Sightings:
    """Camera positions (N, 3) and unit directions (N, 21, 3), NaN where unseen."""
    weights = np.isfinite(directions).all(2) / np.square(deviation_m)
    return Sightings(np.repeat(eyes[:, None], 21, axis=1), np.nan_to_num(directions), weights)


def joined(*parts: Sightings) -> Sightings:
    return Sightings(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def _natural_information() -> Floats:
    """Joints stay near rest, a finger's last two bend together, and so do neighbouring fingers."""
    angle = np.eye(45).reshape(5, 3, 3, 45)
    rows = [np.eye(45) / np.radians(_SPREAD_DEG).reshape(-1, 1)]
    rows.append((angle[1:, 2, 1] - _LAST_JOINT_SHARE * angle[1:, 1, 1]) / np.radians(_LAST_JOINT_DEG))
    rows.append((angle[2:, :2, 1] - angle[1:-1, :2, 1]).reshape(-1, 45) / np.radians(_NEIGHBOURS_DEG))
    return np.asarray(np.vstack(rows).T @ np.vstack(rows))


NATURAL_INFORMATION = _natural_information()


def fit_pose(
    hand: HumanHand, sightings: Sightings, start: Floats, outlier_m: float = 0.01, iterations: int = 30
) -> tuple[Floats, float]:
    """The nearest best pose within the joint limits, and its cost in squared standard deviations."""
    pose = np.array(start, float)
    problem = Problem(hand.rest_keypoints, hand.axes, LIMITS, *sightings, outlier_m, RELAXED, NATURAL_INFORMATION)
    return pose, minimize(problem, pose, iterations)


def rough_pose(hand: HumanHand, keypoints: Floats) -> Floats:
    """A relaxed hand laid over keypoints (21, 3), mainly by its palm. At least three must be finite."""
    pose = np.concatenate([np.zeros(6), RELAXED])
    known = np.isfinite(keypoints).all(1)
    weights = np.where(np.isin(np.arange(21), PALM), 1.0, 0.02)[known]
    model, seen = hand.keypoints(pose)[known], keypoints[known]
    model_centre, seen_centre = np.average(model, 0, weights), np.average(seen, 0, weights)
    turn = Rotation.align_vectors(seen - seen_centre, model - model_centre, weights)[0]
    pose[:3], pose[3:6] = seen_centre - turn.apply(model_centre), turn.as_rotvec()
    return pose


def fit_keypoints(hand: HumanHand, keypoints: Floats, deviation_m: float = 0.002) -> Floats:
    """Poses (T, 51) for keypoints (T, 21, 3). A frame with fewer than six finite keypoints gives NaN."""
    poses = np.full((len(keypoints), POSE_SIZE), np.nan)
    for frame, points in enumerate(keypoints):
        if np.isfinite(points).all(1).sum() >= 6:
            poses[frame] = fit_pose(hand, at_points(points, deviation_m), rough_pose(hand, points), 0.03)[0]
    return poses
