"""Measures depth around the tracked objects and hands, and runs the refinements that need it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cameras import Camera
from bimanual_core.recording import Recording
from bimanual_reconstruction.objects.body import Body
from bimanual_reconstruction.objects.icp import refine_by_icp
from bimanual_reconstruction.objects.sight import crops_around
from bimanual_reconstruction.objects.track import Track
from bimanual_reconstruction.raster import draw_capsules, draw_mesh, hand_capsules
from bimanual_reconstruction.refinement import refine_hand, refine_object
from bimanual_reconstruction.roles import Depth, DepthSource, Report
from bimanual_reconstruction.shape.scale import fused_cloud
from bimanual_reconstruction.stages import cached
from bimanual_reconstruction.views import grown, read_views

DEPTH_FPS = 10.0
REACH_M = 0.2
"""A hand this near an object is in the interaction region."""


class Measurer:
    """Each row's depth goes to the cache, so that memory stays flat and an interrupted run resumes."""

    def __init__(
        self,
        recording: Recording,
        hands: Mapping[str, Floats],
        objects: Sequence[tuple[Body, Track]],
        source: DepthSource,
        key: str,
        report: Report,
    ) -> None:
        self._recording, self._hands, self._objects, self._source = recording, hands, objects, source
        self._key, self._report = key, report
        self.rows = range(0, len(recording.times), max(1, round(recording.fps / DEPTH_FPS)))
        self.depth_at = lru_cache(1)(self._load)

    def refine(self) -> tuple[dict[str, Floats], list[tuple[Track, float]]]:
        """The hands, and each object's track and scale."""
        objects = []
        for body, track in self._objects:
            rows = [row for row in self.rows if track.seen[row]]
            closer = refine_by_icp(body, track, rows, lambda row, each=(body, track): self._cloud(row, *each))  # type: ignore[misc]
            objects.append(refine_object(body, closer, rows, self.depth_at))
        return {
            side: refine_hand(keypoints, self.rows, self.depth_at) for side, keypoints in self._hands.items()
        }, objects

    def _capsules(self, row: int) -> Floats:
        return hand_capsules(np.array([keypoints[row] for keypoints in self._hands.values()]).reshape(-1, 21, 3))

    def _cloud(self, row: int, body: Body, track: Track) -> Floats:
        masked, vertices = [], body.vertices(track[row])
        for depth in self.depth_at(row):
            visible = draw_mesh(depth.camera, vertices, body.faces)[0] < draw_capsules(
                depth.camera, self._capsules(row)
            )
            masked.append(replace(depth, metres=np.where(grown(visible, -1), depth.metres, np.nan)))
        points = fused_cloud(masked)
        return points[:: 1 + len(points) // 2000]

    def _load(self, row: int) -> list[Depth]:
        self._report("refining against depth", None)
        saved = cached("depth", f"{self._key}-{row}", lambda: dict(self._measure(row)))
        depths = []
        for k in range(len(saved) // 3):
            metres, matrix, pose = (saved[f"{name}{k}"] for name in ("metres", "matrix", "pose"))
            depths.append(Depth(Camera(str(k), metres.shape[::-1], matrix, camera_from_world=pose), metres))
        return depths

    def _measure(self, row: int) -> Iterator[tuple[str, np.ndarray]]:
        meshes = [(body.vertices(track[row]), body.faces) for body, track in self._objects]
        region = np.vstack([vertices for vertices, _ in meshes])
        near = [
            points[row]
            for points in self._hands.values()
            if np.linalg.norm(region[::10] - points[row, 9], axis=1).min() < REACH_M
        ]
        (views,) = read_views(self._recording, [row])
        crops = crops_around(views, np.vstack([region, *near]), 16, self._capsules(row))
        guesses = [
            np.min([crop.hands, *(draw_mesh(crop.view.camera, *mesh)[0] for mesh in meshes)], 0) for crop in crops
        ]
        for k, depth in enumerate(self._source(row, [crop.view for crop in crops], guesses)):
            yield from (
                (f"metres{k}", depth.metres),
                (f"matrix{k}", depth.camera.matrix),
                (f"pose{k}", depth.camera.camera_from_world),
            )
