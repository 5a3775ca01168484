"""One stage of the search. Rollouts that track well have children, each with a slowly wandering residual."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bimanual_core.arrays import Bools, Floats, Ints
from bimanual_sim.planning.errors import LOST, OVERLAP
from bimanual_sim.planning.gains import Gains
from bimanual_sim.planning.noise import Noise, sample_noise
from bimanual_sim.planning.rollouts import Rollouts
from bimanual_sim.planning.task import LEAD
from bimanual_sim.planning.timing import Timing, retime

STAGE_STEPS = 10
MERIT_WEIGHTS = np.array([0.5, 0.5, 0.5, 0.2, 0.2])
"""On the tracking errors, in units of their mean limits."""
SOUND_ERRORS, SOUND_LEAD_S, SOUND_USE = np.array([1.0, 0.7, 1.0, 1.0, 1.0]), 0.3, 0.8
HEAD_START = 0.4
"""Share of the whole clip's allowance of mean error that a line may use up at once."""


class Breeding(NamedTuple):
    size: int = 16
    gains: Gains = Gains()
    noise: Noise = Noise()
    boldness: float = 1.0
    """Multiplies the noise."""
    timing: Timing = Timing()
    lead_cost: float = 0.2
    """For each second that a hand runs early or late."""
    scarcity_cost: float = 4.0
    """On an error of its mean limit, when the verdict's allowance for it is all but spent."""
    persistence: float = 0.89
    """Share of a residual that lasts into the next stage."""
    memory: float = 0.68
    """Share of a rollout's score that does."""
    selection: float = 0.8
    """Scores this share above the best, plus the floor, have 1/e as many children."""
    selection_floor: float = 0.51
    slipped_cost: float = np.inf
    """A cost above this, for each hand, counts as trouble even while the objects are on their paths."""
    limits: Floats = LOST


@dataclass(frozen=True, slots=True)
class Node:
    """A rollout at the end of a stage."""

    parent: "Node | None"
    stage: int
    state: Floats
    residual: Floats
    """(H, R / H)"""
    keeping: Bools
    """For each hand, whether it is keeping its grasp."""
    ctrl: Floats
    errors: Floats
    spent: Floats
    """The errors summed over the stages so far, in units of their mean limits."""
    score: float
    """Recent cost, which ranks a population."""
    merit: float
    """Up to 1 for each stage so far, which ranks lines of any length."""
    sound: bool
    """Whether the line is not yet in trouble."""

    def line(self) -> list["Node"]:
        """Its ancestors from the start, and itself."""
        nodes = [self]
        while nodes[-1].parent:
            nodes.append(nodes[-1].parent)
        return nodes[::-1]


def first_node(rollouts: Rollouts) -> Node:
    hands = len(rollouts.reference.hands)
    residual, ctrl = np.zeros((hands, rollouts.residuals // hands)), np.empty((0, rollouts.scene.model.nu))
    no_errors = np.zeros_like(rollouts.mean_limits)
    return Node(
        None, 0, rollouts.first_state, residual, np.zeros(hands, bool), ctrl, no_errors, no_errors, 0.0, 0.0, True
    )


def next_stage(
    rollouts: Rollouts, breeding: Breeding, rng: np.random.Generator, alive: list[Node], guide: list[Node]
) -> list[Node]:
    """The children that are not lost, best first. Residuals wander about the guide's, as far as that reaches."""
    stage, dt = alive[0].stage, rollouts.layout.timestep
    start = stage * STAGE_STEPS
    nearness = rollouts.task.anchor[start : start + 2 * STAGE_STEPS].sum(-1).max(0)
    nearness = np.maximum(nearness, alive[0].residual[:, LEAD] < -0.1)
    chosen = _choose_parents(breeding, rng, alive, breeding.size if nearness.any() else 1)
    parents, eldest = [alive[i] for i in chosen], np.diff(chosen, prepend=-1) != 0
    residual, keeping = np.array([p.residual for p in parents]), np.array([p.keeping for p in parents])
    retime(rollouts, breeding.timing, rng, start, residual, keeping, free=~eldest)

    wander = breeding.boldness * sample_noise(breeding.noise, rng, rollouts.reference, len(parents), nearness)
    wander[eldest] *= 0.3
    now, then = (guide[stage].residual, guide[stage + 1].residual) if stage + 1 < len(guide) else (0.0, 0.0)
    target = then + breeding.persistence * (residual - now) + wander.reshape(residual.shape)
    target[keeping, LEAD] = residual[keeping, LEAD] - STAGE_STEPS * dt

    limits = np.clip(1.2 * alive[0].errors[:3], breeding.limits, LOST)
    knots = np.stack([residual, target], 1).reshape(len(parents), 2, -1)
    batch = rollouts.run(np.array([p.state for p in parents]), knots, start, STAGE_STEPS, breeding.gains, limits)

    stages, lead = rollouts.steps / STAGE_STEPS, np.abs(target[..., LEAD]).sum(1)
    errors = batch.errors / rollouts.mean_limits
    tracking, spent = errors[:, :OVERLAP], np.array([p.spent for p in parents]) + errors
    used = spent / (HEAD_START * stages + (1 - HEAD_START) * (stage + 1))
    cost = batch.cost + breeding.lead_cost * lead + breeding.scarcity_cost * (used**3 * errors).sum(1)
    scores = breeding.memory * np.array([p.score for p in parents]) + (1 - breeding.memory) * cost
    scores[(used > 1).any(1)] = np.inf
    slipped = np.nan_to_num(batch.cost, posinf=0.0) / (breeding.slipped_cost * len(nearness))
    merit = np.array([p.merit for p in parents]) + 1 / (1 + tracking**2 @ MERIT_WEIGHTS + (lead**2 + slipped**2) / 2)
    sound = (tracking < SOUND_ERRORS).all(1) & (slipped < 1) & (lead < SOUND_LEAD_S) & (used < SOUND_USE).all(1)
    # Copies, so that one surviving line does not keep every batch alive.
    return [
        Node(
            parents[i],
            stage + 1,
            batch.state[i].copy(),
            target[i].copy(),
            keeping[i].copy(),
            batch.ctrl[i].copy(),
            batch.errors[i].copy(),
            spent[i].copy(),
            scores[i],
            merit[i],
            sound[i],
        )
        for i in np.argsort(scores, stable=True)
        if np.isfinite(scores[i])
    ]


def _choose_parents(breeding: Breeding, rng: np.random.Generator, alive: list[Node], count: int) -> Ints:
    """Systematic resampling, in rising order. The best rollout always has a child."""
    scores = np.array([node.score for node in alive])
    weights = np.exp((scores[0] - scores) / (breeding.selection * scores[0] + breeding.selection_floor))
    parents = np.searchsorted(np.cumsum(weights), (np.arange(count) + rng.random()) / count * weights.sum())
    parents[0] = 0
    return np.asarray(np.minimum(parents, len(alive) - 1))
