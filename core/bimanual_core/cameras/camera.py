"""A pinhole camera with OpenCV's lens model and conventions, and a Rig of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from bimanual_core.arrays import Floats, Frozen

_NEWTON_STEPS, _CONVERGED = 20, 1e-10


@dataclass(frozen=True, eq=False)
class Camera(Frozen):
    """Looks along its z axis, with x to the right and y down. The centre of the top left pixel is (0, 0)."""

    name: str
    size: tuple[int, int]
    """Width and height in pixels."""
    matrix: Floats
    """(3, 3), without skew."""
    distortion: Floats = field(default_factory=lambda: np.zeros(5))
    """k1, k2, p1, p2, k3, and optionally k4, k5, k6."""
    camera_from_world: Floats = field(default_factory=lambda: np.eye(4))

    @property
    def position(self) -> Floats:
        return np.asarray(-self.camera_from_world[:3, 3] @ self.camera_from_world[:3, :3])

    def project(self, points: ArrayLike) -> Floats:
        """Pixels (..., 2) of world points (..., 3). NaN for points that are not in front of the camera."""
        local = np.asarray(points, float) @ self.camera_from_world[:3, :3].T + self.camera_from_world[:3, 3]
        depth = np.where(local[..., 2:] > 0, local[..., 2:], np.nan)
        return np.asarray(
            distort(local[..., :2] / depth, self.distortion) * self.matrix.diagonal()[:2] + self.matrix[:2, 2]
        )

    def normalize(self, pixels: ArrayLike) -> Floats:
        """The undistorted (x/z, y/z) of pixels (..., 2). NaN where the lens model sends no ray."""
        target: Floats = (np.asarray(pixels, float) - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        if not self.distortion.any():
            return target
        rays = target.copy()
        with np.errstate(all="ignore"):
            for _ in range(_NEWTON_STEPS):
                miss = distort(rays, self.distortion) - target
                if not (np.abs(miss) > _CONVERGED).any():
                    break
                xx, xy, yy = distortion_slopes(rays, self.distortion)
                step = np.stack([yy * miss[..., 0] - xy * miss[..., 1], xx * miss[..., 1] - xy * miss[..., 0]], -1)
                rays -= step / (xx * yy - xy * xy)[..., None]
            # Far outside its calibrated field, a lens polynomial folds back through the centre.
            found = (np.abs(miss).max(-1) < 1e-6) & (np.vecdot(rays, target) >= 0)
        return np.where(found[..., None], rays, np.nan)

    def scaled(self, factor: float) -> "Camera":
        """The camera of images resized by `factor`, to the nearest whole size."""
        width, height = (max(1, round(side * factor)) for side in self.size)
        x, y = width / self.size[0], height / self.size[1]
        resize = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        return replace(self, size=(width, height), matrix=resize @ self.matrix)


@dataclass(frozen=True, eq=False)
class Rig(Frozen):
    """Cameras in one world frame, in metres."""

    cameras: tuple[Camera, ...]
    on_table: bool = False
    """Whether the world frame is the table's: z up, and the top at z = 0."""
    arm_bases: Mapping[str, Floats] = field(default_factory=dict)
    """world_from_base (4, 4), by the arm's key in the cell file."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(camera.name for camera in self.cameras)


def distort(rays: Floats, distortion: Floats) -> Floats:
    x, y = rays[..., 0], rays[..., 1]
    (p1, p2), r2 = distortion[2:4], x * x + y * y
    radial = np.divide(*_radial(r2, distortion))
    return np.stack(
        [x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)], -1
    )


def distortion_slopes(rays: Floats, distortion: Floats) -> tuple[Floats, Floats, Floats]:
    """The entries xx, xy and yy of the Jacobian of `distort`, which is symmetric."""
    x, y = rays[..., 0], rays[..., 1]
    k1, k2, p1, p2, k3, k4, k5, k6 = _all_eight(distortion)
    r2 = x * x + y * y
    above, below = _radial(r2, distortion)
    radial = above / below
    slope = 2 * (k1 + r2 * (2 * k2 + 3 * k3 * r2) - radial * (k4 + r2 * (2 * k5 + 3 * k6 * r2))) / below
    return (
        radial + slope * x * x + 2 * p1 * y + 6 * p2 * x,
        slope * x * y + 2 * p1 * x + 2 * p2 * y,
        radial + slope * y * y + 2 * p2 * x + 6 * p1 * y,
    )


def _radial(r2: Floats, distortion: Floats) -> tuple[Floats, Floats]:
    k1, k2, _, _, k3, k4, k5, k6 = _all_eight(distortion)
    return 1 + r2 * (k1 + r2 * (k2 + r2 * k3)), 1 + r2 * (k4 + r2 * (k5 + r2 * k6))


def _all_eight(distortion: Floats) -> list[float]:
    return [*distortion.tolist(), *[0.0] * (8 - len(distortion))]
