"""The planners by name."""

from collections.abc import Callable

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_sim.planning.gains import OPEN_LOOP
from bimanual_sim.planning.plain import PlainSampling, plain_sampling
from bimanual_sim.planning.rollouts import Plan, Rollouts
from bimanual_sim.planning.search import ATTEMPTS, search

Progress = Callable[[float], None]
"""Called with the share of the clip that is planned so far."""


def uncorrected(rollouts: Rollouts) -> Floats:
    """Controls that follow the Reference, whatever happens to the objects."""
    nothing = np.empty((0, rollouts.scene.model.nu))
    return rollouts.completed(Plan(nothing, rollouts.first_state, np.zeros(rollouts.residuals), OPEN_LOOP))


PLANNERS: dict[str, Callable[[Rollouts, int, Progress], Floats]] = {
    "default": lambda rollouts, seed, progress: rollouts.completed(search(rollouts, ATTEMPTS, seed, progress)),
    "plain": lambda rollouts, seed, progress: rollouts.completed(
        plain_sampling(rollouts, PlainSampling(), seed, progress)
    ),
    "none": lambda rollouts, seed, progress: uncorrected(rollouts),
}
