"""Signed distance to objects, sampled on grids that kernels can read."""

from collections.abc import Sequence
from typing import NamedTuple

import igl
import numpy as np
from numpy.typing import NDArray

from bimanual_core.arrays import Floats, Ints
from bimanual_core.compiled import kernel
from bimanual_core.demonstration import Part
from bimanual_core.spatial import Quaternion, Vector, add_scaled, clamp, invert, norm, rotate, scale, subtract, vector

MARGIN_M = 0.03
FINEST_SPACING_M = 0.003
MOST_CELLS = 250_000
EXACT_BAND_M = 0.014
"""Further from the surface than a finger's radius, distances come from a grid of a third the resolution."""


class DistanceFields(NamedTuple):
    """One grid for each object, in its mesh frame. Distances are negative inside."""

    values: NDArray[np.float32]
    start: Ints
    shape: Ints
    corner: Floats
    spacing: Floats


def signed_distance(part: Part, points: Floats) -> Floats:
    """Exact distances of (P, 3) points. The sign is the winding number's, so meshes may have holes."""
    vertices, faces, points = np.array(part.vertices), np.array(part.faces), np.array(points)
    distance = np.sqrt(igl.point_mesh_squared_distance(points, vertices, faces)[0])
    inside = np.abs(igl.fast_winding_number(vertices, faces, points)) > 0.5
    return np.asarray(np.where(inside, -distance, distance))


def distance_fields(parts: Sequence[Part]) -> DistanceFields:
    if not parts:
        return DistanceFields(
            np.zeros(0, np.float32), np.zeros(1, int), np.zeros((0, 3), int), np.zeros((0, 3)), np.zeros(0)
        )
    grids, corners, spacings = zip(*map(_sample, parts), strict=True)
    return DistanceFields(
        values=np.concatenate([grid.ravel() for grid in grids]).astype(np.float32),
        start=np.cumsum([0] + [grid.size for grid in grids]),
        shape=np.array([grid.shape for grid in grids]),
        corner=np.array(corners),
        spacing=np.array(spacings),
    )


def _sample(part: Part) -> tuple[Floats, Floats, float]:
    corner, size = part.vertices.min(0) - MARGIN_M, np.ptp(part.vertices, axis=0) + 2 * MARGIN_M
    spacing = max(FINEST_SPACING_M, float(size.prod() / MOST_CELLS) ** (1 / 3))
    shape = np.ceil(size / (3 * spacing)).astype(int) + 1
    grid = signed_distance(part, corner + 3 * spacing * np.indices(shape).reshape(3, -1).T).reshape(shape)
    for axis, count in enumerate(shape):
        position = np.arange(3 * count - 2) / 3
        hat = np.maximum(0, 1 - np.abs(position[:, None] - np.arange(count)))
        grid = np.moveaxis(np.einsum("ij,j...->i...", hat, np.moveaxis(grid, axis, 0)), 0, axis)
    band = np.abs(grid) < max(EXACT_BAND_M, 2 * spacing)
    grid[band] = signed_distance(part, corner + spacing * np.argwhere(band))
    return grid, corner, spacing


@kernel
def _cell(fields: DistanceFields, part: int, axis: int, coordinate: float) -> tuple[int, float, float]:
    """The cell along one axis, the place within it, and how many metres beyond the grid the point is."""
    position = (coordinate - fields.corner[part, axis]) / fields.spacing[part]
    inside = clamp(position, 0.0, fields.shape[part, axis] - 1.000001) if position == position else 0.0
    return int(inside), inside - int(inside), (position - inside) * fields.spacing[part]


@kernel
def distance_at(fields: DistanceFields, part: int, point: Vector) -> tuple[float, Vector]:
    """Distance and outward unit normal at a point in the mesh frame."""
    i, x, beyond_x = _cell(fields, part, 0, point[0])
    j, y, beyond_y = _cell(fields, part, 1, point[1])
    k, z, beyond_z = _cell(fields, part, 2, point[2])
    row = fields.shape[part, 2]
    layer = row * fields.shape[part, 1]
    at, v = fields.start[part] + i * layer + j * row + k, fields.values
    z00, z01 = v[at + 1] - v[at], v[at + row + 1] - v[at + row]
    z10, z11 = v[at + layer + 1] - v[at + layer], v[at + layer + row + 1] - v[at + layer + row]
    v00, v01 = v[at] + z * z00, v[at + row] + z * z01
    v10, v11 = v[at + layer] + z * z10, v[at + layer + row] + z * z11
    v0, v1 = v00 + y * (v01 - v00), v10 + y * (v11 - v10)
    slope = (
        v1 - v0,
        (1 - x) * (v01 - v00) + x * (v11 - v10),
        (1 - x) * (z00 + y * (z01 - z00)) + x * (z10 + y * (z11 - z10)),
    )
    distance = v0 + x * (v1 - v0) + norm((beyond_x, beyond_y, beyond_z))
    return distance, scale(slope, 1.0 / (norm(slope) + 1e-12))


@kernel
def segment_distance(
    fields: DistanceFields, part: int, position: Vector, turn: Quaternion, a: Vector, b: Vector, reach: float
) -> tuple[float, Vector, Vector]:
    """Distance of a world segment from a placed object, the segment's closest point, and the normal there.

    A segment that is surely beyond `reach` gets only a lower bound.
    """
    span = subtract(b, a)
    start, along = rotate(invert(turn), subtract(a, position)), rotate(invert(turn), span)
    nearest, normal = distance_at(fields, part, add_scaled(start, along, 0.5))
    best, half = 0.5, 0.5 * norm(span)
    if nearest - half > reach:
        nearest -= half
    else:
        for fraction in (0.0, 0.25, 0.75, 1.0):
            distance, direction = distance_at(fields, part, add_scaled(start, along, fraction))
            if distance < nearest:
                nearest, normal, best = distance, direction, fraction
    return nearest, add_scaled(a, span, best), rotate(turn, normal)


@kernel
def _lookup(fields: DistanceFields, part: int, points: Floats, distances: Floats) -> None:
    for i in range(len(points)):
        distances[i] = distance_at(fields, part, vector(points[i], 0))[0]


def distances(fields: DistanceFields, part: int, points: Floats) -> Floats:
    """Interpolated distances of (..., 3) points in the mesh frame."""
    result = np.empty(points.shape[:-1])
    _lookup(fields, part, np.array(points.reshape(-1, 3), order="C"), result.reshape(-1))
    return result
