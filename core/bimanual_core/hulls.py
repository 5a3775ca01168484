"""Convex hulls of point sets: distances, simplification and the faces that they can rest on."""

import igl
import numpy as np
from scipy.spatial import ConvexHull

from bimanual_core.arrays import Bools, Floats, Ints

MIN_THICKNESS = 0.0005
"""MuJoCo refuses a mesh without volume."""
_FINE, _COARSE, _FEW_VERTICES = 0.0005, 0.001, 56
_FLATNESS = 0.0002
_RESTING_FACES, _RESTING_SHARE = 8, 0.004


class Hull:
    """The hull of some points, padded to MIN_THICKNESS where they are flat or in a line."""

    def __init__(self, points: Floats) -> None:
        points = _thickened(points)
        hull = ConvexHull(points, qhull_options="Qt Q12")  # Q12 accepts the wide merges of nearly coplanar scans.
        self.vertices: Floats = points[np.sort(hull.vertices)]
        self.faces: Ints = np.searchsorted(np.sort(hull.vertices), hull.simplices).astype(np.int64)
        self.planes: Floats = hull.equations
        """(F, 4) outward normal and offset of each face, negative inside."""

    def height(self, points: Floats) -> Floats:
        """How far each point is above the planes. Outside, this is a lower bound of the distance."""
        heights = np.empty(len(points))
        step = 1 + 200_000 // len(self.planes)
        for start in range(0, len(points), step):
            block = self.planes[:, :3] @ points[start : start + step].T + self.planes[:, 3:]
            heights[start : start + step] = block.max(axis=0)
        return heights

    def distance(self, points: Floats) -> tuple[Floats, Ints]:
        """The distance to the hull's surface, and the nearest face."""
        squared, face, _ = igl.point_mesh_squared_distance(points, self.vertices, self.faces)
        return np.sqrt(squared), face

    def reaches(self, points: Floats, reach: float) -> Bools:
        """Whether each point is inside, or at most `reach` outside."""
        low, high = self.vertices.min(axis=0) - reach, self.vertices.max(axis=0) + reach
        reached: Bools = ((points >= low) & (points <= high)).all(axis=1)
        near = np.flatnonzero(reached)
        height = self.height(points[near])
        reached[near] = height <= reach
        unsure = near[(height > 1e-7) & (height <= reach)]
        if len(unsure):
            reached[unsure] = self.distance(points[unsure])[0] <= reach
        return reached

    def simplified(self, keep: Floats) -> "Hull":
        """A hull of few of the vertices, and of all `keep`. It is within 0.5 mm, or 1 mm if it needs many."""
        rest = self.vertices
        along = rest @ principal_axes(rest).T
        chosen = np.vstack([keep, rest[np.union1d(along.argmin(axis=0), along.argmax(axis=0))]])
        while True:
            hull = Hull(chosen)
            rest = rest[hull.height(rest) > 1e-7]
            if not len(rest):
                return hull
            distance, face = hull.distance(rest)
            order = np.argsort(-distance, kind="stable")
            order = order[distance[order] > (_FINE if len(hull.vertices) < _FEW_VERTICES else _COARSE)]
            if not len(order):
                return hull
            farthest = order[np.sort(np.unique(face[order], return_index=True)[1])]  # One for each face.
            chosen = np.vstack([chosen, rest[farthest[: 2 + len(chosen) // 3]]])
            rest = rest[distance > _FINE]

    def resting_outlines(self) -> Floats:
        """The vertices that outline the widest flat faces, to 0.5 mm. By area, a bottle's sides would beat its base."""
        triangles = self.vertices[self.faces]
        areas = triangle_areas(triangles)
        by_area = np.argsort(-areas, kind="stable")
        bins = np.round(self.planes[by_area, :3] * 50) @ [1, 101, 101**2]  # Faces that look the same way.
        _, largest, group = np.unique(bins, return_index=True, return_inverse=True)
        candidates = by_area[largest[np.argsort(-np.bincount(group, areas[by_area]), kind="stable")[:150]]]
        found = []
        free = np.ones(len(areas), dtype=bool)
        for face in candidates:
            if not free[face]:
                continue
            level = self.vertices @ self.planes[face, :3] + self.planes[face, 3] > -_FLATNESS
            flat = level[self.faces].all(axis=1) & (self.planes[:, :3] @ self.planes[face, :3] > np.cos(0.035))
            free &= ~flat
            if areas[flat].sum() > _RESTING_SHARE * areas.sum():
                points = self.vertices[level]
                width = areas[flat].sum() / np.linalg.norm(points - points.mean(axis=0), axis=1).max()
                found.append((width, face, points))
        found.sort(key=lambda entry: -entry[0])
        outlines = [_outline(p, triangles[face], self.planes[face, :3]) for _, face, p in found[:_RESTING_FACES]]
        return np.unique(np.vstack([np.empty((0, 3)), *outlines]), axis=0)


def triangle_areas(triangles: Floats) -> Floats:
    sides = triangles[:, 1:] - triangles[:, :1]
    areas: Floats = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2
    return areas


def _outline(points: Floats, corners: Floats, normal: Floats) -> Floats:
    """Grows the triangle `corners` into a polygon that passes within 0.5 mm of all the coplanar points."""
    if np.cross(corners[1] - corners[0], corners[2] - corners[0]) @ normal < 0:
        corners = corners[::-1]
    polygon, edges = list(corners), [(corners[i - 1], corners[i], points) for i in range(3)]
    while edges:
        start, end, points = edges.pop()
        outward = np.cross(end - start, normal)
        beyond = (points - start) @ outward
        if beyond.max(initial=0) > _FINE * np.linalg.norm(outward) + 1e-12:
            polygon.append(points[beyond.argmax()])
            rest = points[(beyond > 0) & (beyond < beyond.max())]
            edges += [(start, polygon[-1], rest), (polygon[-1], end, rest)]
    return np.array(polygon)


def principal_axes(points: Floats) -> Floats:
    centred = points - points.mean(axis=0)
    return np.linalg.eigh(centred.T @ centred)[1].T


def _thickened(points: Floats) -> Floats:
    axes = principal_axes(points)
    for axis, lack in zip(axes, MIN_THICKNESS - np.ptp(points @ axes.T, axis=0), strict=True):
        if lack > MIN_THICKNESS / 2:
            points = np.vstack([points - axis * lack / 2, points + axis * lack / 2])
    return points
