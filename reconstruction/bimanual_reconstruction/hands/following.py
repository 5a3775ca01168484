"""Finds hands and follows them from one set of pictures to the next.

Each view is cropped where the 3D hand is predicted, so views that lost the hand regain it without a search.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cameras import Camera, triangulate
from bimanual_core.demonstration import SIDES
from bimanual_core.human.fitting import along_rays, at_points, fit_pose, joined, rough_pose
from bimanual_core.human.model import open_hand
from bimanual_core.human.shape import measured_scale
from bimanual_core.video import Image
from bimanual_reconstruction.hands.landmarks import LandmarkDetector
from bimanual_reconstruction.hands.rays import directions, misses, needed_views
from bimanual_reconstruction.hands.role import Detection, Detector, Shot

RAY_M, PREDICTION_M, OUTLIER_M = 0.008, 0.03, 0.015
AGREES_M = 0.02
"""A view sees a hand when its rays pass the fitted keypoints within this, in the median."""
SAME_HAND_M = 0.025
SEARCH_S, PATIENCE_S = 0.2, 0.35
"""The time between searches for a missing hand, and for which a hidden one is still looked for where it was."""
FOLLOWING_VIEWS = 2
"""Finding a hand takes more views than keeping it does, as it leaves their pictures or goes behind something."""
_SIZES, _SEEDS, _CLEAR_COST, _JUMP_M = (0.55, 1.4), 3, 20.0, 0.025


@dataclass(eq=False)
class Trail:
    """One hand for as long as it is followed. Both sides' models are fitted, and the evidence says which it is."""

    poses: dict[str, Floats]
    keypoints: Floats
    time: float
    velocity: Floats = field(default_factory=lambda: np.zeros(3))
    rightness: float = 0.0
    support: float = 0.0
    """The summed confidence of the views that see it now."""
    detections: dict[int, Detection] = field(default_factory=dict)

    @property
    def side(self) -> str:
        return SIDES[int(self.rightness > 0)]


