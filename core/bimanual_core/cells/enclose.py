"""A few capsules that contain a surface and stand out of it little. A capsule is two ends and a radius, in a row."""

import numpy as np
import trimesh
from scipy.optimize import minimize
from scipy.spatial import ConvexHull

from bimanual_core.arrays import Floats
from bimanual_core.hands.capsules import capsule_distance, from_axes

_DIRECTIONS = np.array(trimesh.creation.icosphere(2).vertices)
_STARTS, _HOPS = 8, 8
_SEARCH, _FINISH = (10, 300), (2e3, 5e4)
_VOLUME_WEIGHT = 0.02
_ROUNDING_M = 1e-5


def enclose(shape: trimesh.Trimesh, count: int) -> Floats:
    """(count, 7). Every triangle of the shape lies in their union."""
    size, center = float(shape.extents.max()), shape.bounds.mean(0)
    vertices, faces = trimesh.remesh.subdivide_to_size((shape.vertices - center) / size, shape.faces, 1 / 30, 20)[:2]
    hull = vertices[ConvexHull(vertices, qhull_options="QJ").vertices]
    support = (hull @ _DIRECTIONS.T).max(0)
    coarse = np.vstack([_thinned(hull, 1 / 30), _thinned(vertices, 1 / 12)])
    random = np.random.default_rng(0)
    fits = [_refine(_start(coarse, count, random), coarse, support, _SEARCH) for _ in range(_STARTS)]
    capsules, cost = min(fits, key=lambda fit: fit[1])
    for hop in range(_HOPS * count if count > 1 else 0):  # move one capsule elsewhere, and keep it if that helps
        start = capsules.copy()
        start[:, 6] *= 0.8
        start[hop % count] = np.r_[_nearby_pair(coarse, random), 0.05]
        capsules, cost = min((capsules, cost), _refine(start, coarse, support, _SEARCH), key=lambda fit: fit[1])
    capsules = _refine(capsules, np.vstack([_thinned(hull, 1 / 100), _thinned(vertices, 1 / 30)]), support, _FINISH)[0]
    capsules[:, :6] = np.round(capsules[:, :6] * size + np.tile(center, 2), 5)
    capsules[:, 6] *= size
    # A capsule is convex, so it holds a triangle whose corners it holds.
    outside = capsule_distance(vertices * size + center, capsules)[faces].max(1)
    owner = outside.argmin(1)
    for k in np.unique(owner):
        capsules[k, 6] = np.round(capsules[k, 6] + outside[owner == k, k].max() + _ROUNDING_M, 5)
    return np.asarray(capsules[np.unique(owner)])


def _thinned(points: Floats, cell: float) -> Floats:
    return np.asarray(points[np.unique(np.round(points / cell).astype(int), axis=0, return_index=True)[1]])


def _nearby_pair(points: Floats, random: np.random.Generator) -> Floats:
    first = random.choice(points)
    return np.concatenate([first, (first + random.choice(points)) / 2])


def _start(points: Floats, count: int, random: np.random.Generator) -> Floats:
    """Capsules along clusters. A random stretch makes the clusters slabs, rods or blobs by turns."""
    stretched = points * random.uniform(0.1, 1, 3)
    centers = stretched[random.choice(len(points), count)]
    for _ in range(8):
        owner = np.linalg.norm(stretched[:, None] - centers, axis=2).argmin(1)
        centers = np.array([stretched[owner == k].mean(0) if k in owner else centers[k] for k in range(count)])
    capsules = []
    for k in range(count):
        cluster = points[owner == k] if k in owner else points
        middle = cluster.mean(0)
        _, spread, axes = np.linalg.svd(cluster - middle, full_matrices=False)
        spread /= np.sqrt(len(cluster))
        capsules.append(np.r_[middle - spread[0] * axes[0], middle + spread[0] * axes[0], spread[-1] + 0.02])
    return np.array(capsules)


def _refine(capsules: Floats, points: Floats, support: Floats, strictness: tuple[float, ...]) -> tuple[Floats, float]:
    """Weighs three costs: clearance lost to a plane in any direction, volume, and points left outside."""
    rows, count = np.arange(len(points)), len(capsules)

    def cost(x: Floats, weight: float) -> tuple[float, Floats]:
        capsules = x.reshape(-1, 7)
        radius = capsules[:, 6]
        arms, along = from_axes(points, capsules)
        lengths = np.sqrt(np.vecdot(arms, arms)) + 1e-12
        nearest = (lengths - radius).argmin(1)
        length, t = lengths[rows, nearest], along[rows, nearest, None]
        outside, normal = np.maximum(length - radius[nearest], 0), arms[rows, nearest] / length[:, None]
        pull = np.hstack([(1 - t) * normal, t * normal, np.ones_like(t)]) * outside[:, None]
        gradient = -2 * weight / len(points) * np.eye(count)[nearest].T @ pull

        beyond = np.maximum(capsules[:, :6].reshape(-1, 2, 3) @ _DIRECTIONS.T + radius[:, None, None] - support, 0)
        bulge = np.sum(beyond**6, axis=(0, 1)) ** (1 / 6) + 1e-9  # a smooth maximum over the ends
        worst = np.sqrt(np.mean(bulge**4))
        push = bulge**3 * (beyond / bulge) ** 5 * 2 / (worst * len(support))
        gradient += np.c_[(push @ _DIRECTIONS).reshape(-1, 6), push.sum((1, 2))]

        span = capsules[:, 3:6] - capsules[:, :3]
        height = np.sqrt(np.vecdot(span, span) + 1e-6)
        stretch = (radius**2 / height)[:, None] * span
        gradient += _VOLUME_WEIGHT * np.c_[-stretch, stretch, 2 * radius * height + 4 * radius**2]
        volume = np.sum(radius**2 * (height + 4 / 3 * radius))
        total = weight * np.mean(outside**2) + worst + _VOLUME_WEIGHT * volume
        return float(np.log(total)), gradient.ravel() / total

    bounds = ([(-1.0, 1.0)] * 6 + [(0.01, 1.0)]) * count
    for weight in strictness:
        options = {"maxfun": 200, "ftol": 1e-6}
        result = minimize(cost, capsules.ravel(), (weight,), "L-BFGS-B", True, bounds=bounds, options=options)
        capsules = result.x.reshape(-1, 7)
    return capsules, float(result.fun)
