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
from bimanual_core.spatial import add_scaled, clamp, dot, norm, quaternion, subtract, turn_between, vector
from bimanual_sim.planning.bodies import object_rates
from bimanual_sim.planning.controller import set_targets
from bimanual_sim.planning.errors import HINGE, OVERLAP, POSITION, ROTATION, SPEEDING, WRISTS, mean_limits
from bimanual_sim.planning.forces import grip_torques
from bimanual_sim.planning.gains import Gains
from bimanual_sim.planning.grip import Grip, new_grip
from bimanual_sim.planning.physics import World, mj_step1, mj_step2, view
from bimanual_sim.planning.task import JOINTS, Layout, Task, build_task, scene_layout
from bimanual_sim.scene import Scene
from bimanual_sim.verification import OVERLAP_M

SAFE_OVERLAP_M = 0.004
SAFE_SPEED = 0.9
"""Share of a joint's top speed beyond which a rollout pays."""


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


@kernel
def _copy(source: Floats, target: Floats) -> None:
    for i in range(min(len(source), len(target))):
        target[i] = source[i]


@kernel
def _score(world: World, layout: Layout, task: Task, gains: Gains, step: int, errors: Floats) -> float:
    """The cost of the objects' errors. Fills their columns of `errors`, and the wrists'."""
    cost, ahead = 0.0, gains.foresight_s
    errors[POSITION] = errors[ROTATION] = errors[HINGE] = 0.0
    for hand in range(len(layout.palm_body)):
        wrist = subtract(vector(world.xpos[layout.palm_body[hand]], 0), vector(task.human_wrist[step, hand], 0))
        errors[WRISTS + hand] = norm(wrist)
    for k in range(len(layout.object_body)):
        body, pose, parent = layout.object_body[k], task.pose[step, k], layout.object_parent[k]
        if parent >= 0:
            error = world.qpos[layout.hinge_qpos[k]] - task.hinge[step, k, 0]
            coming = error + ahead * (world.qvel[layout.body_dof[body]] - task.hinge[step, k, 1])
            cost += gains.hinge_cost * (error**2 + coming**2) / 2
            errors[HINGE] = max(errors[HINGE], abs(error))
            continue
        velocity, spin = object_rates(world, layout, body)
        astray = subtract(vector(world.xpos[body], 0), vector(pose, 0))
        askew = turn_between(quaternion(pose, 3), quaternion(world.xquat[body], 0))
        errors[POSITION], errors[ROTATION] = max(errors[POSITION], norm(astray)), max(errors[ROTATION], norm(askew))
        coming_astray = add_scaled(astray, subtract(velocity, vector(task.rates[step, k], 0)), ahead)
        coming_askew = add_scaled(askew, subtract(spin, vector(task.rates[step, k], 3)), ahead)
        cost += gains.position_cost * (dot(astray, astray) + dot(coming_astray, coming_astray)) / 2
        cost += gains.rotation_cost * (dot(askew, askew) + dot(coming_askew, coming_askew)) / 2
    return cost


@kernel
def _strain(world: World, layout: Layout, gains: Gains, share: float, errors: Floats) -> float:
    """The cost of the last step's overlaps and fast joints. Adds `share` to the errors whose limits it broke."""
    overlap = -world.sensordata[0]
    cost = gains.overlap_cost * clamp(overlap - SAFE_OVERLAP_M, 0.0, SAFE_OVERLAP_M) ** 2
    errors[OVERLAP] += share * (overlap > OVERLAP_M)
    for dof in range(layout.first_object_dof):
        speed = abs(world.qvel[dof]) / layout.max_speed[dof]
        cost += gains.speed_cost * clamp((speed - SAFE_SPEED) / (1.0 - SAFE_SPEED), 0.0, 2.0)
        errors[SPEEDING + dof] += share * (speed > 1.0)
    return cost


@kernel
def _advance(
    world: World,
    layout: Layout,
    task: Task,
    fields: DistanceFields,
    gains: Gains,
    grip: Grip,
    residual: Floats,
    batch: Batch,
    start: int,
    limits: Floats,
    first: int,
    stride: int,
) -> None:
    nq, nv, steps, spans = len(world.qpos), len(world.qvel), batch.ctrl.shape[1], batch.knots.shape[1] - 1
    for p in range(first, len(batch.state), stride):
        state = batch.state[p]
        qpos, qvel, warmstart = state[:nq], state[nq : nq + nv], state[nq + nv : nq + 2 * nv]
        torque, dual = (
            state[nq + 2 * nv : nq + 2 * nv + layout.first_object_dof],
            state[nq + 2 * nv + layout.first_object_dof : nq + 3 * nv],
        )
        _copy(qpos, world.qpos)
        _copy(qvel, world.qvel)
        _copy(warmstart, world.qacc_warmstart)
        total, errors = 0.0, batch.errors[p]
        for i in range(steps):
            place = (i + 1) * spans / steps
            knot = min(int(place), spans - 1)
            for r in range(len(residual)):
                residual[r] = batch.knots[p, knot, r] + (place - knot) * (
                    batch.knots[p, knot + 1, r] - batch.knots[p, knot, r]
                )
            mj_step1(world.model, world.data)
            total += _score(world, layout, task, gains, start + i, errors)
            total += grip_torques(world, layout, task, fields, gains, grip, start + i, residual, dual)
            if not (
                errors[POSITION] <= limits[POSITION]
                and errors[ROTATION] <= limits[ROTATION]
                and errors[HINGE] <= limits[HINGE]
                and total < np.inf
            ):
                total = np.inf
                break
            total += set_targets(world, layout, task, gains, grip, start + i, residual, state[nq + 3 * nv :], torque)
            _copy(world.ctrl, batch.ctrl[p, i])
            mj_step2(world.model, world.data)
            total += _strain(world, layout, gains, 1.0 / steps, errors)
        _copy(world.qpos, qpos)
        _copy(world.qvel, qvel)
        _copy(world.qacc_warmstart, warmstart)
        batch.cost[p] = total / steps


class Rollouts:
    """One scene and its task, with a simulation for each thread. Use it as a context manager."""

    def __init__(self, scene: Scene, reference: Reference, fields: DistanceFields, threads: int = 1) -> None:
        self.scene, self.reference, self.fields = scene, reference, fields
        self.layout = scene_layout(scene, reference)
        self.task = build_task(scene, self.layout, reference, fields)
        self.steps = len(self.task.pose) - 1
        self.residuals = len(reference.hands) * (JOINTS + self.layout.joints)
        self.first_state = np.r_[scene.qpos0, np.zeros(3 * scene.model.nv + 6 * len(reference.hands))]
        self.mean_limits = mean_limits(self.layout.first_object_dof)
        self.steps_taken = 0
        self._data = [mujoco.MjData(scene.model) for _ in range(threads)]
        self._lanes = [
            (view(scene.model, data), new_grip(self.layout), np.zeros(self.residuals)) for data in self._data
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
            world, grip, residual = self._lanes[lane]
            _advance(
                world, self.layout, self.task, self.fields, gains, grip, residual, batch, start, limits, lane, stride
            )

        others = [self._pool.submit(advance, lane) for lane in range(1, stride)]
        advance(0)
        for other in others:
            other.result()
        self.steps_taken += ctrl.shape[0] * ctrl.shape[1]
        return batch
