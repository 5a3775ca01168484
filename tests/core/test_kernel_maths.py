"""The compiled building blocks, against SciPy, NumPy and shapes whose distances are known."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from bimanual_core import cholesky, spatial
from bimanual_core.demonstration import Part
from bimanual_core.distance_field import distance_at, distance_fields, distances, segment_distance


def wxyz(rotation):
    return tuple(rotation.as_quat(scalar_first=True))


def part(mesh):
    return Part("thing", np.array(mesh.vertices), np.array(mesh.faces), 0.1, np.zeros(3))


def test_rotations_agree_with_scipy():
    rng = np.random.default_rng(0)
    for scale in np.r_[np.ones(100), 0, 1e-12]:
        rotvec, point, b = scale * rng.normal(size=3), rng.normal(size=3), Rotation.random(rng=rng)
        a, q = Rotation.from_rotvec(rotvec), spatial.from_rotvec(tuple(rotvec))
        assert np.allclose(spatial.rotate(spatial.compose(q, wxyz(b)), tuple(point)), (a * b).apply(point))
        assert np.allclose(spatial.turn_between(wxyz(b), q), (a * b.inv()).as_rotvec())


def test_no_sampled_pair_of_points_is_closer_than_the_closest():
    rng, along = np.random.default_rng(1), np.linspace(0, 1, 200)[:, None]
    for case in range(60):
        a0, a1, b0, b1 = rng.normal(size=(4, 3))
        b1 = [b1, b0 + a1 - a0, b0][case % 3]  # any, parallel, and a single point
        a, b = spatial.closest_between_segments(*map(tuple, (a0, a1, b0, b1)))
        sampled = cdist(a0 + along * (a1 - a0), b0 + along * (b1 - b0)).min()
        assert sampled - 0.02 <= np.linalg.norm(np.subtract(a, b)) <= sampled + 1e-6


@pytest.mark.parametrize("size", [1, 7, 26])
def test_cholesky_solves_as_numpy_does(size):
    rng = np.random.default_rng(size)
    sparse = rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.15)
    matrix, values = sparse @ sparse.T + np.eye(size), rng.normal(size=size)
    expected = np.linalg.solve(matrix, values)
    cholesky.factorize(matrix)
    cholesky.solve(matrix, values)
    assert np.allclose(values, expected)


@pytest.fixture(scope="module")
def fields():
    holed = trimesh.creation.icosphere(3, 0.04)
    holed.update_faces(np.arange(len(holed.faces)) > 2)
    return distance_fields([part(trimesh.creation.box([0.1, 0.06, 0.04])), part(holed)])


def test_distances_match_a_box_and_a_sphere_with_a_hole(fields):
    points = np.random.default_rng(2).uniform(-0.07, 0.07, (3000, 3))
    past = np.abs(points) - [0.05, 0.03, 0.02]
    box = np.linalg.norm(np.maximum(past, 0), axis=1) + np.minimum(past.max(1), 0)
    for index, exact in enumerate([box, np.linalg.norm(points, axis=1) - 0.04]):
        error = np.abs(distances(fields, index, points) - exact)
        assert error[np.abs(exact) < 0.01].max() < 0.0015
        assert error.max() < 0.02


def test_points_far_away_or_not_finite_are_safe_to_look_up(fields):
    distance, normal = distance_at(fields, 0, (5.0, 0.0, 0.0))
    assert distance == pytest.approx(4.95, abs=1e-3)
    assert np.allclose(normal, [1, 0, 0], atol=1e-3)
    assert not np.isfinite(distance_at(fields, 0, (np.nan, np.inf, 0.0))[0])


def test_a_segment_finds_its_nearest_end_on_a_placed_object(fields):
    turn = wxyz(Rotation.from_euler("y", 90, degrees=True))  # the long side points up
    distance, point, normal = segment_distance(
        fields, 0, (1.0, 0.0, 0.0), turn, (1.0, 0.0, 0.1), (1.0, 0.0, 0.06), 0.02
    )
    assert np.allclose([distance, *point, *normal], [0.01, 1, 0, 0.06, 0, 0, 1], atol=1e-4)
