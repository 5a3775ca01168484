from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bimanual_core.examples import generate
from bimanual_deployment.capture.markers import Markers, MarkerTracker
from bimanual_deployment.capture.simulated import simulated_rig


@pytest.fixture(scope="module")
def simulated():
    recording, box = simulated_rig()
    return recording, box.markers


def errors(pose, pos, turn):
    return np.linalg.norm(pose[:3, 3] - pos), np.degrees((Rotation.from_matrix(pose[:3, :3]) * turn.inv()).magnitude())


def test_the_simulated_box_is_followed_through_jumps(simulated):
    (recording, marked), demo, rows = simulated, generate("lift"), [0, 1, 70, 71, 72, 100, 160, 3]
    tracker = MarkerTracker(recording.rig.cameras[:2], marked)
    for row, *images in zip(rows, *(recording.frames(k, rows, gray=True) for k in (0, 1)), strict=True):
        turn = Rotation.from_quat(demo.object_quat[row, 0], scalar_first=True)
        assert np.less(errors(tracker.update(images), demo.object_pos[row, 0], turn), (0.004, 3)).all()


def test_no_pose_comes_from_one_view_or_from_views_that_disagree(simulated):
    recording, marked = simulated
    (front, _), (top, moved) = (recording.frames(k, [0, 100], gray=True) for k in (0, 1))
    tracker = MarkerTracker(recording.rig.cameras[:2], marked)
    assert tracker.update([front, top]) is not None
    for images in ([front, None], [front, np.zeros_like(top)], [front, moved], [None, None]):
        assert tracker.update(images) is None
    too_large = marked._replace(corners={marker: 1.3 * corners for marker, corners in marked.corners.items()})
    assert MarkerTracker(recording.rig.cameras[:2], too_large).update([front, top]) is None


@pytest.mark.parametrize("seed", range(3))
def test_each_view_may_see_another_marker_through_a_distorting_lens(simulated, seed):
    """OpenCV projects the corners."""
    random = np.random.default_rng(seed)
    cameras = [replace(each, distortion=np.array([-0.3, 0.1, 0, 0, 0])) for each in simulated[0].rig.cameras[:2]]
    pos, turn = random.uniform([0.3, 0.1, 0], [0.45, 0.2, 0.1]), Rotation.from_rotvec(random.uniform(-0.3, 0.3, 3))
    square = np.array([(-1, 1, 0), (1, 1, 0), (1, -1, 0), (-1, -1, 0)]) * 0.03
    corners, images = {4: square + np.array([0.08, 0, 0]), 9: square - np.array([0.05, 0.05, 0.02])}, []
    for camera, (marker, points) in zip(cameras, corners.items(), strict=True):
        pose = camera.camera_from_world
        lens = camera.matrix, camera.distortion
        pixels = cv2.projectPoints(turn.apply(points) + pos, cv2.Rodrigues(pose[:3, :3])[0], pose[:3, 3], *lens)[0]
        pattern = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_50).generateImageMarker(marker, 56)
        edges = np.array([(0, 0), (56, 0), (56, 56), (0, 56)], np.float32) - 0.5
        warp = cv2.getPerspectiveTransform(edges, pixels[:, 0].astype(np.float32))
        images.append(cv2.warpPerspective(pattern, warp, camera.size, borderValue=255))
    pose = MarkerTracker(cameras, Markers("5x5_50", corners)).update(images)
    assert np.less(errors(pose, pos, turn), (0.002, 1.5)).all()