class LiveHands:
    def __init__(self, cameras: Sequence[Camera], detector: Detector | None = None) -> None:
        self._cameras, self._detector = cameras, detector or LandmarkDetector()
        self._eyes = np.array([camera.position for camera in cameras])
        self._trails: list[Trail] = []
        self._rows, self._searched = itertools.count(), -np.inf

    def update(self, images: Sequence[Image | None], time_s: float) -> dict[str, Floats]:
        """The keypoints (21, 3) of the hands that are seen in these RGB pictures, by side."""
        trails = sorted(self.step(images, time_s, next(self._rows)), key=lambda trail: trail.support)
        return {trail.side: trail.keypoints for trail in trails if self._is_seen(trail)}

    def step(self, images: Sequence[Image | None], time_s: float, row: int) -> list[Trail]:
        """The trails that could be followed into these pictures."""
        shots = shots_of(images, row)
        for trail in self._trails:
            self._follow(trail, shots, time_s)
        self._trails = [trail for trail in self._trails if abs(time_s - trail.time) < PATIENCE_S]
        sides = {trail.side for trail in self._trails if self._is_seen(trail)}
        if len(sides) < 2 and abs(time_s - self._searched) > SEARCH_S:
            self._searched = time_s
            self._search(shots, time_s)
        return [trail for trail in self._trails if trail.support]

    def follow(self, trails: list[Trail], known: list[Trail], shots: list[Shot], time_s: float) -> None:
        """Moves these trails on, with no search, and keeps them off each other and the hands `known` to be there."""
        self._trails = trails + known
        for trail in trails:
            self._follow(trail, shots, time_s)

    def _is_seen(self, trail: Trail) -> bool:
        return bool(trail.support) and len(trail.detections) >= needed_views(self._cameras)

    def _is_new(self, keypoints: Floats) -> bool:
        return all(_distance(keypoints, trail.keypoints) > SAME_HAND_M for trail in self._trails if trail.support)

    def _follow(self, trail: Trail, shots: list[Shot], time_s: float) -> None:
        before, elapsed = trail.keypoints, time_s - trail.time
        shift = trail.velocity * np.clip(elapsed, 0, 0.1)
        self._look(trail, shots, shift)
        if trail.support and _distance(trail.keypoints, before + shift) > _JUMP_M:
            self._look(trail, shots, np.zeros(3))  # The crops were badly placed.
        if trail.support and elapsed:
            trail.velocity, trail.time = 0.8 * (trail.keypoints - before).mean(0) / elapsed, time_s

    def _look(self, trail: Trail, shots: list[Shot], shift: Floats) -> None:
        """Fits the trail to crops about its shifted keypoints, or leaves it in place with no support."""
        expected, found = trail.keypoints + shift, {}
        rays, confidence = np.full((len(self._cameras), 21, 3), np.nan), np.ones(len(self._cameras))
        for shot in shots:
            camera = self._cameras[shot.view]
            pixels = camera.project(expected)
            inside = np.isfinite(pixels).all() and ((pixels > 0) & (pixels < camera.size)).all(1).mean() > 0.5
            if inside and (detection := self._detector.follow(shot, pixels)):
                found[shot.view], confidence[shot.view] = detection, detection.confidence
                rays[shot.view] = directions(camera, detection.pixels)
        sightings = joined(along_rays(self._eyes, rays, RAY_M / confidence[:, None]), at_points(expected, PREDICTION_M))
        poses, costs = {}, {}
        for side, pose in trail.poses.items():
            poses[side], costs[side] = fit_pose(
                open_hand(side), sightings, np.r_[pose[:3] + shift, pose[3:]], OUTLIER_M
            )
        better = min(costs, key=lambda side: costs[side])
        keypoints = open_hand(better).keypoints(poses[better])
        agree = np.median(misses(self._eyes, rays, keypoints), axis=1) < AGREES_M
        trail.detections = {view: detection for view, detection in found.items() if agree[view]}
        trail.support = 0.0
        # The crops of a hidden hand may show the other one.
        if agree.sum() >= FOLLOWING_VIEWS and self._is_new(keypoints):
            trail.poses, trail.keypoints, trail.support = poses, keypoints, float(confidence[agree].sum())
            # A flat hand fits either side, so the pictures' own votes count too.
            votes = np.mean([2 * detection.rightness - 1 for detection in trail.detections.values()])
            trail.rightness += float(np.clip((costs["left"] - costs["right"]) / _CLEAR_COST, -1, 1) + votes)

    def _search(self, shots: list[Shot], time_s: float) -> None:
        found = []
        for shot in shots:
            known = [self._cameras[shot.view].project(trail.keypoints) for trail in self._trails if trail.support]
            found += [(shot.view, detection.pixels) for detection in self._detector.search(shot, known)]
        seeds = []
        for (a, first), (b, second) in itertools.combinations(found, 2):
            points = triangulate([self._cameras[a], self._cameras[b]], [first, second])
            if (
                a != b
                and np.isfinite(points).all()
                and _SIZES[0] < measured_scale(open_hand("left"), points) < _SIZES[1]
            ):
                miss = np.median(misses(self._eyes[[a]], directions(self._cameras[a], first)[None], points))
                seeds += [(miss, points)] if miss < AGREES_M else []
        fresh = (points for _, points in sorted(seeds, key=lambda seed: seed[0]) if self._is_new(points))
        for points in itertools.islice(fresh, _SEEDS):
            trail = Trail({side: rough_pose(open_hand(side), points) for side in SIDES}, points, time_s)
            self._look(trail, shots, np.zeros(3))
            if trail.support:
                self._look(trail, shots, np.zeros(3))
            if self._is_seen(trail):
                self._trails.append(trail)


def shots_of(images: Sequence[Image | None], row: int) -> list[Shot]:
    return [Shot(view, row, image) for view, image in enumerate(images) if image is not None]


def _distance(first: Floats, second: Floats) -> float:
    return float(np.linalg.norm(first - second, axis=1).mean())
