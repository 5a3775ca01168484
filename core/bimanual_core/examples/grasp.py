"""Finds a natural grasp of a bar, with the thumb's pad opposite the fingers'.

The grasp frame has its origin midway between the pads, x towards the fingers' side, y along the bar, and z towards
the palm. A hand's state in it is 26 numbers: the wrist's position and rotation vector, then the posture.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats
from bimanual_core.demonstration import FINGERTIPS
from bimanual_core.examples import skeleton

_FLESH = np.array([0.022] + [0.017, 0.012, 0.008, 0.002] + [0.013, 0.009, 0.008, 0.002] * 4)
"""How far each keypoint is beneath the skin."""
_BONE_ENDS = np.arange(1, 21)
_BONE_STARTS = np.where(_BONE_ENDS % 4 == 1, 0, _BONE_ENDS - 1)
_OPENING = 0.016
"""The gap at each pad as the hand approaches."""

_TYPICAL_POSTURE = np.radians([[52, 78, 10, 8], [5, 32, 34, 17], [0, 34, 38, 19], [-4, 34, 34, 17], [-9, 34, 24, 12]])
_TYPICAL = np.r_[-0.07, 0.0, 0.075, 0.0, 0.45, 0.0, _TYPICAL_POSTURE.ravel()]
_STIFFNESS = np.r_[10, 10, 10, 8, 6, 17, [6, 14, 4, 7], [14, 3, 3, 3] * 4]
"""Millimetres of misfit worth one metre or radian away from the typical state."""


@dataclass(frozen=True)
class Bar:
    """The cross-section that the hand closes on."""

    half_width: float
    depth: float | None = None
    """From the face under the palm to the fingertips, for a box. A bar without it is round."""

    def distance(self, points: Floats) -> Floats:
        x, z = np.abs(points[..., 0]), points[..., 2]
        if self.depth is None:
            return np.asarray(np.hypot(x, z) - self.half_width)
        x, z = x - self.half_width, z - self.depth
        return np.asarray(np.hypot(np.maximum(x, 0), np.maximum(z, 0)) + np.minimum(np.maximum(x, z), 0))


@dataclass(frozen=True, eq=False)
class Grasp:
    """A right hand's states just before and while it holds a bar."""

    scale: float
    opened: Floats
    closed: Floats


def find_grasp(bar: Bar, scale: float) -> Grasp:
    # Closing from a wide start keeps each digit on its own side of a thin bar.
    wide = _fit(bar, scale, 2 * _OPENING, _TYPICAL, _TYPICAL, _STIFFNESS)
    closed = _fit(bar, scale, 0.0, wide, _TYPICAL, _STIFFNESS)
    opened = _fit(bar, scale, _OPENING, closed, closed, np.r_[300, 1000, 300, 60, 60, 60, 2 * _STIFFNESS[6:]])
    return Grasp(scale, opened, closed)


def place(states: Floats, scale: float) -> Floats:
    """(N, 21, 3) keypoints in the grasp frame, for (N, 26) states."""
    points = skeleton.keypoints(states[:, 6:].reshape(-1, 5, 4), scale)
    return np.asarray(points @ Rotation.from_rotvec(states[:, 3:6]).as_matrix().swapaxes(1, 2) + states[:, None, :3])


def _fit(bar: Bar, scale: float, gap: float, start: Floats, prior: Floats, stiffness: Floats) -> Floats:
    """The state nearest to `prior` that has its pads `gap` from the bar's sides."""

    def misfit(states: Floats) -> Floats:
        return np.hstack([1000 * _contact_errors(bar, place(states, scale), gap), _strain(states, prior, stiffness)])

    def jacobian(state: Floats) -> Floats:
        rows = misfit(np.vstack([state, state + 1e-6 * np.eye(len(state))]))
        return np.asarray((rows[1:] - rows[0]).T / 1e-6)

    free = np.full(6, np.inf)
    bounds = np.r_[-free, skeleton.LOWEST.ravel()], np.r_[free, skeleton.HIGHEST.ravel()]
    fit = least_squares(lambda state: misfit(state[None])[0], start, jacobian, bounds, x_scale="jac", ftol=1e-4)
    return np.asarray(fit.x)


def _contact_errors(bar: Bar, points: Floats, gap: float) -> Floats:
    clearance = bar.distance(points) - _FLESH
    middles = (points[:, _BONE_STARTS] + points[:, _BONE_ENDS]) / 2
    between = bar.distance(middles) - (_FLESH[_BONE_STARTS] + _FLESH[_BONE_ENDS]) / 2
    tips = points[:, FINGERTIPS]
    sides = np.array([-1, 1, 1, 1, 1]) * (bar.half_width + gap)
    return np.hstack(
        [
            2 * (clearance[:, FINGERTIPS] - gap),
            0.25 * (clearance[:, 3::4] - gap),  # Pads lie along the surface.
            3 * np.minimum(np.hstack([clearance, between]) - gap / 3, 0),
            0.2 * (tips[..., 0] - sides),
            tips[..., 2] * [0.6, 0.5, 0.5, 0.3, 0.05],  # The little finger is too short to reach as deep.
            tips[:, 1:, 1].mean(axis=1, keepdims=True),
            0.3 * (tips[:, :1, 1] - tips[:, 1:4, 1] @ [[0.35], [0.5], [0.15]]),  # The thumb faces the fingers.
            np.minimum(-np.diff(tips[:, 1:, 1]) - 0.019, 0),  # Fingers stay side by side.
        ]
    )


def _strain(states: Floats, prior: Floats, stiffness: Floats) -> Floats:
    fingers = states[:, 10:].reshape(-1, 4, 4)
    # One tendon bends both of a finger's outer joints.
    return np.hstack([stiffness * (states - prior), 8 * (fingers[..., 3] - 0.5 * fingers[..., 2])])
