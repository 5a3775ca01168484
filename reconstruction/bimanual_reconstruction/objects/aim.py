"""Learns how far each camera's aim is off near the object.

A tenth of a degree is two pixels, which would otherwise pass for a turn of a small object, and blunt a carved one.
"""

from dataclasses import replace

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_reconstruction.objects.contours import match_outline
from bimanual_reconstruction.objects.planes import residuals
from bimanual_reconstruction.objects.sight import Sight
from bimanual_reconstruction.views import Map, View

MOST_PX, TOLERANCE_PX, DAMPING = 4.0, 3.0, 5.0
_NUDGES = 0.001 * np.eye(4, 3, -1)


class Aim:
    def __init__(self) -> None:
        self._shifts: dict[int, Floats] = {}
        self._slopes: dict[int, Floats] = {}

    def corrected(self, views: list[View]) -> list[View]:
        """With their principal points shifted."""
        self._recentre()
        shifted = []
        for view in views:
            matrix = view.camera.matrix.copy()
            matrix[:2, 2] += self._shifts.get(view.index, 0.0)
            shifted.append(replace(view, camera=replace(view.camera, matrix=matrix)))
        return shifted

    def learn(self, sight: Sight, likeness: Map, rate: float) -> None:
        """`sight` is of a corrected view, and of the pose that suits all views best."""
        edges, view = match_outline(sight, likeness, 5)[0], sight.crop.view
        misses, normals = residuals(sight.placements, edges), edges[:, 4:7] @ view.camera.camera_from_world[:2, :3].T
        # The third unknown is an outline that is too wide all round.
        slopes = np.c_[normals / np.linalg.norm(normals, axis=1, keepdims=True), np.ones(len(edges))]
        weighted = slopes.T * edges[:, 8] / (1 + (misses / TOLERANCE_PX) ** 2) ** 2
        step = np.linalg.solve(weighted @ slopes + DAMPING * np.eye(3), weighted @ misses)[:2]
        self._shifts[view.index] = np.clip(self._shifts.get(view.index, 0.0) - rate * step, -MOST_PX, MOST_PX)
        pixels = view.camera.project(sight.placements[sight.body.root, :3] @ np.r_[sight.body.center, 1] + _NUDGES)
        self._slopes[view.index] = np.nan_to_num(pixels[1:] - pixels[0]).T

    def _recentre(self) -> None:
        """Takes out what a move of the object would explain. Left in, it grows, and a standing object wanders."""
        if self._shifts:
            slopes = np.vstack([self._slopes[index] for index in self._shifts])
            shifts = np.concatenate(list(self._shifts.values()))
            shifts -= slopes @ np.linalg.lstsq(slopes, shifts)[0]
            self._shifts = dict(zip(self._shifts, shifts.reshape(-1, 2), strict=True))
