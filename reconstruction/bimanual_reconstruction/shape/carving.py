"""Builds an object's mesh by carving away what outlines and depth show to be empty, in any number of poses."""

import cv2
import igl
import numpy as np
import trimesh
from scipy import ndimage

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cameras import Camera
from bimanual_core.compiled import kernel
from bimanual_core.spatial import vector
from bimanual_reconstruction.objects.body import lighter
from bimanual_reconstruction.objects.planes import place
from bimanual_reconstruction.raster import bilinear, within
from bimanual_reconstruction.roles import Depth
from bimanual_reconstruction.shape.fusion import add_depths, screen
from bimanual_reconstruction.views import Map, Mask

CELLS, FINEST_M = 400_000, 0.001
BAND_M = 0.006
FACES = 6000
HIDDEN = 0.1
"""Without this, one wrong depth would drill a tunnel that nothing contradicts."""
WITNESSES = 3
"""Outlines that must agree on a cut, where one alone is not trusted."""


class Block:
    """A grid in the object's frame. Distances are positive outside the object."""

    def __init__(self, low: Floats, high: Floats, floor: float, cells: int) -> None:
        """Nothing is kept below z = `floor`."""
        self.spacing = max(FINEST_M, float(np.prod(high - low) / cells) ** (1 / 3))
        self._shape = tuple(np.ceil((high - low) / self.spacing).astype(int) + 5)
        self.points = np.array(low + self.spacing * (np.indices(self._shape).reshape(3, -1).T - 2), order="C")
        self._band = max(BAND_M, 2.5 * self.spacing)
        self._sure = np.maximum(floor - self.points[:, 2], -self._band)
        self._cuts = np.full((len(self.points), WITNESSES), -self._band)
        self._depths = np.zeros((len(self.points), 2))

    def cut(self, camera: Camera, world_from_object: Floats, vacant: Mask, *, trusted: bool) -> None:
        """Removes what lies behind the pixels that are `vacant`."""
        empty, full = (
            cv2.distanceTransform(each.astype(np.uint8), cv2.DIST_L2, 5).clip(max=1e4) for each in (vacant, ~vacant)
        )
        spread = np.asarray(np.where(vacant, empty - 0.5, 0.5 - full) / camera.matrix[0, 0], np.float32)
        _cut(self.points, screen(camera, world_from_object), spread, self._sure[:, None] if trusted else self._cuts)

    def fuse(self, depths: list[Depth], world_from_object: Floats) -> None:
        add_depths(self._depths, self.points, world_from_object, depths, self._band, HIDDEN)

    def distances(self) -> Floats:
        """(N,) at `points`."""
        # Smoothing the sums fills the holes between stereo's matches.
        total, count = (ndimage.gaussian_filter(each.reshape(self._shape), 1.0).ravel() for each in self._depths.T)
        measured = (total - 0.15 * self._band) / (count + 0.15)
        return np.asarray(np.maximum(np.maximum(self._sure, self._cuts[:, -1]), measured).clip(-self._band, self._band))

    def mesh(self) -> tuple[Floats, Ints] | None:
        """The largest closed piece, or None where nothing is left."""
        field = ndimage.gaussian_filter(self.distances().reshape(self._shape), 0.8)
        inner = np.zeros(self._shape, bool)
        inner[1:-1, 1:-1, 1:-1] = True
        labels, count = ndimage.label((field < 0) & inner)
        if not count:
            return None
        solid = ndimage.binary_fill_holes(labels == 1 + np.bincount(labels.ravel())[1:].argmax())
        field = np.where(solid, -1, 1) * np.maximum(np.abs(field), 1e-2 * self.spacing)
        vertices, faces, _ = igl.marching_cubes(field.ravel(), self.points, *self._shape[::-1])
        mesh = trimesh.Trimesh(*lighter(vertices, faces, FACES), process=False)
        return np.asarray(mesh.vertices), np.array(mesh.faces if mesh.volume > 0 else mesh.faces[:, ::-1])


@kernel
def _cut(points: Floats, projection: Floats, spread: Map, deepest: Floats) -> None:
    """Keeps each point's largest distances outside an outline, in falling order."""
    for i in range(len(points)):
        x, y, z = place(projection, vector(points[i], 0))
        if z > 0 and within(spread, x / z, y / z):
            distance = bilinear(spread, x / z, y / z) * z
            for k in range(deepest.shape[1]):
                deepest[i, k], distance = max(deepest[i, k], distance), min(deepest[i, k], distance)
