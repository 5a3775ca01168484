"""Hands over a whole Recording. Only one set of pictures is in memory at a time."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cameras import Camera
from bimanual_core.demonstration import SIDES
from bimanual_core.errors import InputError
from bimanual_core.human.model import HumanHand, open_hand
from bimanual_core.recording import Recording
from bimanual_reconstruction.hands.following import LiveHands, Trail
from bimanual_reconstruction.hands.landmarks import LandmarkDetector
from bimanual_reconstruction.hands.motion import PRESETS, HandTrack, Observations, calibrated, fit_motion, resampled
from bimanual_reconstruction.hands.rays import triangulate_robustly
from bimanual_reconstruction.hands.role import Detector

Progress = Callable[[float], None]
MIN_SIGHTINGS = 3
"""A trail that is seen in fewer sets is taken for a mistake."""
_CLEAR_RIGHTNESS = 0.3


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
    cameras = _cameras(recording)
    live = LiveHands(cameras, detector)
    history: dict[Trail, list[tuple[int, Floats, Floats]]] = {}
    for n, images in enumerate(zip(*(recording.frames(view, rows) for view in range(len(cameras))), strict=True)):
        for trail in live.step(images, recording.times[rows[n]], rows[n]):
            pixels, confidence = np.full((len(cameras), 21, 2), np.nan), np.zeros(len(cameras))
            for view, detection in trail.detections.items():
                pixels[view], confidence[view] = detection.pixels, detection.confidence
            history.setdefault(trail, []).append((n, pixels, confidence))
        progress((n + 1) / len(rows))
    shape = (len(rows), len(cameras))
    sides = {side: Observations(np.full((*shape, 21, 2), np.nan), np.zeros(shape)) for side in SIDES}
    # Where two trails claim one side, as when a bystander's hand shows, the one with more evidence has it.
    for trail in sorted(history, key=lambda trail: abs(trail.rightness)):
        if len(history[trail]) >= MIN_SIGHTINGS and abs(trail.rightness) > _CLEAR_RIGHTNESS * len(history[trail]):
            for n, pixels, confidence in history[trail]:
                sides[trail.side].pixels[n], sides[trail.side].confidence[n] = pixels, confidence
    return sides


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
        tracks[side] = HandTrack(hand, poses, hand.keypoints(poses), np.interp(times, times[rows], fitted) == 1, pixels)
    return tracks


def _cameras(recording: Recording) -> Sequence[Camera]:
    if recording.rig is None or len(recording.rig.cameras) < 2:
        raise InputError(recording.path, "hands need at least two calibrated views", "Run bimanual calibrate")
    return recording.rig.cameras
