"""Demonstration to Execution: clean, retarget, screen, plan and verify."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cleanup import clean
from bimanual_core.demonstration import Demonstration
from bimanual_core.distance_field import distance_fields
from bimanual_core.errors import InputError
from bimanual_core.execution import Execution
from bimanual_core.hands import load_hand
from bimanual_core.table import infer_table
from bimanual_sim.planning.errors import NEVER_LOST
from bimanual_sim.planning.gains import OPEN_LOOP
from bimanual_sim.planning.plain import PlainSampling, plain_sampling
from bimanual_sim.planning.rollouts import Rollouts
from bimanual_sim.planning.search import ATTEMPTS, search
from bimanual_sim.retargeting import OBJECTIVES, retarget
from bimanual_sim.scene import build_scene
from bimanual_sim.screening import screen
from bimanual_sim.verification import verify

Progress = Callable[[float], None]
"""Called with the share of the clip that is planned so far."""


def _uncorrected(rollouts: Rollouts) -> Floats:
    """Controls that follow the Reference, whatever happens to the objects."""
    state, no_residual = rollouts.first_state[None], np.zeros((1, 2, rollouts.residuals))
    return np.asarray(rollouts.run(state, no_residual, 0, rollouts.steps, OPEN_LOOP, NEVER_LOST).ctrl[0])


PLANNERS: dict[str, Callable[[Rollouts, int, Progress], Floats]] = {
    "default": lambda rollouts, seed, progress: search(rollouts, ATTEMPTS, seed, progress),
    "plain": lambda rollouts, seed, progress: plain_sampling(rollouts, PlainSampling(), seed, progress),
    "none": lambda rollouts, seed, progress: _uncorrected(rollouts),
}


def transfer(
    demonstration: Demonstration,
    robot: str | Path = "wuji",
    *,
    planner: str = "default",
    retargeting: str = "default",
    seed: int = 0,
    threads: int = 1,
    progress: Progress = lambda share: None,
) -> Execution:
    """A failed transfer is an Execution too: the best attempt, with its failure. `threads` never changes the result."""
    for kind, name, names in (("planner", planner, PLANNERS), ("retargeting", retargeting, OBJECTIVES)):
        if name not in names:
            raise InputError(name, f"there is no such {kind} preset", f"Choose one of {', '.join(names)}")
    models = {side: load_hand(robot, side) for side in demonstration.hands}
    demo = clean(demonstration)
    fields = distance_fields(demo.objects)
    reference = retarget(demo, infer_table(demo), models, fields, OBJECTIVES[retargeting])
    scene = build_scene(reference)
    with Rollouts(scene, reference, fields, threads) as rollouts:
        uncorrected = _uncorrected(rollouts)
        planned = PLANNERS[planner](rollouts, seed, progress)
    # Past the end of a failed plan the hands follow the Reference, so that the video shows the loss.
    ctrl = np.vstack([planned, uncorrected[len(planned) :]])
    screening = screen(reference, verify(scene.xml, scene.qpos0, uncorrected, reference)[0])
    rollout, failure = verify(scene.xml, scene.qpos0, ctrl, reference)
    robot_name = next(iter(models.values())).name
    settings: dict[str, str | int | float] = {"robot": robot_name, "planner": planner, "retargeting": retargeting}
    return Execution(reference, scene.xml, scene.qpos0, ctrl, rollout, failure, screening, settings | {"seed": seed})
