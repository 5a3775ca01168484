"""Many short closed-loop rollouts, on threads. A rollout's result depends on its own inputs alone."""

from concurrent.futures import ThreadPoolExecutor
from types import TracebackType
from typing import NamedTuple, Self

import mujoco
import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.compiled import kernel
from bimanual_core.distance_field import DistanceFields
from bimanual_core.reference import Reference
from bimanual_sim.mjcf import Scene
from bimanual_sim.physics import World, mj_step1, mj_step2, view
from bimanual_sim.planning.controller import set_targets
from bimanual_sim.planning.cost import strain_cost, tracking_cost
from bimanual_sim.planning.errors import HINGE, NEVER_LOST, POSITION, ROTATION, mean_limits
from bimanual_sim.planning.forces import grip_torques
from bimanual_sim.planning.gains import Gains
from bimanual_sim.planning.grip import Grip, new_grip
from bimanual_sim.planning.steering import Commands, Steering, feel, for_another_thread, look_around
from bimanual_sim.planning.task import JOINTS, Layout, Task, build_task, scene_layout


class Batch(NamedTuple):
    """P rollouts of the same steps."""

    state: Floats
    """(P, ...) the simulator's state and the controller's memory. Advanced in place."""
    knots: Floats
    """(P, knots, R) residuals, spread evenly from before the first step to the last."""
    ctrl: Floats
    """(P, steps, nu)"""
    cost: Floats
    """(P,) mean over the steps. Infinite for a rollout that was lost, which stops there."""
    errors: Floats
    """(P, E) as `errors` lays them out."""


class Plan(NamedTuple):
    """Controls for as much of a task as a planner could track, and what the controller needs to go on from there."""

    ctrl: Floats
    state: Floats
    residual: Floats
    gains: Gains


@kernel
def _copy(source: Floats, target: Floats) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def _advance(
    world: World,
    layout: Layout,
    task: Task,
    fields: DistanceFields,
    gains: Gains,
    grip: Grip,
    residual: Floats,
    steering: Steering | None,
    batch: Batch,
    start: int,
    limits: Floats,
    first: int,
    stride: int,
) -> None:
    nq, nv, steps, spans = len(world.qpos), len(world.qvel), batch.ctrl.shape[1], batch.knots.shape[1] - 1
    strict = limits[POSITION] < np.inf
    for p in range(first, len(batch.state), stride):
        state = batch.state[p]
        qpos, qvel, warmstart = state[:nq], state[nq : nq + nv], state[nq + nv : nq + 2 * nv]
        memory = state[nq + 2 * nv :]
        torque, dual, offsets = memory[: layout.first_object_dof], memory[layout.first_object_dof : nv], memory[nv:]
        act, sent = state[len(state) - len(world.act) :], offsets[6 * len(layout.palm_body) :]
        commands = Commands(sent[: len(world.ctrl)], sent[len(world.ctrl) :], sent[2 * len(world.ctrl) :])
        _copy(act, world.act)
        _copy(qpos, world.qpos)
        _copy(qvel, world.qvel)
        _copy(warmstart, world.qacc_warmstart)
        total, errors = 0.0, batch.errors[p]
        for i in range(steps):
            place = (i + 1) * spans / steps
            knot = min(int(place), spans - 1)
            before, after = batch.knots[p, knot], batch.knots[p, knot + 1]
            for r in range(len(residual)):
                residual[r] = before[r] + (place - knot) * (after[r] - before[r])
            mj_step1(world.model, world.data)
            total += tracking_cost(world, layout, task, gains, start + i, errors)
            total += grip_torques(world, layout, task, fields, gains, grip, start + i, residual, dual)
            if steering is not None:
                cost, broken = look_around(world, layout, fields, steering, grip.torque)
                total += np.inf if broken and strict else cost
            if strict and not (
                errors[POSITION] <= limits[POSITION]
                and errors[ROTATION] <= limits[ROTATION]
                and errors[HINGE] <= limits[HINGE]
                and total < np.inf
            ):
                total = np.inf
                break
            total += set_targets(
                world, layout, task, gains, grip, start + i, residual, offsets, torque, steering, commands
            )
            _copy(world.ctrl, batch.ctrl[p, i])
            mj_step2(world.model, world.data)
            total += strain_cost(world, layout, gains, 1.0 / steps, errors)
            if steering is not None:
                cost, broken = feel(world, layout, steering, commands)
                total += np.inf if broken and strict else cost
        _copy(world.act, act)
        _copy(world.qpos, qpos)
        _copy(world.qvel, qvel)
        _copy(world.qacc_warmstart, warmstart)
        batch.cost[p] = total / steps


class Rollouts:
    """One scene and its task, with a simulation for each thread. Use it as a context manager."""

    def __init__(
        self,
        scene: Scene,
        reference: Reference,
        fields: DistanceFields,
        threads: int = 1,
        arms: tuple[Task, Steering] | None = None,
    ) -> None:
        self.scene, self.reference, self.fields = scene, reference, fields
        self.layout = scene_layout(scene, reference)
        self.task, steering = arms or (build_task(scene, reference, fields), None)
        self.steps = len(self.task.pose) - 1
        self.residuals = len(reference.hands) * (JOINTS + self.layout.joints)
        self.first_state = np.r_[scene.qpos0, np.zeros(3 * scene.model.nv + 6 * len(reference.hands))]
        if steering:
            model, at_rest = scene.model, np.zeros(scene.model.nu + 3 * len(reference.hands))
            self.first_state = np.r_[self.first_state, scene.qpos0[: model.nu], at_rest, np.zeros(model.na)]
        self.mean_limits = mean_limits(self.layout.first_object_dof)
        self.steps_taken = 0
        self._data = [mujoco.MjData(scene.model) for _ in range(threads)]
        self._lanes = [
            (
                view(scene.model, data),
                new_grip(self.layout),
                np.zeros(self.residuals),
                steering and for_another_thread(steering),
            )
            for data in self._data
        ]
        self._pool = ThreadPoolExecutor(threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._pool.shutdown()

    def run(self, states: Floats, knots: Floats, start: int, steps: int, gains: Gains, limits: Floats) -> Batch:
        """Advance copies of `states` from step `start`. `limits` bound the position, rotation and hinge errors."""
        count = len(states)
        ctrl = np.zeros((count, min(steps, self.steps - start), self.scene.model.nu))
        batch = Batch(
            np.array(states, order="C"),
            np.ascontiguousarray(knots),
            ctrl,
            np.empty(count),
            np.zeros((count, len(self.mean_limits))),
        )
        stride = min(count, len(self._lanes))

        def advance(lane: int) -> None:
            world, grip, residual, steering = self._lanes[lane]
            _advance(
                world,
                self.layout,
                self.task,
                self.fields,
                gains,
                grip,
                residual,
                steering,
                batch,
                start,
                limits,
                lane,
                stride,
            )

        others = [self._pool.submit(advance, lane) for lane in range(1, stride)]
        advance(0)
        for other in others:
            other.result()
        self.steps_taken += ctrl.shape[0] * ctrl.shape[1]
        return batch

    def completed(self, plan: Plan) -> Floats:
        """Controls for the whole task. Past a plan's end the controller goes on, so that the loss shows."""
        planned, state, residual, gains = plan
        if len(planned) == self.steps:
            return planned
        knots = np.array([[residual, np.zeros_like(residual)]])
        return np.vstack([planned, self.run(state[None], knots, len(planned), self.steps, gains, NEVER_LOST).ctrl[0]])
