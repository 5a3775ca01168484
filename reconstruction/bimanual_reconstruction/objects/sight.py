"""What one camera would see of an object in a given pose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bimanual_core.arrays import Floats, Ints
from bimanual_reconstruction.objects.body import Body, Pose
from bimanual_reconstruction.raster import draw_capsules, draw_mesh
from bimanual_reconstruction.views import Map, Mask, View, Window, back_project, window_around

NO_HANDS: Floats = np.zeros((0, 7))


@dataclass(frozen=True, eq=False)
class Crop:
    """The piece of a view that holds the object, with room for it to be somewhere else."""

    view: View
    window: Window
    hands: Map
    """The depth of the hands, or infinity."""


@dataclass(frozen=True, eq=False)
class Sight:
    crop: Crop
    body: Body
    placements: Floats
    depth: Map
    faces: NDArray[np.int32]
    far: Map

    @cached_property
    def silhouette(self) -> Mask:
        return self.faces >= 0

    @cached_property
    def visible(self) -> Mask:
        return self.depth < self.crop.hands

    def surface(self, pixels: Ints) -> tuple[Floats, Ints]:
        """The world points and the parts under pixels of the silhouette."""
        at = pixels[..., 1], pixels[..., 0]
        return back_project(self.crop.view.camera, pixels, self.depth[at]), self.body.face_parts[self.faces[at]]


def crops_around(views: list[View], points: Floats, margin: float, capsules: Floats = NO_HANDS) -> list[Crop]:
    crops = []
    for view in views:
        if window := window_around(view.camera.project(points), margin, view.camera.size):
            piece = view.crop(window)
            crops.append(Crop(piece, window, draw_capsules(piece.camera, capsules)))
    return crops


def sights_of(body: Body, pose: Pose, crops: list[Crop]) -> list[Sight]:
    placements, vertices = body.placements(pose), body.vertices(pose)
    return [Sight(crop, body, placements, *draw_mesh(crop.view.camera, vertices, body.faces)) for crop in crops]
