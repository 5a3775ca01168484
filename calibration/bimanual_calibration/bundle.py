"""Bundle adjustment of cameras and board poses: Levenberg-Marquardt on the cameras' Schur complement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from bimanual_calibration.loss import Loss
from bimanual_calibration.sightings import Sightings
from bimanual_core.arrays import Floats, Frozen
from bimanual_core.cameras import Camera
from bimanual_core.cameras.camera import distort, distortion_slopes

POSE, LENS = 6, 9
"""A pose steps by a turn and a shift. A lens is log fx, log (fy / fx), cx and cy in widths, and the distortion."""
# How far ordinary lenses are from the ideal. It decides only what the sightings leave open, such as k3 when the
# board never came near an edge of the image.
_LENS_SPREAD = np.array([1e3, 0.003, 0.03, 0.03, 0.3, 0.15, 0.002, 0.002, 0.05])
_MAX_STEPS, _SETTLED = 60, 1e-5


@dataclass(frozen=True, eq=False)
class Bundle(Frozen):
    cameras: tuple[Camera, ...]
    world_from_board: Floats
    """(T, 4, 4) for each row of the sightings."""

    def residuals(self, sightings: Sightings) -> Floats:
        """(S, N, 2) projected minus seen, NaN for hidden corners."""
        poses = self.world_from_board[sightings.row]
        points = sightings.points @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
        projected = np.empty_like(sightings.pixels)
        for index, camera in enumerate(self.cameras):
            own = sightings.camera == index
            projected[own] = np.nan_to_num(camera.project(points[own]), nan=1e6)
        return projected - sightings.pixels

    def errors(self, sightings: Sightings) -> Floats:
        """(S, N) in pixels."""
        return np.asarray(np.linalg.norm(self.residuals(sightings), axis=-1))

    def stepped(self, cameras: Floats, boards: Floats) -> "Bundle":
        """By (V, POSE) or (V, POSE + LENS), and (T, POSE)."""
        poses = _stepped(np.array([camera.camera_from_world for camera in self.cameras]), cameras)
        moved = [replace(camera, camera_from_world=pose) for camera, pose in zip(self.cameras, poses, strict=True)]
        if cameras.shape[1] > POSE:
            moved = [_with_lens(each, _lens(each) + step[POSE:]) for each, step in zip(moved, cameras, strict=True)]
        return Bundle(tuple(moved), _stepped(self.world_from_board, boards))


def adjust(bundle: Bundle, sightings: Sightings, lenses: bool) -> tuple[Bundle, Floats]:
    """Also gives the standard error of each camera's parameters. The first camera's pose is held."""
    damping, gain = 1e-4, 0.0
    for _ in range(_MAX_STEPS):
        residuals = bundle.residuals(sightings)
        loss = Loss(sightings, residuals)
        system = _Normal(bundle, sightings, lenses, loss.weighted(jacobians(bundle, sightings, lenses), residuals))
        cost = loss(residuals) + (_prior(bundle) if lenses else 0)
        while damping < 1e6:
            trial = bundle.stepped(*system.step(damping))
            if (gain := cost - loss(trial.residuals(sightings)) - (_prior(trial) if lenses else 0)) > 0:
                bundle, damping = trial, max(damping / 10, 1e-9)
                break
            damping *= 10
        if not gain > _SETTLED * cost:
            break
    return bundle, system.standard_errors()


def jacobians(bundle: Bundle, sightings: Sightings, lenses: bool) -> Floats:
    """(S, N, 2, POSE + POSE [+ LENS]) of the residuals, by the board's step and then the camera's."""
    jacobian = np.zeros((*sightings.pixels.shape, 2 * POSE + lenses * LENS))
    for index, camera in enumerate(bundle.cameras):
        own = sightings.camera == index
        poses, rotation = bundle.world_from_board[sightings.row[own]], camera.camera_from_world[:3, :3]
        lever = sightings.points[own] @ poses[:, :3, :3].mT
        turned = (lever + poses[:, None, :3, 3]) @ rotation.T
        local = turned + camera.camera_from_world[:3, 3]
        rays, focal = local[..., :2] / local[..., 2:], camera.matrix.diagonal()[:2]
        xx, xy, yy = distortion_slopes(rays, camera.distortion)
        by_ray = np.stack([xx, xy, xy, yy], -1).reshape(*rays.shape, 2) * focal[:, None] / local[..., 2:, None]
        by_local = np.concatenate([by_ray, -by_ray @ rays[..., None]], -1)
        by_world = by_local @ rotation
        parts = [np.cross(lever[..., None, :], by_world), by_world, np.cross(turned[..., None, :], by_local), by_local]
        jacobian[own] = np.concatenate(parts + ([_by_lens(camera, rays)] if lenses else []), -1)
    return jacobian


class _Normal:
    """The normal equations, with the boards' 6 x 6 blocks kept apart so that they are eliminated one by one."""

    def __init__(self, bundle: Bundle, sightings: Sightings, lenses: bool, weighted: Floats) -> None:
        views, rows, size = len(bundle.cameras), len(bundle.world_from_board), POSE + lenses * LENS
        products = weighted.mT @ weighted
        # The last column of each block is its gradient.
        self.boards, self.cameras = np.zeros((rows, POSE, POSE + 1)), np.zeros((views, size, size + 1))
        np.add.at(self.boards, sightings.row, products[:, :POSE, [*range(POSE), -1]])
        np.add.at(self.cameras, sightings.camera, products[:, POSE:-1, POSE:])
        if lenses:
            self.cameras[:, POSE:, POSE:-1] += np.diag(_LENS_SPREAD**-2)
            self.cameras[:, POSE:, -1] += _oddness(bundle.cameras) / _LENS_SPREAD
        between = np.zeros((rows, POSE, views, size))
        between[sightings.row, :, sightings.camera] = products[:, :POSE, POSE:-1]
        self.between = between.reshape(rows, POSE, -1)[..., POSE:]

    def step(self, damping: float) -> tuple[Floats, Floats]:
        reduced, gradient, eliminated = self._reduced(damping)
        cameras = -np.linalg.solve(reduced, gradient)
        boards = -eliminated[..., -1] - eliminated[..., :-1] @ cameras
        return np.r_[np.zeros(POSE), cameras].reshape(len(self.cameras), -1), boards

    def standard_errors(self) -> Floats:
        variances = np.abs(np.linalg.inv(self._reduced(1e-12)[0]).diagonal())
        return np.asarray(np.sqrt(np.r_[np.zeros(POSE), variances]).reshape(len(self.cameras), -1))

    def _reduced(self, damping: float) -> tuple[Floats, Floats, Floats]:
        def damped(blocks: Floats) -> Floats:
            square, unit = blocks[..., :-1], np.eye(blocks.shape[1])
            return np.asarray(square + unit * (damping * square + 1e-9))

        views, size = self.cameras.shape[:2]
        eliminated = np.linalg.solve(damped(self.boards), np.concatenate([self.between, self.boards[..., -1:]], -1))
        taken = np.tensordot(self.between, eliminated, ([0, 1], [0, 1]))
        square = np.zeros((views, size, views, size))
        square[range(views), :, range(views)] = damped(self.cameras)
        reduced = square.reshape(views * size, -1)[POSE:, POSE:] - taken[:, :-1]
        return reduced, self.cameras[..., -1].ravel()[POSE:] - taken[:, -1], eliminated


