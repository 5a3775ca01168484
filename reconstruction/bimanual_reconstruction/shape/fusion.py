"""Joins depth maps into a signed distance, or into a cloud of points."""

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cameras import Camera
from bimanual_core.compiled import kernel
from bimanual_core.spatial import vector
from bimanual_reconstruction.objects.planes import place
from bimanual_reconstruction.raster import within
from bimanual_reconstruction.roles import Depth
from bimanual_reconstruction.views import Map, back_project, pixels_of


def screen(camera: Camera, world_from_points: Floats) -> Floats:
    """(3, 4) from points to pixels times depth."""
    return camera.matrix @ (camera.camera_from_world @ world_from_points)[:3]


def add_depths(
    totals: Floats, points: Floats, world_from_points: Floats, depths: list[Depth], band: float, hidden: float = 0.0
) -> None:
    """Adds, to (N, 2), each point's distance before each surface (at most `band`) and the number of surfaces.

    A surface that hides a point by more than `band` counts as only `hidden` of a vote that it is inside.
    """
    for depth in depths:
        _add(points, screen(depth.camera, world_from_points), depth.metres, band, hidden, totals)


def cloud(depth: Depth, most: int | None = None) -> Floats:
    pixels = pixels_of(np.isfinite(depth.metres), most)
    return back_project(depth.camera, pixels, depth.metres[pixels[:, 1], pixels[:, 0]])


@kernel
def _add(points: Floats, projection: Floats, metres: Map, band: float, hidden: float, totals: Floats) -> None:
    for i in range(len(points)):
        x, y, z = place(projection, vector(points[i], 0))
        if z > 0 and within(metres, x / z, y / z):
            before = metres[int(y / z + 0.5), int(x / z + 0.5)] - z
            if before > -band:
                totals[i, 0] += min(before, band)
                totals[i, 1] += 1
            elif before < 0:
                totals[i, 0] -= hidden * band
                totals[i, 1] += hidden
