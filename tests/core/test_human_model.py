import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from bimanual_core.human import fitting
from bimanual_core.human.model import LIMITS, bone_lengths, open_hand
from bimanual_core.human.shape import measured_scale, measured_skeleton, reshaped, scaled
from bimanual_core.human.solver import Problem, linearize

both_sides = pytest.mark.parametrize("side", ["left", "right"])


def random_poses(count, seed=0):
    rng = np.random.default_rng(seed)
    angles = np.clip(fitting.RELAXED + rng.uniform(-0.2, 0.2, (count, 45)) * np.ptp(LIMITS, axis=1), *LIMITS.T)
    return np.c_[rng.normal(0, 0.3, (count, 3)), Rotation.random(count, rng=rng).as_rotvec(), angles]


@both_sides
def test_the_skin_is_closed_and_its_fingertips_follow_the_keypoints(side):
    hand = open_hand(side)
    for pose in random_poses(5):
        mesh = trimesh.Trimesh(hand.vertices(pose), hand.faces, process=False)
        assert mesh.is_watertight
        assert 2e-4 < mesh.volume < 4.5e-4
        assert np.linalg.norm(mesh.vertices[:, None] - hand.keypoints(pose)[4::4], axis=2).min(0).max() < 0.006


def test_a_right_hand_with_its_palm_down_has_its_thumb_on_the_left_and_curls_downwards():
    pose = np.zeros(51)
    pose[16::9] = np.pi / 2
    keypoints = open_hand("right").keypoints(pose)
    assert keypoints[4, 1] > 0.04
    assert (keypoints[8::4, 2] - keypoints[5::4, 2] < -0.05).all()


def test_the_same_angles_give_mirrored_hands():
    poses = random_poses(5) * (np.arange(51) >= 6)
    np.testing.assert_allclose(open_hand("left").keypoints(poses) * [1, -1, 1], open_hand("right").keypoints(poses))


@both_sides
def test_a_persons_shape_is_recovered_from_keypoints_in_any_pose(side):
    hand = open_hand(side)
    person = reshaped(hand, hand.rest_keypoints * [0.9, 1.1, 1])
    keypoints = person.keypoints(random_poses(4))
    measured = measured_skeleton(hand, keypoints)
    np.testing.assert_allclose(bone_lengths(measured), bone_lengths(person.rest_keypoints), atol=1e-7)
    assert measured_scale(hand, scaled(hand, 1.13).keypoints(random_poses(4))) == pytest.approx(1.13)
    np.testing.assert_allclose(reshaped(hand, 2 * hand.rest_keypoints).rest_vertices, 2 * hand.rest_vertices, atol=1e-9)


@both_sides
def test_keypoints_are_fitted_from_any_orientation_within_the_limits(side):
    hand = open_hand(side)
    keypoints = hand.keypoints(random_poses(20))
    keypoints[0] = np.nan
    poses = fitting.fit_keypoints(hand, keypoints, 0.0003)
    assert np.isnan(poses[0]).all()
    assert np.linalg.norm(hand.keypoints(poses[1:]) - keypoints[1:], axis=2).max() < 0.001
    assert ((poses[1:, 6:] >= LIMITS[:, 0]) & (poses[1:, 6:] <= LIMITS[:, 1])).all()


def test_the_gradient_matches_finite_differences():
    hand, (pose, other) = open_hand("left"), random_poses(2)
    pose[3:6] = 0  # where a step in the rotation vector is a turn in the world
    eyes = np.eye(3)
    rays = hand.keypoints(other) - eyes[:, None]
    sightings = fitting.along_rays(eyes, rays / np.linalg.norm(rays, axis=2, keepdims=True), 0.01)
    problem = Problem(
        hand.rest_keypoints, hand.axes, LIMITS, *sightings, 0.2, fitting.RELAXED, fitting.NATURAL_INFORMATION
    )
    hessian, gradient = np.empty((51, 51)), np.empty(51)
    costs = [[linearize(problem, pose + s * step, hessian, gradient) for s in (-1e-6, 1e-6)] for step in np.eye(51)]
    linearize(problem, pose, hessian, gradient)
    np.testing.assert_allclose(2 * gradient, np.diff(costs)[:, 0] / 2e-6, atol=1e-3, rtol=1e-5)
