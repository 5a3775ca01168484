"""The outside of a link, as far as an object can touch it."""

from dataclasses import dataclass

import numpy as np
import trimesh
from scipy import ndimage

from bimanual_core.arrays import Floats

PROBE_M = 0.008
"""The radius of the smallest object that counts. It bridges screw holes, slots and seams."""


@dataclass(frozen=True)
class Skin:
    """Points that a ball can touch, and the signed distance to the volume that the ball cannot enter."""

    points: Floats
    grid: Floats
    corner: Floats
    cell: float

    def distance(self, points: Floats) -> Floats:
        """Negative inside."""
        cells = (points - self.corner) / self.cell
        within = np.clip(cells, 0, np.array(self.grid.shape) - 1)
        beyond = np.linalg.norm(cells - within, axis=-1) * self.cell
        return np.asarray(ndimage.map_coordinates(self.grid, np.moveaxis(within, -1, 0), order=1) + beyond)


def outer_skin(shape: trimesh.Trimesh, count: int) -> Skin:
    """Roll a ball over the shape. CAD meshes are open and full of inner parts, so winding numbers would not do."""
    cell = max(0.001, float(shape.extents.max()) / 80)
    points = np.array(trimesh.sample.sample_surface(shape, max(count, int(3 * shape.area / cell**2)), seed=0)[0])
    corner = shape.bounds[0] - PROBE_M - 2 * cell
    empty = np.ones(np.ceil((shape.extents + 2 * PROBE_M) / cell).astype(int) + 5, bool)
    empty[tuple(np.round((points - corner) / cell).astype(int).T)] = False
    clearance = ndimage.distance_transform_edt(empty, sampling=cell)
    regions = ndimage.label(clearance >= PROBE_M)[0]
    outside = regions == regions[0, 0, 0]
    # Rounding points to cells thickens the shape by about half a cell.
    grid = np.where(outside, clearance, PROBE_M - ndimage.distance_transform_edt(~outside, sampling=cell)) + cell / 2
    touchable = Skin(points, grid, corner, cell).distance(points) > -cell
    return Skin(points[touchable][:count], grid, corner, cell)
