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


class Aim:
    def __init__(self) -> None:
        self._shifts: dict[int, Floats] = {}

    def corrected(self, views: list[View]) -> list[View]:
        """With their principal points shifted."""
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
