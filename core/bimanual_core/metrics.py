"""How closely a rollout follows its Reference: the errors, the verdict and the papers' metrics (docs/metrics.md)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation, Slerp

from bimanual_core.arrays import Bools, Floats, Frozen
from bimanual_core.demonstration import Demonstration, Part
from bimanual_core.execution import Failure, Rollout
from bimanual_core.failure_causes import cause_of_loss
from bimanual_core.hinges import relative_quat
from bimanual_core.reference import Reference
from bimanual_core.resting import rotation_matrices

LOST_POSITION_M = 0.10
LOST_ROTATION_RAD = 1.0
LOST_HINGE_RAD = 1.0
MEAN_POSITION_M = 0.03
MEAN_ROTATION_RAD = float(np.radians(30))
MEAN_HINGE_RAD = float(np.radians(10))

DONIC_POSITION_M = 0.10
DONIC_ROTATION_RAD = np.pi / 3
DONIC_FINGER_RAD = 2 * np.pi / 9
EGOMATRIX_POSITION_M = 0.10
EGOMATRIX_ROTATION_RAD = 1.0


@dataclass(frozen=True, eq=False)
class TrackingErrors(Frozen):
    """In metres and radians, for each of a rollout's S steps up to the clip's end. Infinite where it diverged."""

    time: Floats
    """(S,)"""
    position: Floats
    """(S, K) of each free object's mesh origin. Zero for hinged parts."""
    rotation: Floats
    """(S, K) Zero for hinged parts."""
    hinge: Floats
    """(S, K) of each hinged part's rotation relative to its parent. Zero for free objects."""
    wrist_position: Mapping[str, Floats]
    """(S,) for each hand."""
    wrist_rotation: Mapping[str, Floats]
    finger: Mapping[str, Floats]
    """(S,) the mean over a hand's joints."""


@dataclass(frozen=True)
class DonicMetrics:
    """One episode's metrics, in the paper's units. Average them over episodes to get its table."""

    T_o: float
    """cm"""
    R_o: float
    T_h: float
    """cm"""
    R_h: float
    E_finger: float
    SR: float
    """0 or 1"""
    Comp: float
    """From 0 to 1."""


def wanted_poses(demo: Demonstration, times: Floats) -> tuple[Floats, Floats]:
    """(S, K, 3) and (S, K, 4): the objects' poses at these times, between frames linearly and by slerp."""
    turns = [_slerp(quat, demo.fps, times) for quat in demo.object_quat.swapaxes(0, 1)]
    return _lerp(demo.object_pos, demo.fps, times), np.stack(turns, axis=1)


def tracking_errors(reference: Reference, rollout: Rollout) -> TrackingErrors:
    demo, times = reference.demonstration, _step_times(reference, rollout)
    steps, (pos, quat) = slice(len(times)), wanted_poses(demo, times)
    actual, free = rollout.object_quat[steps], np.array(demo.parents) < 0
    hinge = np.zeros(pos.shape[:2])
    for k in np.flatnonzero(~free):
        parent = demo.parents[k]
        hinge[:, k] = _angle(relative_quat(quat[:, parent], quat[:, k]), relative_quat(actual[:, parent], actual[:, k]))
    wrist_position, wrist_rotation, finger = {}, {}, {}
    for side, wanted in reference.hands.items():
        hand = rollout.hands[side]
        wrist_position[side] = _distance(_lerp(wanted.wrist_pos, demo.fps, times), hand.wrist_pos[steps])
        wrist_rotation[side] = _angle(_slerp(wanted.wrist_quat, demo.fps, times), hand.wrist_quat[steps])
        finger[side] = _nan_to_inf(np.abs(_lerp(wanted.joints, demo.fps, times) - hand.joints[steps]).mean(1))
    position = np.where(free, _distance(pos, rollout.object_pos[steps]), 0)
    rotation = np.where(free, _angle(quat, actual), 0)
    return TrackingErrors(times, position, rotation, hinge, wrist_position, wrist_rotation, finger)


def lost(errors: TrackingErrors) -> Bools:
    """(S, K) where a part is beyond the limits that hold at every step."""
    return (errors.position > LOST_POSITION_M) | (errors.rotation > LOST_ROTATION_RAD) | (errors.hinge > LOST_HINGE_RAD)


def tracking_failure(reference: Reference, rollout: Rollout) -> Failure | None:
    """None when the worst object is within the LOST limits at every step, and the MEAN limits on average."""
    demo, errors = reference.demonstration, tracking_errors(reference, rollout)
    for step, k in np.argwhere(lost(errors))[:1]:
        cause = cause_of_loss(demo, rollout, k, *wanted_poses(demo, errors.time[: step + 1]))
        if np.isfinite(worst := max(errors.position[step, k], errors.rotation[step, k], errors.hinge[step, k])):
            far = errors.position[step, k] > LOST_POSITION_M
            cause += f" ({100 * errors.position[step, k]:.0f} cm off)" if far else f" ({np.degrees(worst):.0f}° off)"
        return Failure(float(errors.time[step]), demo.objects[k].name, cause)
    for name, error, limit, scale, unit in (
        ("position", errors.position, MEAN_POSITION_M, 100.0, " cm"),
        ("rotation", errors.rotation, MEAN_ROTATION_RAD, 180 / np.pi, "°"),
        ("hinge", errors.hinge, MEAN_HINGE_RAD, 180 / np.pi, "°"),
    ):
        if (mean := error.max(1).mean()) > limit:
            k = error.mean(0).argmax()
            step = np.argmax(error[:, k] >= min(limit, error[:, k].max()))
            cause = f"mean {name} error of {scale * mean:.1f}{unit} is over {scale * limit:.0f}{unit}"
            return Failure(float(errors.time[step]), demo.objects[k].name, cause)
    return None


