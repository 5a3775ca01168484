"""Decides between first poses that look alike, such as a closed laptop either way up, by what the take shows later."""

import numpy as np

from bimanual_reconstruction.objects.body import Pose
from bimanual_reconstruction.objects.outline_fit import fit_views
from bimanual_reconstruction.objects.tracker import Tracker

EVERY = 3
NEW_M = 0.01
"""A frame is new evidence once some point of the object has moved this far."""
DECISIVE, NEAR_PX = 1.0, 0.8


class Rivals:
    """The first pose is the tracker's. The others are carried along by its motion, and fitted to outlines alone."""

    def __init__(self, poses: list[Pose]) -> None:
        self._starts, self._poses, self._counted = poses, list(poses), list(poses)
        self._scores, self._last = np.zeros(len(poses)), poses[0].world_from_object

    @property
    def best(self) -> Pose:
        return self._starts[int(self._scores.argmax())]

    def judge(self, row: int, tracker: Tracker, quality: float) -> bool:
        """True once the tracker's own pose has lost."""
        running = np.flatnonzero(self._scores.max() - self._scores <= DECISIVE)
        if row % EVERY or len(running) < 2:
            return False
        body, crops = tracker.body, [sight.crop for sight in tracker.sights]
        motion, self._last = tracker.pose.world_from_object @ np.linalg.inv(self._last), tracker.pose.world_from_object
        scores, moved = np.zeros(len(self._poses)), 0.0
        for k in running:
            guess = Pose(motion @ self._poses[k].world_from_object, self._poses[k].angles)
            found = fit_views(body, guess, crops, tracker.likenesses, (12, 6, 3) if body.hinged else (4, 3))
            self._poses[k], misses, tried = found.pose, found.misses, found.lines
            # Blur widens or narrows the whole outline alike, which says nothing about its shape.
            scores[k] = (1 / (1 + ((misses - np.median(misses)) / NEAR_PX) ** 2)).sum() / tried if len(misses) else 0
            moved = max(
                moved, np.linalg.norm(body.vertices(self._poses[k]) - body.vertices(self._counted[k]), axis=1).max()
            )
        if moved > NEW_M:
            self._scores, self._counted = self._scores + scores, list(self._poses)
        return bool(self._scores.max() - self._scores[0] > DECISIVE)
