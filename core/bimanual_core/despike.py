"""Finds the frames of a track that are capture errors, not motion."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import median_filter

from bimanual_core.arrays import Bools, Floats, Ints

DONIC_JUMP_M = 0.10
DONIC_FPS = 30.0
DONIC_PASSES = 3
"""DONIC calls 0.10 m in one frame at 30 fps a jump, and looks for jumps at most three times."""
JUMP_RAD = 0.5
ABRUPT = 3.0
"""A jump is also this many times the steps around it, which real fast motion never is."""
LONGEST_SPIKE_S = 0.35
JUMP_BLEND_S = 0.1

Distance = Callable[[Ints, Ints], Floats]
"""How far apart two lists of frames are, where 1 is a jump at DONIC_FPS."""


def trusted_keypoints(keypoints: Floats, fps: float) -> Bools:
    """Which frames of one hand's (T, 21, 3) keypoints to keep."""

    def distance(a: Ints, b: Ints) -> Floats:
        return np.asarray(np.linalg.norm(keypoints[a] - keypoints[b], axis=2).max(1) / DONIC_JUMP_M)

    return _despike(seen_keypoints(keypoints), distance, fps, JUMP_BLEND_S)


def trusted_poses(pos: Floats, quat: Floats, fps: float) -> Bools:
    """Which frames of one object's positions and unit quaternions to keep."""

    def distance(a: Ints, b: Ints) -> Floats:
        turned = 2 * np.arccos(np.minimum(np.abs((quat[a] * quat[b]).sum(1)), 1))
        return np.asarray(np.maximum(np.linalg.norm(pos[a] - pos[b], axis=1) / DONIC_JUMP_M, turned / JUMP_RAD))

    return _despike(seen_poses(pos, quat), distance, fps, JUMP_BLEND_S)


def trusted_angles(angles: Floats, fps: float) -> Bools:
    """Which frames of one hinge's angles to keep. Whole turns make no difference."""

    def distance(a: Ints, b: Ints) -> Floats:
        return np.abs((angles[a] - angles[b] + np.pi) % (2 * np.pi) - np.pi) / JUMP_RAD

    # Caps really do snap open within one frame.
    return _despike(np.isfinite(angles), distance, fps, blend_s=0.0)


def seen_keypoints(keypoints: Floats) -> Bools:
    """False where a keypoint is NaN, or a tracker wrote one placeholder for the whole hand."""
    collapsed = (keypoints == keypoints[:, :1]).all((1, 2))
    return np.asarray(np.isfinite(keypoints).all((1, 2)) & ~collapsed & ~_placeholders(keypoints[:, 0]))


def seen_poses(pos: Floats, quat: Floats) -> Bools:
    return np.asarray(np.isfinite(pos).all(1) & np.isfinite(quat).all(1) & ~_placeholders(pos))


def _placeholders(pos: Floats) -> Bools:
    """Frames exactly at the origin, in a track that otherwise never comes near it."""
    radius = np.linalg.norm(pos, axis=1)
    elsewhere = radius[radius > 0]
    return np.asarray((radius == 0) & (len(elsewhere) > 0 and elsewhere.min() > DONIC_JUMP_M))


def _despike(seen: Bools, distance: Distance, fps: float, blend_s: float) -> Bools:
    frames = np.flatnonzero(seen)
    for _ in range(DONIC_PASSES):
        kept = _without_loose_ends(_without_spikes(frames, distance, fps), distance, fps)
        if len(kept) == len(frames):
            break
        frames = kept
    trusted = np.zeros(len(seen), bool)
    trusted[frames] = True
    # A jump that never comes back may be the tracker catching up: leave room to glide across it.
    reach = round(blend_s * fps / 2)
    for after in frames[_jumps(frames, distance, fps)]:
        trusted[max(after - reach, frames[0] + 1) : min(after + reach, frames[-1])] = False
    return trusted


def _jumps(frames: Ints, distance: Distance, fps: float) -> Ints:
    """The places in `frames` that a jump lands on."""
    if len(frames) < 3:
        return np.zeros(0, np.int64)
    steps, elapsed = distance(frames[:-1], frames[1:]), np.diff(frames)
    # Noise does not shrink with the frame time, so the threshold stops shrinking at half.
    threshold = max(DONIC_FPS / fps, 0.5)
    # The cap keeps a burst of wild frames from passing for the usual speed.
    usual = np.minimum(median_filter(steps / elapsed, size=7, mode="mirror"), threshold)
    return np.flatnonzero((steps > threshold) & (steps > ABRUPT * usual * elapsed)) + 1


def _without_spikes(frames: Ints, distance: Distance, fps: float) -> Ints:
    """Drops each brief stretch that jumps away and comes back."""
    edges = [0, *_jumps(frames, distance, fps), len(frames)]
    longest = max(LONGEST_SPIKE_S * fps, 1)
    keep = np.ones(len(frames), bool)
    for index, start in enumerate(edges[1:-1], 1):
        # The jump back from a spike starts no spike of its own.
        if not keep[start - 1 : start + 1].all():
            continue
        for end in edges[index + 1 : -1]:
            if end - start > longest:
                break
            away, back, across = distance(frames[[start - 1, end - 1, start - 1]], frames[[start, end, end]])
            if across < 0.75 * max(away, back):
                keep[start:end] = False
                break
    return frames[keep]


def _without_loose_ends(frames: Ints, distance: Distance, fps: float) -> Ints:
    """Drops a brief start or end that a jump parts from the body of the clip."""
    jumps, longest = _jumps(frames, distance, fps), min(max(LONGEST_SPIKE_S * fps, 1), len(frames) / 4)
    start = jumps[jumps <= longest].max(initial=0)
    return frames[start : jumps[jumps >= len(frames) - longest].min(initial=len(frames))]
