"""Covers a mesh's surface with few convex pieces, which may overlap.

Points of "air" are placed just outside the solid. Each piece is the hull of the surface within a convex region that
holds no air, chosen to take in as much uncovered surface as it can. So a piece bulges into a hollow by no more than
the air's distance, and it never leaves the mesh's own hull. Only distances and winding numbers are asked of the
mesh, which need not be watertight or merged.
"""

import igl
import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.hulls import Hull, principal_axes, triangle_areas
from bimanual_core.polytopes import clip_triangles, grow_region

MAX_PIECES = 48
"""Above this the tolerance is loosened, though not beyond LOOSEST."""
LOOSEST = 0.0045
_SLACK = 0.75
"""How far the pieces may fall short of the surface, as a share of how far they may bulge."""
_MAX_FACES = 25_000
_SAMPLES, _TARGETS, _AIR = 20_000, 1500, 12_000
_SEEDS, _REPAIRS = 16, 6
_ON_SURFACE = 0.0003
_OUTSIDE = 0.4
"""The winding number is a half across a hole, such as a scan's missing underside, and that counts as solid."""
_CUBE = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, -1, 0], [1, 0, 1], [1, 0, -1], [0, 1, 1], [0, 1, -1]])
"""Directions to a cube's faces, then to its edges."""


def decompose(vertices: Floats, faces: Ints) -> list[Floats]:
    """Hull vertices of each piece. The tolerance is 2.2 mm for things held in one hand and 3.5 mm for large ones."""
    size = float(np.linalg.norm(np.ptp(vertices[np.unique(faces)], axis=0)))
    tolerance = max(float(np.interp(size, [0.02, 0.08, 0.25, 0.5], [0.001, 0.0022, 0.0022, 0.0035])), size / 200)
    solid = _Solid(*_thinned(vertices, faces, tolerance / 3))
    pieces = _cover(solid, tolerance)
    while len(pieces) > MAX_PIECES and tolerance < LOOSEST:
        tolerance = min(LOOSEST, tolerance * 1.1 * len(pieces) / MAX_PIECES)
        pieces = _cover(solid, tolerance)
    outlines = solid.hull.resting_outlines()
    owner = _nearest_piece(pieces, outlines)
    return [piece.simplified(outlines[owner == k]).vertices for k, piece in enumerate(pieces)]


class _Solid:
    """A mesh, its hull and samples of its surface in random order."""

    def __init__(self, vertices: Floats, faces: Ints) -> None:
        self.vertices, self.faces, self.triangles = vertices, faces, vertices[faces]
        self.hull = Hull(vertices)
        self.random = np.random.default_rng(0)
        self.samples = self.random.permutation(_surface_points(vertices, faces, _SAMPLES, self.random))
        self._tree = igl.AABB()
        self._tree.init(vertices, faces)
        self._winding = igl.FastWindingNumberBVH()
        self._winding.init(vertices, faces)

    def air(self, points: Floats, least: float, distance: float) -> Floats:
        """(N, 6) positions and normals: those of the points over `least` outside, moved to `distance` outside."""
        points = points[np.abs(self._winding.winding_number(points, accuracy_scale=1.0)) < _OUTSIDE]
        if not len(points):
            return np.empty((0, 6))
        squared, _, nearest = self._tree.squared_distance(self.vertices, self.faces, points)
        far = squared > least**2
        normals = (points - nearest)[far] / np.sqrt(squared[far, None])
        return np.hstack([nearest[far] + distance * normals, normals])

    def bulges(self, hull: Hull, tolerance: float, count: int) -> Floats:
        """Air at the places where a hull stands too far out of the solid."""
        return self.air(_surface_points(hull.vertices, hull.faces, count, self.random), 1.1 * tolerance, tolerance)


def _cover(solid: _Solid, tolerance: float) -> list[Hull]:
    if not len(solid.bulges(solid.hull, tolerance, 4000)):
        return [solid.hull]
    air = _surrounding_air(solid, tolerance)
    pieces = []
    bare = solid.samples
    while len(bare):
        piece, air = _next_piece(solid, bare[:_TARGETS], air, tolerance)
        pieces.append(piece)
        bare = bare[~piece.reaches(bare, _SLACK * tolerance)]
    return _trimmed(solid, pieces, tolerance)


