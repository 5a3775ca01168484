"""The planners by name."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_sim.planning.gains import OPEN_LOOP
from bimanual_sim.planning.plain import PlainSampling, plain_sampling
from bimanual_sim.planning.rollouts import Plan, Rollouts
from bimanual_sim.planning.search import ATTEMPTS, search

PLANNERS = ("default", "plain", "none")

Progress = Callable[[float], None]
"""Called with the share of the clip that is planned so far."""


def uncorrected(rollouts: Rollouts) -> Floats:
    """Controls that follow the Reference, whatever happens to the objects."""
    nothing = np.empty((0, rollouts.scene.model.nu))
    return rollouts.completed(Plan(nothing, rollouts.first_state, np.zeros(rollouts.residuals), OPEN_LOOP))


def plan(rollouts: Rollouts, planner: str, seed: int, progress: Progress, budget: float = 1.0) -> Floats:
    """Controls for the whole task. `budget` multiplies the steps that the default planner may spend."""
    if planner == "none":
        return uncorrected(rollouts)
    if planner == "plain":
        return rollouts.completed(plain_sampling(rollouts, PlainSampling(), seed, progress))
    attempts = [replace(one, steps_per_second=tuple(np.multiply(one.steps_per_second, budget))) for one in ATTEMPTS]
    return rollouts.completed(search(rollouts, attempts, seed, progress))
