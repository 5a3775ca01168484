"""A Reference to an Execution on a cell: stage it, plan with the arms in the loop, and verify."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import mujoco
import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cell import Cell
from bimanual_core.demonstration import Demonstration
from bimanual_core.distance_field import DistanceFields
from bimanual_core.execution import Execution, Failure, Staging
from bimanual_core.reference import Reference
from bimanual_sim.arms.limits import unsafe_commands, unsafe_motion
from bimanual_sim.arms.scene import cell_scene, driven_joints
from bimanual_sim.arms.staging import Staged, stage
from bimanual_sim.mjcf import TIMESTEP_S, Scene
from bimanual_sim.planning.presets import Progress, plan, uncorrected
from bimanual_sim.planning.rollouts import Rollouts
from bimanual_sim.planning.steering import new_steering
from bimanual_sim.planning.task import build_task, with_wrists
from bimanual_sim.retargeting import Objective
from bimanual_sim.robustness import robustness
from bimanual_sim.scene import build_scene
from bimanual_sim.screening import screen
from bimanual_sim.verification import Replay, judge, play

ROUNDS = ((1.0, 0.4), (1.4, 0.4), (1.0, 1.2))
"""Each stages the task afresh: its least slow-down over the first round's, and its share of the floating hands' steps
for each second of clip. The search's cost has a long tail, so two short rounds come before a long one."""
MOST_PLANS, CHOOSING_TRIALS, STURDY = 4, 8, 0.85
"""Plans differ widely in robustness, so a fragile one is planned again and the sturdiest is kept."""
REPLANNING_BUDGET = 0.04
SPARE_STEPS = 80
"""No further plan is begun once this many times the task's own steps are spent."""

Approach = Callable[[Cell, Demonstration, Floats], Failure | None]
"""Why the robot cannot get from home to these angles, among the objects as they start."""


class _Candidate(NamedTuple):
    score: float
    replay: Replay
    targets: Floats
    failure: Failure | None


def transfer_to_cell(
    reference: Reference,
    cell: Cell,
    fields: DistanceFields,
    objective: Objective,
    planner: str,
    seed: int,
    threads: int,
    progress: Progress,
    approach: Approach | None,
) -> Execution:
    """The first round that is verified, or else the one that got furthest. The Execution has no settings yet."""
    failed, first_scale = list[tuple[float, Execution]](), 1.0
    for number, (slower, budget) in enumerate(ROUNDS if planner == "default" else ROUNDS[:1]):
        staged = stage(reference, cell, fields, objective, seed + (number << 32), slower * first_scale)
        first_scale = first_scale if number else staged.time_scale
        execution = _execute(staged, cell, fields, planner, budget, seed, threads, progress, approach)
        if not execution.failure:
            return execution
        failed.append((-1.0 if staged.refusal else execution.failure.time / staged.time_scale, execution))
    return max(failed, key=lambda attempt: attempt[0])[1]


def _execute(
    staged: Staged,
    cell: Cell,
    fields: DistanceFields,
    planner: str,
    budget: float,
    seed: int,
    threads: int,
    progress: Progress,
    approach: Approach | None,
) -> Execution:
    reference, refusal = staged.reference, staged.refusal
    with arm_rollouts(staged, cell, fields, threads) as rollouts:
        scene, unplanned = rollouts.scene, uncorrected(rollouts)
        if approach and not refusal:
            (start,) = _whole_cell(scene, cell, scene.qpos0[None, : scene.model.nu])
            refusal = approach(cell, reference.demonstration, start)

        def attempt(number: int) -> _Candidate:
            share = (REPLANNING_BUDGET if number else budget) / staged.time_scale
            ctrl = unplanned if refusal else plan(rollouts, planner, seed + (number << 32), progress, share)
            replay = play(scene.xml, scene.qpos0, ctrl, reference)
            targets = _whole_cell(scene, cell, np.vstack([scene.qpos0[: scene.model.nu], ctrl]))
            failure = refusal or judge(replay, reference, unsafe_motion(replay, cell, reference, fields))
            failure = failure or next(unsafe_commands(targets, cell, TIMESTEP_S), None)
            # Trials of their own, or choosing the best plan would flatter the figure that is reported.
            score = -1.0 if failure else robustness(replay, reference, seed + (1 << 32), threads, CHOOSING_TRIALS)
            return _Candidate(score, replay, targets, failure)

        best = attempt(0)
        for number in range(1, MOST_PLANS):
            if best.failure or best.score >= STURDY or rollouts.steps_taken > SPARE_STEPS * rollouts.steps:
                break
            best = max(best, attempt(number), key=lambda candidate: candidate.score)
    _, replay, targets, failure = best
    screening = screen(reference, play(scene.xml, scene.qpos0, unplanned, reference).rollout)
    staging = Staging(
        cell=replace(cell, devices=tuple(replace(device, address=None) for device in cell.devices)),
        world_from_clip=staged.world_from_clip,
        clip_start=staged.clip_start,
        time_scale=staged.time_scale,
        targets=targets,
        angles=_whole_cell(scene, cell, replay.rollout.qpos[:, : scene.model.nu]),
        robustness=0.0 if failure else robustness(replay, reference, seed, threads),
    )
    return Execution(reference, scene.xml, scene.qpos0, replay.ctrl, replay.rollout, failure, screening, {}, staging)


def arm_rollouts(staged: Staged, cell: Cell, fields: DistanceFields, threads: int) -> Rollouts:
    reference = staged.reference
    scene = cell_scene(cell, reference.demonstration, reference.hands)
    task = build_task(build_scene(reference), reference, fields)
    times = np.minimum(np.arange(len(task.pose)) * TIMESTEP_S, staged.angles.x[-1])
    steering = new_steering(scene, cell, reference, staged.angles(times), staged.angles(times, 1))
    poses = np.tile(scene.qpos0, (len(times), 1))
    poses[:, steering.rig.dof] = steering.path
    task = with_wrists(task, _palm_poses(scene, steering.rig.palm_body, poses))
    return Rollouts(replace(scene, qpos0=poses[0]), reference, fields, threads, (task, steering))


def _whole_cell(scene: Scene, cell: Cell, rows: Floats) -> Floats:
    """Rows of the scene's joints, with the idle ones at home."""
    whole = np.tile(cell.home, (len(rows), 1))
    whole[:, driven_joints(scene.model, cell)] = rows
    return whole


def _palm_poses(scene: Scene, palms: Ints, poses: Floats) -> Floats:
    data, wrist = mujoco.MjData(scene.model), np.empty((len(poses), len(palms), 7))
    for step, pose in enumerate(poses):
        data.qpos[:] = pose
        mujoco.mj_kinematics(scene.model, data)
        wrist[step, :, :3], wrist[step, :, 3:] = data.xpos[palms], data.xquat[palms]
    return wrist
