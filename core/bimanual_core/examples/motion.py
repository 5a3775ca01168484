"""Minimum-jerk movement, and a hand that reaches, holds and lets go."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats
from bimanual_core.examples import skeleton
from bimanual_core.examples.grasp import Grasp, place

FPS = 30.0
REACH_SECONDS = 1.25
_STANDOFF = 0.11
"""The hand comes in and leaves along the grasp's z axis, so that its fingers pass either side of the object."""
_LEAST_WRIST_HEIGHT = 0.15


class Track:
    """A frame's pose in the world at each of T times."""

    def __init__(self, pos: Floats, turn: Rotation) -> None:
        self.pos, self.turn = pos, turn

    def then(self, pos: ArrayLike = (0, 0, 0), turn: Rotation | None = None) -> "Track":
        """The track of a frame that is given in this one."""
        return Track(self.pos + self.turn.apply(pos), self.turn if turn is None else self.turn * turn)


def clock(seconds: float, random: np.random.Generator) -> Floats:
    """A script's time at each frame. People differ in pace."""
    return np.linspace(0, seconds, round(seconds * random.uniform(0.95, 1.05) * FPS) + 1)


def ease(times: Floats, start: float, end: float) -> Floats:
    """(T, 1) from 0 to 1 with the least jerk, as people move (Flash and Hogan, 1985)."""
    x = np.clip((times[:, None] - start) / (end - start), 0, 1)
    return np.asarray(x**3 * (10 - 15 * x + 6 * x**2))


def sway(times: Floats, size: float, random: np.random.Generator) -> Floats:
    """(T, 3) the slow wander of an unsupported hand."""
    hertz, phase = random.uniform(0.3, 1.1, (3, 3)), random.uniform(0, 2 * np.pi, (3, 3))
    return np.asarray(size * np.sin(2 * np.pi * hertz * times[:, None, None] + phase).mean(axis=2))


def about(axis: ArrayLike, angle: Floats | float) -> Rotation:
    return Rotation.from_rotvec(np.asarray(axis, dtype=float) * angle)


def from_above() -> Rotation:
    """The grasp frame for a bar that lies from left to right. The person faces along x."""
    return Rotation.identity()


def from_the_side(side: str, yaw: float = 0.0) -> Rotation:
    """The grasp frame for an upright bar, thumb uppermost. A positive yaw points the fingers further inwards."""
    sign = 1 if side == "right" else -1
    return about([0, 0, sign], yaw) * about([sign, 0, 0], np.pi / 2)


def reach_and_hold(
    side: str, grasp: Grasp, frame: Track, times: Floats, held: tuple[float, float], random: np.random.Generator
) -> Floats:
    """(T, 21, 3) keypoints of a hand that holds the grasp `frame` between two times. Outside them it must be still."""
    left = side == "left"
    flip = np.array([1, -1 if left else 1, 1])
    states = np.tile(grasp.closed, (len(times), 1))
    for end, away in ((0, held[0] - times), (-1, times - held[1])):
        grasp_from_world = frame.turn[end].inv()
        wrist = frame.pos[end] + frame.turn[end].apply(flip * (grasp.opened[:3] + np.array([0, 0, _STANDOFF])))
        wrist += flip * random.uniform([-0.17, -0.07, -0.01], [-0.12, -0.03, 0.03])
        wrist[2] = max(wrist[2], _LEAST_WRIST_HEIGHT)
        # Rotation vectors mirror with the opposite sign to points.
        lean = Rotation.from_rotvec(random.uniform([0.3, -0.15, 0.0], [0.6, 0.1, 0.25]) * (-flip if left else 1))
        rest = np.r_[
            flip * grasp_from_world.apply(wrist - frame.pos[end]),
            (grasp_from_world * lean).as_rotvec() * (-flip if left else 1),
            (skeleton.RELAXED + random.uniform(-0.08, 0.08) * np.array([0, 1, 1, 0.5])).ravel(),
        ]
        states += _withdrawal(grasp, rest, away / REACH_SECONDS)
    points = place(states, grasp.scale) * flip
    return np.asarray(points @ frame.turn.as_matrix().swapaxes(1, 2) + frame.pos[:, None])


def _withdrawal(grasp: Grasp, rest: Floats, progress: Floats) -> Floats:
    """(T, 26) how the state differs from the closed one, on the way to `rest`. A reach is this in reverse."""
    travel = ease(progress, 0.08, 1)
    standoff = np.array([0, 0, _STANDOFF])
    change = ease(progress, 0, 0.34) * (grasp.opened - grasp.closed)
    change[:, :3] += 2 * travel * (1 - travel) * standoff + travel**2 * (rest - grasp.opened)[:3]
    change[:, 3:] += ease(progress, 0.4, 1) * (rest - grasp.opened)[3:]
    return change
