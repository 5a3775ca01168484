"""How often saved controls still do the task when the objects are not quite as planned."""

import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import mujoco
import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.compiled import kernel
from bimanual_core.metrics import LOST_POSITION_M, tracking_failure, wanted_poses
from bimanual_core.reference import Reference
from bimanual_core.spatial import norm, quaternion, store, subtract, vector
from bimanual_sim.physics import World, mj_step1, mj_step2, view
from bimanual_sim.verification import Replay

TRIALS = 20
MISPLACED_M = 0.003
"""Along each level axis, at most."""
MISJUDGED = 0.2
"""The share by which mass and friction are off, at most."""


def robustness(replay: Replay, reference: Reference, seed: int, threads: int = 1, trials: int = TRIALS) -> float:
    """The share of open-loop replays that stay tracked."""
    demo, model, rollout = reference.demonstration, replay.model, replay.rollout
    bodies = np.array([model.body(part.name).id for part in demo.objects])
    free = model.jnt_qposadr[model.body_jntadr[bodies[np.array(demo.parents) < 0]]]
    wanted = wanted_poses(demo, np.minimum(np.arange(len(replay.ctrl)) * rollout.timestep, demo.seconds))[0]

    def tracked(rng: np.random.Generator) -> bool:
        varied, (heavier, rougher) = copy.copy(model), rng.uniform(1 - MISJUDGED, 1 + MISJUDGED, 2)
        varied.body_mass[bodies] *= heavier
        varied.body_inertia[bodies] *= heavier
        varied.geom_friction[:] *= rougher
        mujoco.mj_setConst(varied, mujoco.MjData(varied))
        data, poses = mujoco.MjData(varied), np.empty((*wanted.shape[:2], 7))
        data.qpos[:] = rollout.qpos[0]
        data.qpos[free[:, None] + [0, 1]] += rng.uniform(-MISPLACED_M, MISPLACED_M, (len(free), 2))
        if not _play(view(varied, data), np.array(replay.ctrl), bodies, wanted, poses):
            return False
        return not tracking_failure(reference, replace(rollout, object_pos=poses[..., :3], object_quat=poses[..., 3:]))

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(tracked, np.random.default_rng(seed).spawn(trials))) / trials


@kernel
def _play(world: World, ctrl: Floats, bodies: Ints, wanted: Floats, poses: Floats) -> bool:
    """Fill the objects' poses. Gives up, with False, when one is far off its path."""
    for step in range(len(ctrl)):
        for i in range(ctrl.shape[1]):
            world.ctrl[i] = ctrl[step, i]
        mj_step1(world.model, world.data)
        mj_step2(world.model, world.data)
        for k, body in enumerate(bodies):
            store(poses[step, k], 0, vector(world.xpos[body], 0))
            store(poses[step, k], 3, quaternion(world.xquat[body], 0))
            if not norm(subtract(vector(world.xpos[body], 0), vector(wanted[step, k], 0))) <= LOST_POSITION_M:
                return False
    return True
