"""Known cameras round a moving board, as exact corners or as images. Projection is OpenCV's, not the product's."""

from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from bimanual_calibration.sightings import Sightings
from bimanual_core.cameras import Camera

SIZE, SQUARE = (480, 360), 0.06
CHARUCO = f'kind = "charuco"\ncolumns = 5\nrows = 4\nsquare = {SQUARE}\nmarker = 0.042\ndictionary = "DICT_4X4_50"\n'


def pose(pos, rotvec):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(rotvec).as_matrix(), pos
    return matrix


def ring(count, step):
    """Cameras `step` radians apart about the y axis, looking at the origin."""
    return [
        Camera(
            f"cam_{k}",
            SIZE,
            np.array([[450 + 15 * k, 0, 243 - 2 * k], [0, 450 + 15 * k, 176 + k], [0, 0, 1.0]]),
            np.array([-0.2 + 0.04 * k, 0.05, 0.001, -0.001, 0]),
            pose([0, 0, 0.75], [0, -step * k, 0]),
        )
        for k in range(count)
    ]


def waved(count, turn, seed=0):
    """Board poses that face, in order, the directions from 0 to `turn` about the y axis."""
    rng = np.random.default_rng(seed)
    return [
        pose(rng.uniform(-0.09, 0.09, 3), [0, angle, 0])
        @ pose([0, 0, 0], rng.uniform(-0.45, 0.45, 3) * [1, 1, 0])
        @ pose([0, 0, 0], [0, 0, rng.uniform(-3, 3)])
        for angle in np.linspace(0, turn, count)
    ]


def sightings(cameras, poses, board, noise=0.1, seed=0):
    rng, found = np.random.default_rng(seed), []
    for index, camera in enumerate(cameras):
        for row, world_from_board in enumerate(poses):
            local = camera.camera_from_world @ world_from_board
            if local[2, 2] > 0.5:
                turn = cv2.Rodrigues(local[:3, :3])[0]
                pixels = cv2.projectPoints(board.corners, turn, local[:3, 3], camera.matrix, camera.distortion)[0]
                found.append((index, row, board.corners, pixels[:, 0] + rng.normal(0, noise, (len(pixels), 2))))
    return Sightings(*map(np.array, zip(*found, strict=True)))


def charuco(columns=5, rows=4, dictionary=cv2.aruco.DICT_4X4_50, legacy=False):
    board = cv2.aruco.CharucoBoard((columns, rows), 1, 0.7, cv2.aruco.getPredefinedDictionary(dictionary))
    board.setLegacyPattern(legacy)
    return board.generateImage((60 * columns, 60 * rows))


def checkers(columns, rows):
    return np.kron(np.indices((rows, columns)).sum(0) % 2 * 255, np.ones((60, 60))).astype(np.uint8)


@cache
def _rays(camera):
    pixels = np.mgrid[: SIZE[1], : SIZE[0]][::-1].reshape(2, -1).T.astype(float)
    rays = cv2.undistortPoints(pixels[:, None], camera.matrix, camera.distortion)
    return rays.reshape(*SIZE[::-1], 2).astype(np.float32)


def photograph(camera, world_from_board, pattern, square=SQUARE):
    """From behind, the pattern shows mirrored."""
    texture = cv2.GaussianBlur(np.pad(pattern, 40, constant_values=255), (0, 0), 1.2)
    local, (height, width) = camera.camera_from_world @ world_from_board, texture.shape
    to_texture = np.array([[60 / square, 0, (width - 1) / 2], [0, 60 / square, (height - 1) / 2], [0, 0, 1]])
    places = cv2.perspectiveTransform(_rays(camera), to_texture @ np.linalg.inv(local[:3, [0, 1, 3]]))
    return cv2.remap(texture, places, None, cv2.INTER_LINEAR, borderValue=150)


def film(folder, cameras, poses, pattern, square=SQUARE):
    """A pose of None, or a dict without the camera's index, leaves the board out of that image."""
    for index, camera in enumerate(cameras):
        (folder / camera.name).mkdir(parents=True)
        for row, shown in enumerate(poses):
            own = shown.get(index) if isinstance(shown, dict) else shown
            image = np.full(SIZE[::-1], 150, np.uint8) if own is None else photograph(camera, own, pattern, square)
            cv2.imwrite(str(folder / camera.name / f"{row}.png"), image)
    return folder


def worst_pose_error(found, true):
    """In mm and degrees, with both rigs in their first camera's frame."""
    first, second = (
        np.array([camera.camera_from_world for camera in rig]) @ np.linalg.inv(rig[0].camera_from_world)
        for rig in (found, true)
    )
    change = first @ np.linalg.inv(second)
    angles = Rotation.from_matrix(change[:, :3, :3]).magnitude()
    return 1000 * np.linalg.norm(change[:, :3, 3], axis=1).max(), np.degrees(angles.max())