def _surrounding_air(solid: _Solid, tolerance: float) -> Floats:
    directions = solid.random.normal(size=(_AIR, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    air = solid.air(solid.samples[:_AIR] + tolerance * directions, tolerance / 20, tolerance)
    air = air[solid.hull.simplified(np.empty((0, 3))).height(air[:, :3]) < 0.001]  # No piece leaves the hull.
    return solid.air(air[:, :3], 0.95 * tolerance, tolerance)  # In a crease, air comes too near the other side.


def _next_piece(solid: _Solid, targets: Floats, air: Floats, tolerance: float) -> tuple[Hull, Floats]:
    """The piece that takes in the most targets, and the air with any leaks that it found stopped."""
    seeds = targets[:_SEEDS]
    for _ in range(_REPAIRS):
        points, normals = np.ascontiguousarray(air[:, :3]), np.ascontiguousarray(air[:, 3:])
        regions = [grow_region(seed, targets, points, normals, tolerance / 10) for seed in seeds]
        best = int(np.argmax([held for _, held in regions]))
        planes, held = regions[best]
        if not held:
            break
        piece = Hull(clip_triangles(solid.triangles, planes))
        leaks = solid.bulges(piece, tolerance, 600)
        if not len(leaks):
            return piece, air
        air, seeds = np.vstack([air, leaks]), seeds[best : best + 1]
    # A cube this small needs no air to keep it within tolerance, so the cover always advances.
    planes = _bounds(seeds[:1], _CUBE[:3], tolerance / 2)
    return Hull(clip_triangles(solid.triangles, planes)), air


def _trimmed(solid: _Solid, pieces: list[Hull], tolerance: float) -> list[Hull]:
    """Drops the pieces that the others make needless, and cuts back overlaps, which double a finger's contacts."""
    samples = solid.samples
    near = np.array([piece.reaches(samples, tolerance) for piece in pieces])
    for k in np.argsort(near.sum(axis=1), kind="stable"):
        if (near[:, near[k]].sum(axis=0) > 1).all():
            near[k] = False
    on = np.zeros_like(near)
    kept = np.flatnonzero(near.any(axis=1))
    for k in kept:
        on[k, near[k]] = pieces[k].reaches(samples[near[k]], _ON_SURFACE)
    spacing = np.sqrt(triangle_areas(solid.triangles).sum() / _SAMPLES)
    trimmed = []
    for k in kept[::-1]:
        held = on[k] & (on.sum(axis=0) == 1)
        own = samples[held | (near[k] & (near.sum(axis=0) == 1))]
        bounds = _bounds(own, _CUBE @ principal_axes(own), tolerance + 1.5 * spacing)
        corners = clip_triangles(pieces[k].vertices[pieces[k].faces], bounds)
        trimmed.append(Hull(np.vstack([corners, samples[held]])))
        near[k, near[k]] = trimmed[-1].reaches(samples[near[k]], tolerance)
        on[k, on[k]] = trimmed[-1].reaches(samples[on[k]], _ON_SURFACE)
    return trimmed[::-1]


def _bounds(points: Floats, directions: Floats, margin: float) -> Floats:
    """Planes `margin` beyond the points, both ways along each direction."""
    normals = np.vstack([directions, -directions]) / np.tile(np.linalg.norm(directions, axis=1), 2)[:, None]
    return np.column_stack([normals, -(points @ normals.T).max(axis=0) - margin])


def _nearest_piece(pieces: list[Hull], points: Floats) -> Ints:
    if not len(points):
        return np.empty(0, dtype=np.int64)
    nearest: Ints = np.argmin([piece.distance(points)[0] for piece in pieces], axis=0)
    return nearest


def _surface_points(vertices: Floats, faces: Ints, count: int, random: np.random.Generator) -> Floats:
    """About `count` points. Some lie on corners and edges, which sampling by area misses on thin features."""
    triangles = vertices[faces]
    starts, ends = triangles.reshape(-1, 3), np.roll(triangles, 1, axis=1).reshape(-1, 3)
    edge = _spread_over(np.linalg.norm(ends - starts, axis=1), count // 5)
    on_edges = starts[edge] + random.random((len(edge), 1)) * (ends - starts)[edge]
    face = _spread_over(triangle_areas(triangles), count - count // 5)
    on_faces = np.einsum("nc,ncx->nx", random.dirichlet(np.ones(3), len(face)), triangles[face])
    return np.vstack([on_faces, on_edges, vertices[:: 1 + 5 * len(vertices) // count]])


def _spread_over(weights: Floats, count: int) -> Ints:
    total = np.cumsum(weights)
    picks: Ints = np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])
    return picks


def _thinned(vertices: Floats, faces: Ints, cell: float) -> tuple[Floats, Ints]:
    """Merges equal vertices and drops unused ones. A very fine mesh keeps only its outermost vertex in each cell."""
    used, faces = np.unique(faces, return_inverse=True)
    vertices = vertices[used]
    order = np.argsort(-np.linalg.norm(vertices - vertices.mean(axis=0), axis=1), kind="stable")
    cells = ((vertices - vertices.min(axis=0)) / (cell if len(faces) > _MAX_FACES else cell / 100)).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cells.T), tuple(cells.max(axis=0) + 1))
    kept, first = np.unique(keys[order], return_index=True)
    faces = np.searchsorted(kept, keys)[faces]
    proper = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    return vertices[order[first]], faces[proper] if proper.any() else faces
