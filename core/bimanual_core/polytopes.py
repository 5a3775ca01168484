"""Kernels on convex regions, given as (P, 4) planes whose values are negative inside."""

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.compiled import allocating_kernel

_ROUNDS = 12


@allocating_kernel
def grow_region(seed: Floats, targets: Floats, air: Floats, normals: Floats, margin: float) -> tuple[Floats, int]:
    """A region near `seed` that holds many targets and no air point, and the number that it holds.

    As in IRIS (Deits and Tedrake, 2014), an ellipsoid and the planes around it are improved in turn. Here the
    ellipsoid is the spread of the targets held, so the region stretches towards what is still wanted.
    `normals` point away from the solid at each air point, and planes pass `margin` short of those points.
    """
    center, spread = seed.copy(), np.eye(3)
    best, most, stalled = np.empty((0, 4)), -1, 0
    for _ in range(_ROUNDS):
        planes = _fence(center, spread, air, normals, margin)
        held = _inside(targets, planes)
        stalled = 0 if len(held) > 1.02 * most else stalled + 1
        if len(held) > most:
            best, most = planes, len(held)
        if stalled == 2 or len(held) == 0 or len(held) == len(targets):
            break
        center = held.sum(axis=0) / len(held)
        spread[:] = (held - center).T @ (held - center) / len(held) + np.eye(3) * (4 * margin) ** 2
    return best, most


@allocating_kernel
def _fence(center: Floats, spread: Floats, air: Floats, normals: Floats, margin: float) -> Floats:
    """Planes that cut off every air point, nearest first as the ellipsoid measures distance."""
    metric = np.linalg.inv(spread).astype(np.float64)
    count = len(air)
    left, distance = np.arange(count), np.empty(count)
    nearest = 0
    for i in range(count):
        distance[i] = _quadratic(metric, air[i, 0] - center[0], air[i, 1] - center[1], air[i, 2] - center[2])
        if distance[i] < distance[nearest]:
            nearest = i
    planes, made = np.empty((count, 4)), 0
    while count:
        x, y, z = air[nearest, 0] - center[0], air[nearest, 1] - center[1], air[nearest, 2] - center[2]
        a, b, c = normals[nearest, 0], normals[nearest, 1], normals[nearest, 2]
        # The solid's own normal is exact where the ellipsoid's is tilted by the spacing of the samples.
        if a * x + b * y + c * z < 0.8 * np.sqrt(distance[nearest] * _quadratic(spread, a, b, c)):
            a = metric[0, 0] * x + metric[0, 1] * y + metric[0, 2] * z
            b = metric[1, 0] * x + metric[1, 1] * y + metric[1, 2] * z
            c = metric[2, 0] * x + metric[2, 1] * y + metric[2, 2] * z
            length = np.sqrt(a * a + b * b + c * c)
            a, b, c = a / length, b / length, c / length
        d = margin - (a * air[nearest, 0] + b * air[nearest, 1] + c * air[nearest, 2])
        planes[made, 0], planes[made, 1], planes[made, 2], planes[made, 3] = a, b, c, d
        made += 1
        kept, least = 0, np.inf
        for k in range(count):
            i = left[k]
            if a * air[i, 0] + b * air[i, 1] + c * air[i, 2] + d < 0:
                left[kept] = i
                kept += 1
                if distance[i] < least:
                    nearest, least = i, distance[i]
        count = kept
    return planes[:made].copy()


@allocating_kernel
def _quadratic(m: Floats, x: float, y: float, z: float) -> float:
    return float(
        x * (m[0, 0] * x + 2 * (m[0, 1] * y + m[0, 2] * z)) + y * (m[1, 1] * y + 2 * m[1, 2] * z) + m[2, 2] * z * z
    )


@allocating_kernel
def _value(planes: Floats, p: int, points: Floats, i: int) -> float:
    return float(planes[p, 0] * points[i, 0] + planes[p, 1] * points[i, 1] + planes[p, 2] * points[i, 2] + planes[p, 3])


@allocating_kernel
def _inside(points: Floats, planes: Floats) -> Floats:
    held, count = np.empty_like(points), 0
    for i in range(len(points)):
        for p in range(len(planes)):
            if _value(planes, p, points, i) > 0:
                break
        else:
            for axis in range(3):
                held[count, axis] = points[i, axis]
            count += 1
    return held[:count]


@allocating_kernel
def clip_triangles(triangles: Floats, planes: Floats) -> Floats:
    """The corners of what the region keeps of (F, 3, 3) triangles."""
    room = 3 + 2 * len(planes)
    polygon, clipped = np.empty((room, 3)), np.empty((room, 3))
    corners = []
    for t in range(len(triangles)):
        size = 3
        for i in range(3):
            for axis in range(3):
                polygon[i, axis] = triangles[t, i, axis]
        for p in range(len(planes)):
            kept, last = 0, size - 1
            before = _value(planes, p, polygon, last)
            for i in range(size):
                now = _value(planes, p, polygon, i)
                if (before > 0) != (now > 0) and kept < room:
                    share = before / (before - now)
                    for axis in range(3):
                        clipped[kept, axis] = polygon[last, axis] + share * (polygon[i, axis] - polygon[last, axis])
                    kept += 1
                if now <= 0 and kept < room:
                    for axis in range(3):
                        clipped[kept, axis] = polygon[i, axis]
                    kept += 1
                last, before = i, now
            polygon, clipped, size = clipped, polygon, kept
            if size == 0:
                break
        for i in range(size):
            for axis in range(3):
                corners.append(polygon[i, axis])  # noqa: PERF401 (Numba has no generators)
    return np.array(corners).reshape(-1, 3)
