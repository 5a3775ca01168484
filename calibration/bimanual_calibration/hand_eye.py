"""Finds a robot's base from a board that it carries: world_from_board = world_from_base @ base_from_link @ grip."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from bimanual_calibration.board import Board
from bimanual_core.arrays import Floats, Frozen
from bimanual_core.cells.frames import frame, moved

MIN_POSES = 8
MAX_ERROR_M, MAX_ERROR_RAD = 0.002, np.radians(0.3)
MAX_MISFIT_M, MAX_SCALE_ERROR = 0.004, 0.003
_LEAST_NOISE_M = 0.00005


@dataclass(frozen=True, eq=False)
class Carried(Frozen):
    """(K, 4, 4) poses of the link that carries one hand, and of the board in that hand."""

    base_from_link: Floats
    world_from_board: Floats


@dataclass(frozen=True, eq=False)
class BaseFit(Frozen):
    world_from_base: Floats
    poses: int
    misfit_m: float
    """The median distance between a corner as the cameras see it and as the robot carries it."""
    error_m: float
    error_rad: float
    """Two standard errors of the base's pose, in the worst direction."""
    scale: float
    """The robot's lengths over the cameras', where they clearly differ. Otherwise 1."""

    def problems(self, name: str, board: Board) -> Iterator[str]:
        if abs(self.scale - 1) > MAX_SCALE_ERROR:
            yield (
                f"By the motion of arm {name}, the board's squares are {1000 * board.square * self.scale:.2f} mm, "
                f"not {1000 * board.square:.2f} mm. Measure them, and correct {board.source}."
            )
        elif self.misfit_m > MAX_MISFIT_M:
            yield (
                f"The board is {1000 * self.misfit_m:.1f} mm from where the angles of arm {name} put it. "
                "Check that each row belongs to its frame, that the arm stood still, and that the board did not slip."
            )
        elif not (self.error_m <= MAX_ERROR_M and self.error_rad <= MAX_ERROR_RAD):
            yield (
                f"The base of arm {name} is only known to {1000 * self.error_m:.1f} mm and "
                f"{np.degrees(self.error_rad):.2f} degrees. Add poses, with the board turned further about two axes."
            )


def fit_base(hands: Sequence[Carried], board: Board) -> BaseFit:
    """Each hand has its own unknown grip."""
    starts = [_linear(hand) for hand in hands]
    start = np.array([starts[0][0], *(grip for _, grip in starts)])

    def posed(steps: Floats) -> Floats:
        turns = Rotation.from_rotvec(steps.reshape(-1, 6)[:, :3]).as_matrix()
        return np.asarray(start @ np.array([*map(frame, steps.reshape(-1, 6)[:, 3:], turns)]))

    def misses(steps: Floats, scale: float = 1.0) -> Floats:
        base, *grips = posed(steps)
        parts = [
            scale * moved((base @ hand.base_from_link @ grip)[:, None], board.outline / scale)
            - moved(hand.world_from_board[:, None], board.outline)
            for hand, grip in zip(hands, grips, strict=True)
        ]
        return np.concatenate(parts).ravel()

    robust = {"loss": "cauchy", "f_scale": 0.001, "x_scale": 0.001}
    rough = least_squares(misses, np.zeros(6 * len(start)), **robust | {"loss": "soft_l1"})
    fit = least_squares(misses, rough.x, **robust)
    scaled = least_squares(lambda steps: misses(steps[1:], steps[0]), np.r_[1, fit.x], **robust)
    covariance = _covariance(fit.jac, fit.fun)
    error_rad, error_m = (2 * np.sqrt(np.linalg.norm(covariance[k : k + 3, k : k + 3], 2)) for k in (0, 3))
    clear = abs(scaled.x[0] - 1) > 3 * np.sqrt(abs(_covariance(scaled.jac, scaled.fun)[0, 0]))
    poses, scale = len(fit.fun) // 12, 1 / scaled.x[0] if clear and _misfit(scaled.fun) < MAX_MISFIT_M else 1.0
    return BaseFit(posed(fit.x)[0], poses, _misfit(fit.fun), float(error_m), float(error_rad), float(scale))


def _linear(hand: Carried) -> tuple[Floats, Floats]:
    """The base and the grip. Rotations are the best match of the two sides' Kronecker products, as in Shah (2013)."""
    links, boards = hand.base_from_link, hand.world_from_board
    left, _, right = np.linalg.svd(np.einsum("kia,kjb->ijab", boards[:, :3, :3], links[:, :3, :3]).reshape(9, 9))
    base, grip = _rotation(left[:, 0].reshape(3, 3)), _rotation(right[0].reshape(3, 3).T)
    rows = np.concatenate([np.tile(np.eye(3), (len(links), 1, 1)), base @ links[:, :3, :3]], -1)
    shifts = np.linalg.lstsq(rows.reshape(-1, 6), (boards[:, :3, 3] - links[:, :3, 3] @ base.T).ravel())[0]
    return frame(shifts[:3], base), frame(shifts[3:], grip)


def _rotation(matrix: Floats) -> Floats:
    """The nearest to a matrix of unknown sign and scale."""
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left @ right * np.linalg.det(left @ right))


def _misfit(misses: Floats) -> float:
    return float(np.median(np.linalg.norm(misses.reshape(-1, 3), axis=1)))


def _covariance(jacobian: Floats, misses: Floats) -> Floats:
    """The four corners of a pose err together, so they count as one. A median length is 1.54 deviations."""
    variance = 4 * max(_misfit(misses) / 1.54, _LEAST_NOISE_M) ** 2
    return np.asarray(variance * np.linalg.inv(jacobian.T @ jacobian + 1e-10 * np.eye(jacobian.shape[1])))
