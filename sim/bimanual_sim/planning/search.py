"""The default planner: a population of closed-loop rollouts that is thinned and regrown every tenth of a second.

When the whole population is lost, the search goes back along the best line so far and tries again. Each retry raises
the effort on the stages that it covers: more rollouts, bolder changes and looser limits. Easy stretches stay cheap.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from bimanual_sim.planning.errors import LOST
from bimanual_sim.planning.population import STAGE_STEPS, Breeding, Node, first_node, next_stage
from bimanual_sim.planning.rollouts import Plan, Rollouts
from bimanual_sim.planning.timing import Timing

VARIED_GAINS = (
    *("correct_rate", "correct_turn_rate", "follow_turn_share", "squeeze_n", "reach_n", "cone", "finger_stiffness"),
    *("tip_cost", "wrench_cost", "hinge_cost"),
)
SAME_PLACE = 3
"""Losses this many stages apart count as one trouble."""
SHORTEST_BUDGET_S = 10.0


@dataclass(frozen=True)
class Search:
    breeding: Breeding = field(default_factory=Breeding)
    """For a stage that has given no trouble."""
    largest_population: int = 128
    growth: float = 1.4
    """Of the population with each retry."""
    first_limits: tuple[float, float, float] = (0.05, 0.5, 0.4)
    """Position, rotation and hinge errors at which a first try counts as lost."""
    loosen_over: int = 10
    """Retries after which the limits are the verdict's own."""
    rewinds: tuple[int, ...] = (6, 9, 13, 7, 18, 11, 5, 13)
    """Stages to go back, in rotation."""
    variety: float = 0.4
    """Spread of the logarithms of the gains that each retry draws afresh."""
    boldest: float = 2.5
    keep_chance: float = 0.12
    retries: int = 22
    """At one place, after which the line that leads there is given up."""
    fresh_start_stages: int = 15
    """How much further back each fresh start begins."""
    fresh_starts: int = 7
    """Without getting further."""
    steps_per_second: tuple[int, int] = (240_000, 120_000)
    """The most physics steps to spend for each second of motion, with one hand and with two."""


ATTEMPTS = (Search(), Search(Breeding(slipped_cost=8.0), steps_per_second=(300_000, 40_000)))
"""The first accepts any grasp that tracks, since many clips need one unlike the human's. The second takes
fingertips that have slid by centimetres as trouble, which saves clips where a grasp slowly works loose."""


def search(rollouts: Rollouts, attempts: Sequence[Search], seed: int, progress: Callable[[float], None]) -> Plan:
    """For the whole task, or for as much of it as any attempt could track."""
    rng, furthest = np.random.default_rng(seed), first_node(rollouts)
    for settings in attempts:
        run = _Search(rollouts, settings, rng, progress)
        furthest = max(furthest, run.attempt(), key=lambda node: node.stage)
        if furthest.stage == run.stages:
            break
    planned = np.vstack([node.ctrl for node in furthest.line()])
    return Plan(planned, furthest.state, furthest.residual.ravel(), attempts[0].breeding.gains)


def _last_sound(line: list[Node]) -> int:
    return max(node.stage for node in line if node.sound)


class _Search:
    def __init__(
        self, rollouts: Rollouts, settings: Search, rng: np.random.Generator, progress: Callable[[float], None]
    ) -> None:
        self.rollouts, self.settings, self.rng, self.progress = rollouts, settings, rng, progress
        self.stages = -(-rollouts.steps // STAGE_STEPS)
        self.effort = np.zeros(self.stages, int)
        seconds = max(rollouts.steps * rollouts.layout.timestep, SHORTEST_BUDGET_S)
        self.last_step = rollouts.steps_taken + seconds * settings.steps_per_second[len(rollouts.reference.hands) - 1]

    def out_of_steps(self) -> bool:
        return self.rollouts.steps_taken > self.last_step

    def attempt(self) -> Node:
        """The end of a whole line, or else the best node that was reached."""
        best = start = first_node(self.rollouts)
        fresh_starts = 0
        while (reached := self.extend(start)).stage < self.stages:
            fresh_starts = 1 if reached.stage > best.stage + SAME_PLACE else fresh_starts + 1
            best = max(best, reached, key=lambda node: node.merit)
            if fresh_starts > self.settings.fresh_starts or self.out_of_steps():
                return best
            # Retries cannot mend a line whose flaw lies before them, and its merit would outrank every rival's start.
            line = best.line()
            start = line[max(_last_sound(line) - fresh_starts * self.settings.fresh_start_stages, 0)]
        return reached

    def extend(self, start: Node) -> Node:
        """The end of a whole line through `start` or one of its ancestors, or else the best node that was reached."""
        settings, failures, mendings = self.settings, np.zeros(self.stages, int), 0
        self.effort = np.minimum(self.effort, settings.loosen_over // 2)
        best, leader = start, start
        style, guide = self._draw_style(0), list[Node]()
        while True:
            alive = [leader]
            while alive := next_stage(self.rollouts, self._at(leader.stage, style), self.rng, alive, guide):
                leader = alive[0]
                if leader.stage == self.stages:
                    return leader
                if leader.merit > best.merit:
                    best = leader
                    self.progress(best.stage / self.stages)
            if failures[best.stage] >= settings.retries or self.out_of_steps():
                return best
            # A try that was doing better than the best line until it fell is worth mending itself.
            line, rival, before = best.line(), leader.line(), max(leader.stage - SAME_PLACE, 0)
            mend = (
                mendings < 2
                and leader.stage < best.stage - SAME_PLACE
                and rival[before].merit > line[before].merit + 0.3
            )
            line, mendings = (rival, mendings + 1) if mend else (line, 0)
            end = line[-1].stage
            retries = int(failures[end])
            failures[max(end - SAME_PLACE, 0) : end + SAME_PLACE + 1] += 1
            # Errors often start long before they end a line.
            aim = _last_sound(line) if retries % 2 and not mend else end
            back = max(aim - settings.rewinds[retries // 2 % len(settings.rewinds)], 0)
            covered = self.effort[back : aim + 2 * SAME_PLACE]
            np.maximum(covered, retries + 1, out=covered)
            leader, guide, style = line[back], line if self.rng.random() < 0.55 else [], self._draw_style(retries)

    def _draw_style(self, retries: int) -> Breeding:
        """No one setting suits every grasp, so each retry has its own."""
        settings, rng, usual, daring = self.settings, self.rng, self.settings.breeding, min(retries / 6, 1.0)
        gains = {
            name: getattr(usual.gains, name) * rng.lognormal(0, daring * settings.variety) for name in VARIED_GAINS
        }
        return usual._replace(
            gains=usual.gains._replace(**gains),
            noise=usual.noise._replace(spread=0.7),
            boldness=1.2 * settings.boldest ** (daring * rng.random()),
            timing=Timing(settings.keep_chance * (retries >= 2 and rng.random() < 0.55), rng.uniform(0.03, 0.35)),
        )

    def _at(self, stage: int, style: Breeding) -> Breeding:
        settings, effort = self.settings, self.effort[stage]
        loose = min(effort / settings.loosen_over, 1.0)
        return (style if effort else settings.breeding)._replace(
            size=round(min(settings.breeding.size * settings.growth ** min(effort, 50), settings.largest_population)),
            limits=(1 - loose) * np.array(settings.first_limits) + loose * LOST,
        )
