"""Tracks a scanned object in images as they arrive."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cameras import Camera
from bimanual_core.errors import InputError
from bimanual_core.video import Image
from bimanual_reconstruction.masks.grabcut import grabcut
from bimanual_reconstruction.masks.prompts import carry_prompt
from bimanual_reconstruction.objects.aim import Aim
from bimanual_reconstruction.objects.body import Body, Pose, load_scan
from bimanual_reconstruction.objects.registration import LEAST_OVERLAP, register
from bimanual_reconstruction.objects.sight import Sight
from bimanual_reconstruction.objects.tracker import Sighting, Tracker
from bimanual_reconstruction.roles import Segmenter
from bimanual_reconstruction.views import Box, Map, Pinhole, View, window_around

ENOUGH_PX = 36


def working_scale(box: Box) -> float:
    """For the images of an object in this box: halved while that leaves it ENOUGH_PX across. JPEG decodes so too."""
    across = min(box[2] - box[0], box[3] - box[1])
    return 0.5 ** int(np.clip(np.log2(across / ENOUGH_PX), 0, 3))


class _KeptAim(Aim):
    """Few views can hardly tell a shift of their aim from one of the object, so learning on would only cost time."""

    def __init__(self, learnt: Aim) -> None:
        self._learnt = learnt

    def corrected(self, views: list[View]) -> list[View]:
        return self._learnt.corrected(views)

    def learn(self, sight: Sight, likeness: Map, rate: float) -> None:
        pass


class LiveTracker:
    """Images are RGB, in the order and at the size of the cameras, with None for one that did not arrive."""

    def __init__(self, cameras: Sequence[Camera], scan: Path | str, segmenter: Segmenter = grabcut) -> None:
        self._scan, self._segment = Path(scan), segmenter
        self._body, self._lenses = Body(load_scan(self._scan)), [Pinhole(camera) for camera in cameras]
        self._tracker: Tracker | None = None

    def start(self, images: Sequence[Image | None], box: Box, camera: int = 0) -> Sighting:
        """Finds the object from a box around it in one camera. It takes seconds; InputError says that it failed."""
        views = self._views(images)
        prompted = next((view for view in views if view.index == camera), None)
        if prompted is None or len(views) < 2:
            raise InputError(self._scan, "the box's camera and one more must have an image", "Check the cameras")
        views = carry_prompt(views, prompted, self._lenses[camera].box(box), self._segment, str(self._scan))
        return self._begin(views, *register(self._body, views))

    def start_at(self, images: Sequence[Image | None], world_from_object: Floats) -> Sighting:
        """Finds the object within about 2 cm of a pose. Of poses that look the same, the nearest is taken."""
        near = Pose(np.array(world_from_object, float), np.clip(0.0, *self._body.limits.T))
        views, vertices = [], self._body.vertices(near)
        around = np.vstack([vertices + shift for shift in 0.02 * np.vstack([np.eye(3), -np.eye(3)])])
        for view in self._views(images):
            if window := window_around(view.camera.project(around), 0, view.camera.size):
                box = window[1].start, window[0].start, window[1].stop, window[0].stop
                views.append(replace(view, mask=self._segment(view.image, box)[0]))
        return self._begin(views, *register(self._body, views, near=near))

    def update(self, images: Sequence[Image | None]) -> Sighting:
        if self._tracker is None:
            raise RuntimeError("call start or start_at first")
        return self._tracker.update(self._views(images))

    def _begin(self, views: list[View], poses: list[Pose], fit: float) -> Sighting:
        if fit < LEAST_OVERLAP:
            cause = f"this shape is not what the cameras see there: at best their outlines overlap by {fit:.0%}"
            raise InputError(
                self._scan, cause, "Check that the object is in view, and that the mesh is its own, in metres"
            )
        self._tracker = Tracker(self._body, poses[0], views)
        self._tracker.aim = _KeptAim(self._tracker.aim)
        return self._tracker.update([replace(view, mask=None) for view in views])

    def _views(self, images: Sequence[Image | None]) -> list[View]:
        pairs = enumerate(zip(self._lenses, images, strict=True))
        return [View(v, lens.camera, lens.straighten(image)) for v, (lens, image) in pairs if image is not None]
