"""Follows points of the object from one frame to the next. It reaches much further than outlines and patches do."""

import cv2
import numpy as np

from bimanual_core.arrays import Floats
from bimanual_reconstruction.objects.planes import NO_PLANES, Planes, on_lines
from bimanual_reconstruction.objects.sight import Sight
from bimanual_reconstruction.views import View, grown, pixels_of, window_around

POINTS, MARGIN_PX, WINDOW_PX, LEVELS = 40, 32, 11, 2
ROUND_TRIP_PX = 1.0


def match_flow(sight: Sight, before: View, now: View, expected: Floats) -> Planes:
    """`sight` is of the whole view `before`, and `expected` (K, 4, 4) is where the parts are thought to be `now`."""
    pixels = pixels_of(grown(sight.visible, -3), POINTS)
    if not len(pixels):
        return NO_PLANES
    points, parts = sight.surface(pixels)
    motion = (expected @ np.linalg.inv(sight.placements))[parts]
    points, start = np.einsum("nij,nj->ni", motion[:, :3, :3], points) + motion[:, :3, 3], before.camera.project(points)
    guess = now.camera.project(points)
    if not (window := window_around(np.vstack([start, guess]), MARGIN_PX, now.camera.size)):
        return NO_PLANES
    corner, first, second = (window[1].start, window[0].start), before.crop(window), now.crop(window)
    end, found = _follow(first, second, start - corner, guess - corner)
    back, returned = _follow(second, first, end, end + start - guess)
    good = found & returned & (np.linalg.norm(back + corner - start, axis=1) < ROUND_TRIP_PX)
    lines = np.c_[(end[good] + corner).repeat(2, 0), np.tile([[1, 0, 1], [0, 1, 1]], (good.sum(), 1))]
    return on_lines(now.camera, expected, points[good].repeat(2, 0), parts[good].repeat(2), lines)


def _follow(first: View, second: View, start: Floats, guess: Floats) -> tuple[Floats, np.ndarray]:
    end, found, _ = cv2.calcOpticalFlowPyrLK(
        first.gray,
        second.gray,
        start.astype(np.float32),
        guess.astype(np.float32),
        winSize=(WINDOW_PX, WINDOW_PX),
        maxLevel=LEVELS,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.05),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return np.asarray(end, float).reshape(-1, 2), found.ravel() > 0
