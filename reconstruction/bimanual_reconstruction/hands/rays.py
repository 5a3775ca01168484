"""Camera rays through image keypoints, and the paper's robust triangulation."""

from collections.abc import Sequence

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cameras import Camera, triangulate

INLIER_PX, MIN_VIEWS = 50.0, 3
"""The paper's. A rig of two or three cameras needs only two views."""


def needed_views(cameras: Sequence[Camera]) -> int:
    return MIN_VIEWS if len(cameras) > MIN_VIEWS else 2


def directions(camera: Camera, pixels: Floats) -> Floats:
    """Unit world vectors (..., 3) through pixels (..., 2)."""
    flat = camera.normalize(pixels)
    rays = np.concatenate([flat, np.ones_like(flat[..., :1])], axis=-1) @ camera.camera_from_world[:3, :3]
    return np.asarray(rays / np.linalg.norm(rays, axis=-1, keepdims=True))


def misses(eyes: Floats, rays: Floats, keypoints: Floats) -> Floats:
    """(V, 21) metres by which rays (V, 21, 3) pass keypoints (21, 3)."""
    offsets = keypoints - eyes[:, None]
    return np.asarray(np.linalg.norm(offsets - rays * np.vecdot(offsets, rays)[..., None], axis=-1))


def triangulate_robustly(cameras: Sequence[Camera], pixels: Floats, inlier_px: float = INLIER_PX) -> Floats:
    """Points (N, 3) from pixels (V, N, 2), NaN where too few views agree.

    Every pair of views proposes a point. The one with the most inliers is triangulated again from them all.
    """
    most, inliers = np.zeros(pixels.shape[1]), np.zeros(pixels.shape[:2], bool)
    for first, second in np.transpose(np.triu_indices(len(cameras), 1)):
        proposal = triangulate([cameras[first], cameras[second]], pixels[[first, second]])
        errors = np.linalg.norm([camera.project(proposal) for camera in cameras] - pixels, axis=-1)
        agree = errors < inlier_px
        # The residuals, which sum to under one, only break ties.
        score = np.where(agree, 1 - errors / inlier_px / len(cameras), 0).sum(0)
        better = score > most
        most[better], inliers[:, better] = score[better], agree[:, better]
    return triangulate(cameras, pixels, inliers & (inliers.sum(0) >= needed_views(cameras)))
