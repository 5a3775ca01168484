"""Hands over a whole Recording. Only a few sets of pictures are in memory at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from bimanual_core.arrays import Ints
from bimanual_core.cameras import Camera
from bimanual_core.demonstration import SIDES
from bimanual_core.errors import InputError
from bimanual_core.human.model import HumanHand, open_hand
from bimanual_core.recording import Recording
from bimanual_core.video import Image
from bimanual_reconstruction.hands.following import PATIENCE_S, LiveHands, Trail, shots_of
from bimanual_reconstruction.hands.landmarks import LandmarkDetector
from bimanual_reconstruction.hands.motion import (
    PRESETS,
    HandTrack,
    Observations,
    calibrated,
    fit_motion,
    resampled,
    well_seen,
)
from bimanual_reconstruction.hands.rays import triangulate_robustly
from bimanual_reconstruction.hands.role import Detector

Progress = Callable[[float], None]
MIN_SIGHTINGS = 3
"""A trail that is seen in fewer sets is taken for a mistake."""
_CLEAR_RIGHTNESS, _BACKWARD_PIXELS = 0.3, 50_000_000


def track_hands(
    recording: Recording,
    progress: Progress = lambda share: None,
    *,
    preset: str = "default",
    models: Callable[[str], HumanHand] = open_hand,
    participant: Mapping[str, HumanHand] | None = None,
    detector: Detector | None = None,
) -> dict[str, HandTrack]:
    """The hands that were found, at the recording's times.

    `participant` comes from `calibrate_hands`. Without it, `models` are shaped from this take.
    """
    if preset not in PRESETS:
        raise InputError(preset, "there is no such hand preset", f"Choose one of {', '.join(PRESETS)}")
    _cameras(recording)  # Refused before any download.
    rows, detector = _sampled_rows(recording, preset), detector or LandmarkDetector()
    observations = _observe(recording, rows, detector, progress)
    return _fit_tracks(recording, rows, observations, preset, models, participant or {}, detector.fingertip_reach)


def calibrate_hands(recording: Recording, models: Callable[[str], HumanHand] = open_hand) -> dict[str, HumanHand]:
    """One person's hands from a take in which they are held flat and in plain view, for use in their other takes."""
    hands = {side: track.hand for side, track in track_hands(recording, models=models).items()}
    if not hands:
        raise InputError(
            recording.path, "no hand is seen in enough views", "Hold the hands flat where all cameras look"
        )
    return hands


def _sampled_rows(recording: Recording, preset: str) -> Ints:
    return np.arange(0, len(recording.times), max(1, round(recording.fps / PRESETS[preset].fps)))


def _observe(recording: Recording, rows: Ints, detector: Detector, progress: Progress) -> dict[str, Observations]:
    """Each side's image keypoints in those rows. A trail's side is decided from the whole of it."""
    live, times = LiveHands(_cameras(recording), detector), recording.times[rows]
    history: dict[Trail, dict[int, Trail]] = {}
    for n, images in enumerate(_pictures(recording, rows)):
        for trail in live.step(images, times[n], rows[n]):
            history.setdefault(trail, {})[n] = replace(trail)
        progress((n + 1) / len(rows))
    sides: dict[str, dict[int, Trail]] = {side: {} for side in SIDES}
    # Where two trails claim one side, as when a bystander's hand shows, the one with more evidence has it.
    for trail in sorted(history, key=lambda trail: abs(trail.rightness)):
        if len(history[trail]) >= MIN_SIGHTINGS and abs(trail.rightness) > _CLEAR_RIGHTNESS * len(history[trail]):
            sides[trail.side] |= history[trail]
    _retrace(recording, rows, live, sides)
    return {side: _observations(states, len(rows), len(recording.names)) for side, states in sides.items()}


def _pictures(recording: Recording, rows: Ints) -> Iterator[tuple[Image | None, ...]]:
    return zip(*(recording.frames(view, rows) for view in range(len(recording.names))), strict=True)


def _retrace(recording: Recording, rows: Ints, live: LiveHands, sides: Mapping[str, dict[int, Trail]]) -> None:
    """Follows each hand back from wherever it was found, since a search misses hands that a good crop shows."""
    count = max(1, _BACKWARD_PIXELS // int(np.prod(recording.sizes, axis=1).sum()))
    # A video is slow to read backwards, so a few sets at a time are read forwards.
    block = lru_cache(1)(lambda number: list(_pictures(recording, rows[number * count :][:count])))
    clock, going = -recording.times[rows], dict[str, Trail]()
    for n in reversed(range(len(rows) - 1)):
        for side, states in sides.items():
            if n + 1 in states and side not in going:
                velocity = states.get(n + 2, states[n + 1]).velocity
                going[side] = replace(states[n + 1], time=clock[n + 1], velocity=-velocity)
        going = {
            side: trail for side, trail in going.items() if n not in sides[side] and clock[n] - trail.time < PATIENCE_S
        }
        if going:
            known = [states[n] for states in sides.values() if n in states]
            live.follow(list(going.values()), known, shots_of(block(n // count)[n % count], rows[n]), clock[n])
        for side, trail in going.items():
            if trail.support:
                sides[side][n] = replace(trail)


def _observations(states: Mapping[int, Trail], rows: int, views: int) -> Observations:
    seen = Observations(np.full((rows, views, 21, 2), np.nan), np.zeros((rows, views)), np.full((rows, 21, 3), np.nan))
    for n, trail in states.items():
        seen.rough[n] = trail.keypoints
        for view, detection in trail.detections.items():
            seen.pixels[n, view], seen.confidence[n, view] = detection.pixels, detection.confidence
    return seen


def _fit_tracks(
    recording: Recording,
    rows: Ints,
    observations: Mapping[str, Observations],
    preset: str,
    models: Callable[[str], HumanHand],
    participant: Mapping[str, HumanHand],
    fingertip_reach: float,
) -> dict[str, HandTrack]:
    cameras, times, tracks = _cameras(recording), recording.times, {}
    for side, seen in observations.items():
        by_view = seen.pixels.swapaxes(0, 1).reshape(len(cameras), -1, 2)
        points = triangulate_robustly(cameras, by_view).reshape(-1, 21, 3)
        complete = np.isfinite(points).all((1, 2))
        if complete.sum() < MIN_SIGHTINGS:
            continue
        hand = participant.get(side) or calibrated(models(side), points[complete], PRESETS[preset], fingertip_reach)
        poses = fit_motion(hand, cameras, times[rows], seen, points, PRESETS[preset])
        fitted = np.isfinite(poses).all(1)
        poses = resampled(times[rows][fitted], poses[fitted], times)
        pixels = np.full((len(times), *seen.pixels.shape[1:]), np.nan)
        pixels[rows[fitted]] = seen.pixels[fitted]
        sure = np.interp(times, times[rows], well_seen(points)) == 1
        tracks[side] = HandTrack(hand, poses, hand.keypoints(poses), sure, pixels)
    return tracks


def _cameras(recording: Recording) -> Sequence[Camera]:
    if recording.rig is None or len(recording.rig.cameras) < 2:
        raise InputError(recording.path, "hands need at least two calibrated views", "Run bimanual calibrate")
    return recording.rig.cameras
