"""DONIC's way of joining views: each proposes a pose of its own, and those that agree decide."""

from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cameras import Camera, triangulate
from bimanual_reconstruction.views import Mask, pixel_size, pixels_of

MOST_VIEWS, LEAST_VIEWS = 10, 4
AGREE_RAD, AGREE_M = np.radians(30), 0.05


def mask_centre(cameras: Sequence[Camera], masks: Sequence[Mask]) -> Floats:
    """The point under the centres of the masks' least rectangles, without views that disagree. NaN if there is none."""
    centres = np.full((len(cameras), 2), np.nan)
    for v, mask in enumerate(masks):
        if mask.any():
            centres[v] = cv2.minAreaRect(pixels_of(mask).astype(np.float32))[0]
    if len(pairs := list(combinations(np.flatnonzero(np.isfinite(centres[:, 0])), 2))) == 0:
        return np.full(3, np.nan)
    in_pair = np.array([[v in pair for pair in pairs] for v in range(len(cameras))])
    points = triangulate(cameras, np.repeat(centres[:, None], len(pairs), 1), in_pair)
    misses = [
        np.linalg.norm(camera.project(points) - centre, axis=1) * [pixel_size(camera, point) for point in points]
        for camera, centre in zip(cameras, centres, strict=True)
    ]
    agree = np.array(misses) < AGREE_M / 2
    return triangulate(cameras, centres, agree[:, agree.sum(0).argmax()])


def consensus(poses: Floats, areas: Floats, least: int = LEAST_VIEWS) -> tuple[Floats, int] | None:
    """One pose from each view's (V, 4, 4), and the view that gave its orientation. None without enough that agree."""
    order = [v for v in np.argsort(-areas, kind="stable") if areas[v] > 0 and np.isfinite(poses[v]).all()][:MOST_VIEWS]
    turns, places = poses[:, :3, :3], poses[:, :3, 3]
    near = np.linalg.norm(places[:, None] - places, axis=2) < AGREE_M
    agree = near & ((np.einsum("aij,bij->ab", turns, turns) - 1) / 2 > np.cos(AGREE_RAD))
    for size in range(len(order), least - 1, -1):
        if groups := [list(group) for group in combinations(order, size) if agree[np.ix_(group, group)].all()]:
            group = max(groups, key=lambda group: areas[group].sum())
            pose = poses[group[0]].copy()
            pose[:3, 3] = np.average(places[group], axis=0, weights=areas[group])
            return pose, int(group[0])
    return None
