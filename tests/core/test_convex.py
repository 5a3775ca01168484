"""Convex pieces, judged against the mesh by libigl and by MuJoCo."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import igl
import mujoco
import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull
from trimesh import creation

from bimanual_core.arrays import Floats
from bimanual_core.cache import cache_folder
from bimanual_core.convex import convex_pieces
from bimanual_core.decomposition import MAX_PIECES, decompose

Mesh = trimesh.Trimesh
TURN = trimesh.transformations.euler_matrix(0.3, 0.5, 0.2)


@pytest.fixture(autouse=True)
def cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("BIMANUAL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def cup() -> Mesh:
    return creation.revolve([[0, 0], [0.03, 0], [0.04, 0.1], [0.038, 0.1], [0.028, 0.003], [0, 0.003]], sections=48)


def tray() -> Mesh:
    profile = [[0, 0], [0.1, 0], [0.1, 0.06], [0.097, 0.06], [0.097, 0.003], [0, 0.003]]
    return creation.revolve(profile, sections=4, transform=TURN)


def bottle() -> Mesh:
    """Tall, on a small base with a chamfer: it topples if the base is rounded."""
    profile = [[0, 0], [0.012, 0], [0.03, 0.004], [0.03, 0.15], [0.01, 0.18], [0.01, 0.22], [0, 0.22]]
    return creation.revolve(profile, sections=64)


def unmerged(mesh: Mesh) -> Mesh:
    return Mesh(mesh.triangles.reshape(-1, 3), np.arange(3 * len(mesh.faces)).reshape(-1, 3), process=False)


def holed(mesh: Mesh) -> Mesh:
    return Mesh(mesh.vertices, np.delete(mesh.faces, np.s_[::40], axis=0), process=False)


def inside_out(mesh: Mesh) -> Mesh:
    return Mesh(mesh.vertices, mesh.faces[:, ::-1], process=False)


def pieces_of(mesh: Mesh) -> list[Floats]:
    return convex_pieces(np.array(mesh.vertices), np.array(mesh.faces))


def distance_outside(mesh: Mesh, points: Floats) -> Floats:
    vertices, faces, points = np.array(mesh.vertices), np.array(mesh.faces), np.array(points)
    distance = np.sqrt(igl.point_mesh_squared_distance(points, vertices, faces)[0])
    return np.where(np.abs(igl.fast_winding_number(vertices, faces, points)) > 0.5, 0, distance)


def errors(mesh: Mesh, pieces: list[Floats]) -> tuple[float, float]:
    """How far the pieces stand out of the mesh, and how far the mesh stands out of the pieces."""
    hulls = [trimesh.convex.convex_hull(piece) for piece in pieces]
    on_pieces = trimesh.sample.sample_surface(trimesh.util.concatenate(hulls), 2000, seed=0)[0]
    on_mesh = trimesh.sample.sample_surface(mesh, 1000, seed=0)[0]
    short = np.min([distance_outside(hull, on_mesh) for hull in hulls], axis=0)
    return distance_outside(mesh, on_pieces).max(), short.max()


def on_a_floor(pieces: list[Floats]) -> mujoco.MjModel:
    spec = mujoco.MjSpec()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[1, 1, 1])
    body = spec.worldbody.add_body()
    body.add_freejoint()
    for k, piece in enumerate(pieces):
        spec.add_mesh(name=f"piece{k}", uservert=piece.ravel())
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=f"piece{k}")
    return spec.compile()


def test_a_box_is_one_piece_of_its_own_corners() -> None:
    box = creation.box([0.1, 0.06, 0.03], transform=TURN)
    (piece,) = pieces_of(box.subdivide().subdivide())
    np.testing.assert_allclose(np.unique(piece, axis=0), np.unique(box.vertices, axis=0), atol=1e-9)


def test_a_scan_without_its_underside_is_solid() -> None:
    assert len(pieces_of(creation.revolve([[0.04, 0], [0.03, 0.1], [0, 0.1]], sections=48))) == 1


def test_a_very_fine_ball_is_one_piece_with_few_vertices() -> None:
    (piece,) = pieces_of(creation.icosphere(6, 0.02))
    assert len(piece) < 130
    assert -ConvexHull(piece).equations[:, 3].max() > 0.0187


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (cup, 14),
        (tray, 5),
        (lambda: creation.torus(0.05, 0.012), 14),
        (lambda: unmerged(cup()), 14),
        (lambda: inside_out(cup()), 14),
        (lambda: holed(creation.torus(0.05, 0.012)), 16),
    ],
    ids=["cup", "tray", "torus", "unmerged", "inside out", "holed"],
)
def test_hollow_shapes_are_followed_closely_by_few_pieces(make: Callable[[], Mesh], most: int) -> None:
    mesh = make()
    pieces = pieces_of(mesh)
    assert max(errors(mesh, pieces)) < 0.0035
    assert len(pieces) <= most
    assert np.median([len(piece) for piece in pieces]) < 64


def test_a_shape_that_needs_too_many_pieces_gets_a_looser_fit() -> None:
    arc = np.column_stack([np.sin(np.linspace(0, 2.3, 24)), -np.cos(np.linspace(0, 2.3, 24))])
    globe = creation.revolve(np.vstack([0.06 * arc, 0.058 * arc[::-1]]), sections=48)
    pieces = pieces_of(globe)
    assert len(pieces) <= MAX_PIECES
    assert max(errors(globe, pieces)) < 0.005


@pytest.mark.parametrize("make", [bottle, cup])
def test_objects_keep_their_base_and_stand_still(make: Callable[[], Mesh]) -> None:
    mesh = make()
    pieces = pieces_of(mesh)
    base, true_base = (points[np.abs(points[:, 2]) < 1e-6, :2] for points in (np.vstack(pieces), mesh.vertices))
    outline = ConvexHull(base).equations
    assert (true_base @ outline[:, :2].T + outline[:, 2]).max() < 0.00051
    model = on_a_floor(pieces)
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 500)
    np.testing.assert_allclose(data.qpos[:3], 0, atol=0.001)
    np.testing.assert_allclose(data.qpos[4:], 0, atol=0.005)


@pytest.mark.parametrize("faces", [[[0, 1, 2]], [[0, 1, 2], [0, 1, 3]], [[0, 1, 1]]], ids=["flat", "folded", "line"])
def test_surfaces_without_volume_give_pieces_that_mujoco_accepts(faces: list[list[int]]) -> None:
    vertices = np.vstack([np.zeros(3), 0.08 * np.eye(3)])
    pieces = convex_pieces(vertices, np.array(faces))
    assert on_a_floor(pieces).body_mass[1] > 0
    for corner in vertices[np.unique(faces)]:
        assert np.linalg.norm(np.vstack(pieces) - corner, axis=1).min() < 0.003


def test_fresh_and_cached_results_are_identical(cache: Path) -> None:
    mesh = cup()
    first, cached = pieces_of(mesh), pieces_of(mesh)
    assert cache_folder() == cache
    assert len(list(cache.glob("convex/*"))) == 1
    for a, b, c in zip(first, cached, decompose(np.array(mesh.vertices), np.array(mesh.faces)), strict=True):
        np.testing.assert_array_equal(a, b)
        np.testing.assert_array_equal(a, c)


def test_a_cache_hit_imports_nothing_heavy(tmp_path: Path) -> None:
    box = creation.box([0.1, 0.1, 0.1])
    pieces_of(box)
    np.savez(tmp_path / "box.npz", vertices=box.vertices, faces=box.faces)
    script = (
        "import sys, numpy; from bimanual_core.convex import convex_pieces;"
        "print(len(convex_pieces(**numpy.load('box.npz'))), {'numba', 'scipy', 'igl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == "1 set()"


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:250] + b"\xff" * 8 + data[258:]],
    ids=["empty", "truncated", "overwritten"],
)
def test_a_damaged_entry_is_made_again(cache: Path, damage: Callable[[bytes], bytes]) -> None:
    box = creation.box([0.1, 0.1, 0.1])
    (expected,) = pieces_of(box)
    (entry,) = cache.glob("convex/*")
    entry.write_bytes(damage(entry.read_bytes()))
    np.testing.assert_array_equal(pieces_of(box)[0], expected)
    np.testing.assert_array_equal(np.load(entry)["points"], expected)


def test_an_unwritable_cache_does_not_stop_a_run(cache: Path) -> None:
    cache.write_text("a file where the folder should be")
    assert len(pieces_of(creation.box([0.1, 0.1, 0.1]))) == 1
