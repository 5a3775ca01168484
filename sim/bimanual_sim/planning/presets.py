"""The planners by name."""

from collections.abc import Callable

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_sim.planning.errors import NEVER_LOST
from bimanual_sim.planning.gains import OPEN_LOOP
from bimanual_sim.planning.plain import PlainSampling, plain_sampling
from bimanual_sim.planning.rollouts import Rollouts
from bimanual_sim.planning.search import ATTEMPTS, search

Progress = Callable[[float], None]
"""Called with the share of the clip that is planned so far."""

PLANNERS: dict[str, Callable[[Rollouts, int, Progress], Floats]] = {
    "default": lambda rollouts, seed, progress: search(rollouts, ATTEMPTS, seed, progress),
    "plain": lambda rollouts, seed, progress: plain_sampling(rollouts, PlainSampling(), seed, progress),
    "none": lambda rollouts, seed, progress: np.empty((0, rollouts.scene.model.nu)),
}
"""Each gives controls for as much of the task as it could track."""


def plan(rollouts: Rollouts, planner: str, seed: int, progress: Progress) -> tuple[Floats, Floats]:
    """The planner's controls, and those that follow the Reference whatever happens to the objects.

    Past the end of a failed plan the first are the second, so that the video shows the loss.
    """
    state, no_residual = rollouts.first_state[None], np.zeros((1, 2, rollouts.residuals))
    uncorrected = rollouts.run(state, no_residual, 0, rollouts.steps, OPEN_LOOP, NEVER_LOST).ctrl[0]
    planned = PLANNERS[planner](rollouts, seed, progress)
    return np.vstack([planned, uncorrected[len(planned) :]]), uncorrected
