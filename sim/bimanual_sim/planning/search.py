"""The default planner: a population of closed-loop rollouts that is thinned and regrown every tenth of a second.

Each rollout carries a slowly wandering residual. Those that track well have children and the lost ones stop, so
no step is simulated twice while things go well. When all are lost, the search goes back along the best line and
tries again with more rollouts, more noise and looser limits.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_sim.planning.gains import Gains
from bimanual_sim.planning.noise import Noise, sample_noise
from bimanual_sim.planning.rollouts import LOST, Rollouts

STAGE_STEPS = 10


@dataclass(frozen=True)
class Search:
    gains: Gains = Gains()
    noise: Noise = Noise()
    population: int = 12
    largest_population: int = 256
    growth: float = 1.6
    """Of the population with each retry."""
    shrink: float = 0.85
    """Of the population with each stage once the trouble is behind."""
    persistence: float = 0.9
    """Share of a residual that lasts into the next stage."""
    memory: float = 0.6
    """Share of a rollout's score that does."""
    selection: float = 0.25
    """Scores this share above the best, plus the floor, have 1/e as many children."""
    selection_floor: float = 0.3
    first_limits: tuple[float, float, float] = (0.05, 0.5, 0.4)
    """Position, rotation and hinge errors at which a first try counts as lost."""
    loosen_over: int = 6
    rewinds: tuple[int, ...] = (5, 8, 5, 12, 7, 18, 5, 10, 28)
    """Stages to go back on each retry, in rotation."""
    retries: int = 27
    """At one place."""
    steps_per_second: int = 400_000
    """The most physics steps to spend, for each second of motion."""


@dataclass(frozen=True, slots=True)
class Node:
    """A rollout at the end of a stage."""

    parent: "Node | None"
    stage: int
    state: Floats
    residual: Floats
    ctrl: Floats
    score: float

    def line(self) -> list["Node"]:
        """Its ancestors from the start, and itself."""
        nodes = [self]
        while nodes[-1].parent:
            nodes.append(nodes[-1].parent)
        return nodes[::-1]


def search(rollouts: Rollouts, settings: Search, seed: int, progress: Callable[[float], None]) -> Floats:
    """Controls for the whole task, or for as much of it as could be tracked."""
    rng, stages = np.random.default_rng(seed), -(-rollouts.steps // STAGE_STEPS)
    budget = rollouts.steps_taken + settings.steps_per_second * max(rollouts.steps * rollouts.layout.timestep, 5.0)
    start = Node(None, 0, rollouts.first_state, np.zeros(rollouts.residuals), np.empty((0, rollouts.scene.model.nu)), 0.0)
    best, alive, guide = start, [start], [start]
    size, retries, trouble = float(settings.population), 0, 0
    while alive[0].stage < stages:
        stage = alive[0].stage
        if stage > trouble + 3:
            retries, size = 0, max(size * settings.shrink, settings.population)
        alive = _next_stage(rollouts, settings, rng, alive, guide, round(size), retries)
        if alive:
            if (alive[0].stage, -alive[0].score) > (best.stage, -best.score):
                best = alive[0]
                progress(best.stage / stages)
            continue
        if retries >= settings.retries or rollouts.steps_taken > budget:
            break
        line = best.line()
        trouble, back = best.stage, settings.rewinds[retries % len(settings.rewinds)]
        retries += 1
        alive = [line[max(trouble - back, 0)]]
        guide = line if retries % 2 else []
        size = min(max(size, settings.population * settings.growth**retries), settings.largest_population)
        if LOG: print(f"  {stage}/{trouble} r{retries} K{size:.0f} s{best.score:.1f}", end="")
    return np.vstack([node.ctrl for node in best.line()])

LOG = False


def _next_stage(
    rollouts: Rollouts,
    settings: Search,
    rng: np.random.Generator,
    alive: list[Node],
    guide: list[Node],
    size: int,
    retries: int,
) -> list[Node]:
    """The children that are not lost, best first. Residuals wander about the guide's, where it reaches."""
    stage = alive[0].stage
    start = stage * STAGE_STEPS
    nearness = rollouts.task.anchor[start : start + 2 * STAGE_STEPS].sum(-1).max(0)
    parents = _choose_parents(settings, rng, alive, size if nearness.any() else 1)
    residual = np.array([alive[p].residual for p in parents])
    wander = sample_noise(settings.noise, rng, rollouts.reference, len(parents), nearness)
    wander *= 1 + min(retries, 10) / 10
    wander[np.diff(parents, prepend=-1) != 0] *= 0.0 if retries == 0 else 0.3
    now, then = (guide[stage].residual, guide[stage + 1].residual) if stage + 1 < len(guide) else (0.0, 0.0)
    target = then + settings.persistence * (residual - now) + wander
    loose = min(retries / settings.loosen_over, 1.0)
    limits = (1 - loose) * np.array(settings.first_limits) + loose * LOST
    limits = np.clip(alive[0].state[-3:] * 1.2, limits, LOST)
    states = np.array([alive[p].state for p in parents])
    batch = rollouts.run(states, np.stack([residual, target], 1), start, STAGE_STEPS, settings.gains, limits)
    scores = settings.memory * np.array([alive[p].score for p in parents]) + (1 - settings.memory) * batch.cost
    return [
        Node(alive[parents[i]], stage + 1, batch.state[i].copy(), target[i].copy(), batch.ctrl[i].copy(), scores[i])
        for i in np.argsort(scores, stable=True)
        if np.isfinite(scores[i])
    ]


def _choose_parents(settings: Search, rng: np.random.Generator, alive: list[Node], count: int) -> Ints:
    """Systematic resampling, in rising order. The best rollout always has a child."""
    scores = np.array([node.score for node in alive])
    weights = np.exp((scores[0] - scores) / (settings.selection * scores[0] + settings.selection_floor))
    parents = np.searchsorted(np.cumsum(weights), (np.arange(count) + rng.random()) / count * weights.sum())
    parents[0] = 0
    return np.minimum(parents, len(alive) - 1)
