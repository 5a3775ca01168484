"""Sorts a Reference into DONIC's six classes by how its replay with no correction ends (docs/metrics.md)."""

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.demonstration import Demonstration
from bimanual_core.execution import Rollout
from bimanual_core.failure_causes import RECENT_S, centres, ejected
from bimanual_core.hinges import hinge_angles
from bimanual_core.metrics import (
    MEAN_HINGE_RAD,
    MEAN_POSITION_M,
    MEAN_ROTATION_RAD,
    tracking_errors,
    tracking_failure,
    wanted_poses,
)
from bimanual_core.reference import Reference

CLASSES = {
    "A": "immediate object loss",
    "B": "object ejection",
    "C": "contact without lifting",
    "D": "partial execution",
    "E": "tracking with an incorrect release or ending",
    "F": "complete execution",
}
EXCLUDED = ("A", "B")
"""DONIC does not train on these."""
IMMEDIATE_S = 0.5
ENDING_S = 1.0
"""The ending starts this long before the objects come to their final poses."""


def screen(reference: Reference, rollout: Rollout) -> str:
    """The key in CLASSES for a rollout whose controls are the Reference's own poses."""
    demo = reference.demonstration
    errors, failure = tracking_errors(reference, rollout), tracking_failure(reference, rollout)
    error = _units(errors.position, errors.rotation, errors.hinge)
    if failure is None:
        return "F" if error[-1].max() <= 1 else "E"
    step = int(np.searchsorted(errors.time, failure.time))
    k = [part.name for part in demo.objects].index(failure.subject)
    if failure.time <= IMMEDIATE_S:
        return "A"
    if _ejected(demo, rollout, k, errors.time[: step + 1]):
        return "B"
    # Followed: the object was once at least half way to a pose that is clearly not its first.
    away = _away_from(demo, 0)[np.round(errors.time[:step] * demo.fps).astype(int)]
    if not ((away > 1) & (error[:step] < away / 2)).any():
        return "C"
    settled = np.flatnonzero(np.r_[True, _away_from(demo, -1).max(1) > 1])[-1] / demo.fps
    return "E" if failure.time >= settled - ENDING_S else "D"


def _units(position: Floats, rotation: Floats, hinge: Floats) -> Floats:
    """One scale for all three, on which 1 is the limit of the mean error."""
    return np.asarray(np.max([position / MEAN_POSITION_M, rotation / MEAN_ROTATION_RAD, hinge / MEAN_HINGE_RAD], 0))


def _away_from(demo: Demonstration, frame: int) -> Floats:
    """(T, K) how far each part is from its pose in one frame."""
    free, angles = np.array(demo.parents) < 0, hinge_angles(demo)
    moved = np.linalg.norm(demo.object_pos - demo.object_pos[frame], axis=2)
    turned = 2 * np.arccos(np.minimum(np.abs((demo.object_quat * demo.object_quat[frame]).sum(2)), 1))
    return _units(moved * free, turned * free, np.abs(angles - angles[frame]))


def _ejected(demo: Demonstration, rollout: Rollout, k: int, times: Floats) -> bool:
    """Whether part k flew off just before the last of these steps, or the simulation diverged."""
    pos, quat = rollout.object_pos[: len(times)], rollout.object_quat[: len(times)]
    if not (np.isfinite(pos).all() and np.isfinite(quat).all()):
        return True
    recent = times >= times[-1] - RECENT_S
    wanted = centres(demo, k, *wanted_poses(demo, times[recent]))
    return ejected(centres(demo, k, pos[recent], quat[recent]), wanted, rollout.timestep)
