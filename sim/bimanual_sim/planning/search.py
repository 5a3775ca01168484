"""The default planner: a population of closed-loop rollouts that is thinned and regrown every tenth of a second.

When the whole population is lost, the search goes back along the best line so far and tries again. Each retry raises
the effort on the stages that it covers: more rollouts, bolder changes and looser limits. Easy stretches stay cheap.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_sim.planning.population import STAGE_STEPS, Breeding, Node, first_node, next_stage
from bimanual_sim.planning.rollouts import LOST, Rollouts

VARIED_GAINS = ("correct_rate", "correct_turn_rate", "squeeze_n", "reach_n", "cone", "tip_cost", "wrench_cost", "hinge_cost", "finger_stiffness", "follow_turn_share")


@dataclass(frozen=True)
class Search:
    breeding: Breeding = field(default_factory=Breeding)
    """For a stage that has given no trouble."""
    largest_population: int = 160
    growth: float = 1.4
    """Of the population with each retry."""
    first_limits: tuple[float, float, float] = (0.05, 0.5, 0.4)
    """Position, rotation and hinge errors at which a first try counts as lost."""
    loosen_over: int = 10
    """Retries after which the limits are the verdict's own."""
    rewinds: tuple[int, ...] = (5, 8, 12, 6, 18, 8, 5, 28)
    """Stages to go back on each retry, in rotation."""
    variety: float = 0.4
    """Spread of the logarithms of the gains that each retry draws afresh."""
    boldest: float = 4.0
    keep_chance: float = 0.08
    retries: int = 60
    """At one place."""
    steps_per_second: int = 400_000
    """The most physics steps to spend, for each second of motion."""


def search(rollouts: Rollouts, settings: Search, seed: int, progress: Callable[[float], None]) -> Floats:
    """Controls for the whole task, or for as much of it as could be tracked."""
    rng, stages = np.random.default_rng(seed), -(-rollouts.steps // STAGE_STEPS)
    budget = rollouts.steps_taken + settings.steps_per_second * max(rollouts.steps * rollouts.layout.timestep, 10.0)
    effort, failures = np.zeros(stages, int), np.zeros(stages, int)
    best, style = first_node(rollouts), settings.breeding
    alive, guide, incumbent, nested = [best], [], [best], 0
    while alive[0].stage < stages:
        leader = alive[0]
        alive = next_stage(rollouts, _at_effort(settings, style, effort[leader.stage]), rng, alive, guide)
        if alive and alive[0].merit > best.merit:
            best = alive[0]
            progress(best.stage / stages)
        if alive:
            continue
        line, incumbent = leader.line(), best.line()
        # A try that was doing better than the best line until it fell is worth mending itself.
        compared = max(min(leader.stage - 3, best.stage), 0)
        mend = nested < 2 and leader.stage < best.stage - 4 and line[compared].merit > incumbent[compared].merit + 0.3
        line, nested = (line, nested + 1) if mend else (incumbent, 0)
        end = line[-1].stage
        retries = failures[end]
        if failures[best.stage] >= settings.retries or rollouts.steps_taken > budget:
            return np.vstack([node.ctrl for node in incumbent])
        failures[max(end - 3, 0) : end + 4] += 1
        # Errors often start long before they end a line.
        sound = max(node.stage for node in line if node.sound)
        aim = sound if retries % 2 and not mend else end
        back = max(aim - settings.rewinds[retries // 2 % len(settings.rewinds)], 0)
        effort[back : aim + 6] = np.maximum(effort[back : aim + 6], retries + 1)
        alive, guide = [line[back]], line if rng.random() < 0.4 else []
        style = _draw_style(settings, rng, retries)
        if LOG: print(f" {leader.stage}/{end}>{back} r{retries}", end="")
    return np.vstack([node.ctrl for node in alive[0].line()])

LOG = False


def _draw_style(settings: Search, rng: np.random.Generator, retries: int) -> Breeding:
    """No one setting suits every grasp, so each retry has its own."""
    usual, daring = settings.breeding, min(retries / 6, 1.0)
    gains = {name: getattr(usual.gains, name) * rng.lognormal(0.0, daring * settings.variety) for name in VARIED_GAINS}
    return usual._replace(
        gains=usual.gains._replace(**gains),
        boldness=1.3 * settings.boldest ** (daring * rng.random()),
        keep_chance=settings.keep_chance * (retries >= 3 and rng.random() < 0.5),
    )


def _at_effort(settings: Search, style: Breeding, effort: int) -> Breeding:
    usual, loose = settings.breeding, min(effort / settings.loosen_over, 1.0)
    return (style if effort else usual)._replace(
        size=round(min(usual.size * settings.growth**effort, settings.largest_population)),
        limits=(1 - loose) * np.array(settings.first_limits) + loose * LOST,
    )
