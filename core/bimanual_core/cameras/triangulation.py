"""Finds points from their pixels in several views."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bimanual_core.arrays import Floats
from bimanual_core.cameras.camera import Camera


def triangulate(cameras: Sequence[Camera], pixels: ArrayLike, weights: ArrayLike = 1.0) -> Floats:
    """World points (..., 3) from pixels (V, ..., 2), by the direct linear transform.

    `weights` (V, ...) multiply each view's squared error. A view with no weight or a NaN pixel is left out,
    and a point is NaN where under two views remain, or their rays are parallel.
    """
    pixels = np.asarray(pixels, float)
    shape = pixels.shape[1:-1]
    normal, views = np.zeros((*shape, 3, 4)), np.zeros(shape, int)
    for camera, seen, weight in zip(cameras, pixels, np.broadcast_to(weights, pixels.shape[:-1]), strict=True):
        rays = camera.normalize(seen)
        used = np.isfinite(rays).all(-1) & (weight > 0)
        pose = camera.camera_from_world
        rows = np.where(used[..., None], rays, 0)[..., None] * pose[2] - pose[:2]
        normal += np.where(used, weight, 0)[..., None, None] * (rows[..., :3].mT @ rows)
        views += used
    square = normal[..., :3]
    found = (views >= 2) & (np.linalg.det(square) > 1e-12 * np.linalg.trace(square) ** 3)
    points = np.linalg.solve(np.where(found[..., None, None], square, np.eye(3)), -normal[..., 3:])[..., 0]
    return np.where(found[..., None], points, np.nan)
