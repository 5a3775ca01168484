"""Turns captured motion into gapless, smooth motion at one frame rate."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import convolve1d

from bimanual_core.arrays import Bools, Floats
from bimanual_core.demonstration import Demonstration
from bimanual_core.despike import seen_poses, trusted_angles, trusted_keypoints, trusted_poses
from bimanual_core.hinges import hinged_quat, lineage, on_branch, twist

KEYPOINT_CUTOFF_HZ = 12.0
"""People shake and hammer at up to about 7 Hz, which passes whole."""
ANTI_ALIAS = 0.4
"""The cutoff before dropping to a lower frame rate, as a share of that rate."""


def clean(demo: Demonstration, fps: float = 50.0) -> Demonstration:
    """Despikes, fills gaps, resamples and smooths.

    Frame i of the result is at clip time i / fps. The last frame is at or after the clip's end, and holds its pose.
    """
    times = np.arange(int(np.ceil(demo.seconds * fps - 1e-6)) + 1) / fps

    def resample(values: Floats, trusted: Bools) -> Floats:
        clock = np.arange(demo.frames) / demo.fps
        if not trusted.all():
            values = _interpolate(clock[trusted], values[trusted], clock)
        if demo.fps > fps:
            values = _low_pass(values, ANTI_ALIAS * fps / demo.fps)
        return _interpolate(clock, values, times)

    hands = {
        side: _low_pass(resample(keypoints, trusted_keypoints(keypoints, demo.fps)), KEYPOINT_CUTOFF_HZ / fps)
        for side, keypoints in demo.hands.items()
    }
    parents = demo.parents
    pos, quat = np.empty((len(times), len(parents), 3)), np.empty((len(times), len(parents), 4))
    for k in sorted(range(len(parents)), key=lambda k: len(lineage(parents, k))):
        if hinge := demo.objects[k].hinge:
            # Cleaning the angle, not the pose, keeps the part on its hinge.
            angles = twist(demo.object_quat[:, parents[k]], demo.object_quat[:, k], hinge.axis)
            seen = [seen_poses(demo.object_pos[:, part], demo.object_quat[:, part]) for part in (k, parents[k])]
            trusted = trusted_angles(np.where(seen[0] & seen[1], angles, np.nan), demo.fps)
            angles = resample(on_branch(np.where(trusted, angles, np.nan), hinge.range), trusted)
            pos[:, k], quat[:, k] = pos[:, parents[k]], hinged_quat(quat[:, parents[k]], hinge.axis, angles)
        else:
            trusted = trusted_poses(demo.object_pos[:, k], demo.object_quat[:, k], demo.fps)
            pos[:, k] = resample(demo.object_pos[:, k], trusted)
            turns = resample(_continuous_signs(demo.object_quat[:, k], trusted), trusted)
            quat[:, k] = turns / np.linalg.norm(turns, axis=1, keepdims=True)
    return replace(demo, fps=fps, hands=hands, object_pos=pos, object_quat=quat)


def _continuous_signs(quat: Floats, trusted: Bools) -> Floats:
    """Starts with the largest component positive, so that the signs in the file leave no trace."""
    quat, kept = quat.copy(), quat[trusted]
    agreement = np.r_[kept[0, np.abs(kept[0]).argmax()], (kept[1:] * kept[:-1]).sum(1)]
    quat[trusted] = kept * np.cumprod(np.where(agreement < 0, -1, 1))[:, None]
    return quat


def _interpolate(clock: Floats, values: Floats, times: Floats) -> Floats:
    """Holds the ends. Monotone cubics never overshoot, so nothing sinks into the table as it is set down."""
    if len(clock) == 1:
        return np.repeat(values, len(times), axis=0)
    return np.asarray(PchipInterpolator(clock, values)(times.clip(clock[0], clock[-1])))


def _low_pass(values: Floats, cutoff: float) -> Floats:
    """A zero-phase windowed sinc, with the cutoff in cycles a frame. Odd padding leaves both ends in place."""
    if cutoff >= 0.5:
        return values
    reach = int(np.ceil(2 / cutoff))
    kernel = np.sinc(2 * cutoff * np.arange(-reach, reach + 1)) * np.hamming(2 * reach + 1)
    padded = np.pad(values, [(reach, reach)] + [(0, 0)] * (values.ndim - 1), "reflect", reflect_type="odd")
    return np.asarray(convolve1d(padded, kernel / kernel.sum(), axis=0)[reach:-reach])