def _prior(bundle: Bundle) -> float:
    return float((_oddness(bundle.cameras) ** 2).sum())


def _stepped(poses: Floats, steps: Floats) -> Floats:
    poses = poses.copy()
    poses[:, :3, :3] = Rotation.from_rotvec(steps[:, :3]).as_matrix() @ poses[:, :3, :3]
    poses[:, :3, 3] += steps[:, 3:POSE]
    return poses


def _lens(camera: Camera) -> Floats:
    (fx, fy, _), size = camera.matrix.diagonal(), np.array(camera.size)
    center = (camera.matrix[:2, 2] - (size - 1) / 2) / size[0]
    return np.asarray(np.r_[np.log([fx / size[0], fy / fx]), center, camera.distortion])


def _with_lens(camera: Camera, lens: Floats) -> Camera:
    size = np.array(camera.size)
    fx, fy = size[0] * np.exp(np.clip(np.cumsum(lens[:2]), -10, 10))
    cx, cy = lens[2:4] * size[0] + (size - 1) / 2
    return replace(camera, matrix=np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), distortion=lens[4:])


def _oddness(cameras: Sequence[Camera]) -> Floats:
    return np.array([_lens(camera) / _LENS_SPREAD for camera in cameras])


def _by_lens(camera: Camera, rays: Floats) -> Floats:
    focal, x, y = camera.matrix.diagonal()[:2], rays[..., 0], rays[..., 1]
    offset, r2 = distort(rays, camera.distortion) * focal, (x * x + y * y)[..., None]
    p1, p2 = np.stack([2 * x * y, x * x + 3 * y * y], -1), np.stack([3 * x * x + y * y, 2 * x * y], -1)
    center = [np.broadcast_to(axis * camera.size[0], rays.shape) for axis in np.eye(2)]
    terms = [focal * term for term in (rays * r2, rays * r2**2, p1, p2, rays * r2**3)]
    return np.stack([offset, offset * [0, 1], *center, *terms], -1)
