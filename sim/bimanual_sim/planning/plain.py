"""Plain sampling, the baseline: SPIDER's published CPU setting, with no feedback and no recovery."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bimanual_sim.planning.errors import LOST, NEVER_LOST
from bimanual_sim.planning.gains import OPEN_LOOP
from bimanual_sim.planning.noise import Noise, sample_noise
from bimanual_sim.planning.rollouts import Plan, Rollouts


@dataclass(frozen=True)
class PlainSampling:
    samples: int = 128
    iterations: int = 4
    horizon_steps: int = 40
    replan_steps: int = 5
    elite: float = 0.1
    noise: Noise = field(default_factory=lambda: Noise(0.005, 0.05, 0.0, 0.08, 0.08, 0.0, 0.0))


def plain_sampling(rollouts: Rollouts, settings: PlainSampling, seed: int, progress: Callable[[float], None]) -> Plan:
    """Up to the end of the task, or up to where an object is lost."""
    rng, state, ctrl = np.random.default_rng(seed), rollouts.first_state[None], []
    every_hand = np.ones(len(rollouts.reference.hands))
    plan = np.zeros((settings.horizon_steps // settings.replan_steps + 1, rollouts.residuals))
    # Noise is drawn at the horizon's middle and end, and is zero where the plan is already under way.
    hats = np.maximum(0, 1 - np.abs(np.linspace(0, 2, len(plan))[:, None] - [1, 2]))
    for start in range(0, rollouts.steps, settings.replan_steps):
        states = np.repeat(state, settings.samples, 0)
        for _ in range(settings.iterations):
            noise = sample_noise(settings.noise, rng, rollouts.reference, 2 * settings.samples, every_hand)
            plans = plan + hats @ noise.reshape(settings.samples, 2, -1)
            plans[0] = plan
            cost = rollouts.run(states, plans, start, settings.horizon_steps, OPEN_LOOP, NEVER_LOST).cost
            elite = np.argsort(cost, stable=True)[: max(round(settings.elite * settings.samples), 1)]
            plan = np.average(plans[elite], axis=0, weights=0.5 ** np.arange(len(elite)))
        step = rollouts.run(state, plan[None, :2], start, settings.replan_steps, OPEN_LOOP, LOST)
        if not np.isfinite(step.cost[0]):
            break
        state, plan = step.state, np.vstack([plan[1:], plan[-1:]])
        ctrl.append(step.ctrl[0])
        progress(start / rollouts.steps)
    planned = np.vstack([np.empty((0, rollouts.scene.model.nu)), *ctrl])
    return Plan(planned, state[0], plan[0], OPEN_LOOP)
