"""Departures from the human's timing. A robot that cannot copy a regrasp can often do without it.

Each hand has a clock of its own, which picks the demonstrated grasp that it takes on the object.
A hand that stops its clock keeps its grasp and moves with the object.
"""

from typing import NamedTuple

import numpy as np

from bimanual_core.arrays import Bools, Floats
from bimanual_sim.planning.controller import jump_clock
from bimanual_sim.planning.rollouts import Rollouts
from bimanual_sim.planning.task import LEAD


class Timing(NamedTuple):
    """Chances, for each hand at each stage."""

    keep: float = 0.0
    let_go: float = 0.15
    rejoin: float = 0.5
    """That a hand which lets go skips what it missed, instead of hurrying through it."""


def retime(
    rollouts: Rollouts,
    timing: Timing,
    rng: np.random.Generator,
    step: int,
    residual: Floats,
    keeping: Bools,
    free: Bools,
) -> None:
    """Update `residual` (P, H, R) and `keeping` (P, H) in place. Only the `free` (P,) rollouts take chances."""
    own = np.clip(step + np.round(residual[..., LEAD] / rollouts.layout.timestep).astype(int), 0, rollouts.steps)
    gripping = rollouts.task.touch[own, np.arange(keeping.shape[1])].max(-1) > 0.9
    keep, let_go, rejoin = (rng.random((3, *own.shape)) < np.reshape(timing, (3, 1, 1))) & free[:, None]
    for p, hand in np.argwhere(keeping & let_go & rejoin):
        jump_clock(rollouts.task, step, hand, own[p, hand], residual[p, hand])
    keeping[:] = np.where(keeping, ~let_go, keep & gripping)