def donic_metrics(reference: Reference, rollout: Rollout) -> DonicMetrics:
    """The paper has one rigid object. Here every part counts as one, in the world frame, and all must pass."""
    errors = tracking_errors(reference, rollout)
    steps, (pos, quat) = slice(len(errors.time)), wanted_poses(reference.demonstration, errors.time)
    t_o, r_o = _distance(pos, rollout.object_pos[steps]), _angle(quat, rollout.object_quat[steps])
    hands = errors.wrist_position, errors.wrist_rotation, errors.finger
    per_step = np.array([t_o, r_o]), np.array([np.stack(list(error.values()), axis=1) for error in hands])
    # The worst part with the worst hand passes exactly when every pair of them does.
    frames = np.vstack([error.max(2) for error in per_step])
    means = np.concatenate([error.mean(1).max(1) for error in per_step])
    in_units = means * [100, 1, 100, 1, 1]
    return DonicMetrics(*map(float, [*in_units, _donic_passes(means), _donic_passes(frames).mean()]))


def egomatrix_success(reference: Reference, rollout: Rollout, align: bool = True) -> bool:
    """Whether every part's surface centroid and rotation stay within the paper's limits, after its ATE alignment."""
    demo, times = reference.demonstration, _step_times(reference, rollout)
    wanted_pos, wanted_quat = wanted_poses(demo, times)
    pos, quat = rollout.object_pos[: len(times)], rollout.object_quat[: len(times)]
    if not (np.isfinite(pos).all() and np.isfinite(quat).all()):
        return False
    centroids = np.array([_surface_centroid(part) for part in demo.objects])
    wanted_turn, turn = rotation_matrices(wanted_quat), rotation_matrices(quat)
    wanted = (wanted_pos + np.einsum("skij,kj->ski", wanted_turn, centroids)).reshape(-1, 3)
    centres = (pos + np.einsum("skij,kj->ski", turn, centroids)).reshape(-1, 3)
    if align:
        wanted, centres = wanted - wanted.mean(0), centres - centres.mean(0)
        # A straight or still path leaves the turn about it open. A faint pull towards no turn settles that.
        pull = 0.003 * np.sqrt(len(wanted)) * np.eye(3)
        world = Rotation.align_vectors(np.vstack([wanted, pull]), np.vstack([centres, pull]))[0].as_matrix()
        centres, turn = centres @ world.T, world @ turn
        turn = turn @ (turn[0].swapaxes(1, 2) @ wanted_turn[0])
    angles = np.arccos(np.clip(((turn * wanted_turn).sum((2, 3)) - 1) / 2, -1, 1))
    return bool(_distance(wanted, centres).max() <= EGOMATRIX_POSITION_M and angles.max() <= EGOMATRIX_ROTATION_RAD)


def _donic_passes(errors: Floats) -> Bools:
    t_o, r_o, t_h, r_h, finger = errors
    near, turned = (t_o + t_h) / 2 <= DONIC_POSITION_M, (r_o + r_h) / 2 <= DONIC_ROTATION_RAD
    return np.asarray(near & turned & (finger <= DONIC_FINGER_RAD))


def _surface_centroid(part: Part) -> Floats:
    return np.asarray(trimesh.Trimesh(part.vertices, part.faces, process=False).centroid)


def _step_times(reference: Reference, rollout: Rollout) -> Floats:
    """Steps past the clip's end would dilute every mean."""
    times = np.arange(len(rollout.object_pos), dtype=float) * rollout.timestep
    return np.minimum(times[times <= reference.demonstration.seconds + 1e-6], reference.demonstration.seconds)


def _lerp(values: Floats, fps: float, times: Floats) -> Floats:
    return np.asarray(make_interp_spline(np.arange(len(values)) / fps, values, k=1)(times))


def _slerp(quat: Floats, fps: float, times: Floats) -> Floats:
    path = Slerp(np.arange(len(quat)) / fps, Rotation.from_quat(np.array(quat), scalar_first=True))
    return np.asarray(path(times).as_quat(scalar_first=True))


def _distance(first: Floats, second: Floats) -> Floats:
    return _nan_to_inf(np.linalg.norm(first - second, axis=-1))


def _angle(first: Floats, second: Floats) -> Floats:
    between = relative_quat(first.reshape(-1, 4), second.reshape(-1, 4)).reshape(first.shape)
    return _nan_to_inf(2 * np.arctan2(np.linalg.norm(between[..., 1:], axis=-1), np.abs(between[..., 0])))


def _nan_to_inf(errors: Floats) -> Floats:
    return np.where(np.isnan(errors), np.inf, errors)
