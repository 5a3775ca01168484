"""Servo targets for one step: the Reference, moved with the simulated objects, plus grip forces and a residual.

The planner records these targets, so the result replays open loop with no controller at all.
"""

from bimanual_core.arrays import Floats
from bimanual_core.compiled import kernel
from bimanual_core.spatial import (
    Vector,
    add,
    add_scaled,
    clamp,
    compose,
    from_rotvec,
    invert,
    quaternion,
    rotate,
    scale,
    shorten,
    store,
    subtract,
    turn_between,
    vector,
)
from bimanual_sim.planning.gains import Gains
from bimanual_sim.planning.grip import Grip, carried
from bimanual_sim.planning.physics import World
from bimanual_sim.planning.task import WRIST_RESIDUALS, Layout, Task

LONGEST_SHIFT_M, LONGEST_TURN_RAD = 0.08, 0.8


@kernel
def _grasp_center(task: Task, step: int, hand: int) -> Vector:
    center = scale(vector(task.tips[step, hand, 0], 0), 0.4)
    for finger in range(1, 4):
        center = add_scaled(center, vector(task.tips[step, hand, finger], 0), 0.2)
    return center


@kernel
def _update_offset(
    world: World, layout: Layout, task: Task, gains: Gains, step: int, hand: int, hold: float, offset: Floats
) -> None:
    """A free hand goes to where the object really is. A gripping hand takes the object to where it should be."""
    pivot, astray, askew = _grasp_center(task, step, hand), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for k in range(len(layout.object_body)):
        weight, turn = task.anchor[step, hand, k], quaternion(world.xquat[layout.object_body[k]], 0)
        astray = add_scaled(astray, subtract(carried(world, layout, task, step, k, pivot), pivot), weight)
        askew = add_scaled(askew, turn_between(quaternion(task.pose[step, k], 3), turn), weight)
    gripping, dt = clamp(hold - 0.5, 0.0, 1.0), gains.feedback * layout.timestep
    following = (1.0 - gripping) * gains.follow_rate * dt
    kept = 1.0 - following - gripping * gains.forget_rate * dt
    shift = add_scaled(scale(vector(offset, 0), kept), astray, following - gripping * gains.correct_rate * dt)
    twist = add_scaled(scale(vector(offset, 3), kept), askew, following - gripping * gains.correct_turn_rate * dt)
    store(offset, 0, shorten(shift, LONGEST_SHIFT_M))
    store(offset, 3, shorten(twist, LONGEST_TURN_RAD))


@kernel
def set_targets(
    world: World,
    layout: Layout,
    task: Task,
    gains: Gains,
    grip: Grip,
    step: int,
    residual: Floats,
    offsets: Floats,
    torque: Floats,
) -> None:
    """Write `world.ctrl`. `offsets` (6 a hand) and the filtered `torque` carry over from step to step."""
    count, blend, ahead = layout.joints, layout.timestep / (layout.timestep + gains.force_lag_s), step + 1
    for dof in range(len(torque)):
        torque[dof] += blend * (gains.feedback * grip.torque[dof] - torque[dof])
    for hand in range(len(layout.palm_body)):
        first, dof, extra = hand * (7 + count), hand * (6 + count), residual[hand * (WRIST_RESIDUALS + count + 5) :]
        offset, rates, pivot = offsets[6 * hand :], task.wrist_rates[ahead, hand], _grasp_center(task, ahead, hand)
        _update_offset(world, layout, task, gains, step, hand, grip.hold[hand], offset)

        facing = quaternion(task.wrist[ahead, hand], 3)
        twist = from_rotvec(add(vector(offset, 3), rotate(facing, vector(extra, 3))))
        position = add(pivot, rotate(twist, subtract(vector(task.wrist[ahead, hand], 0), pivot)))
        position = add(add(position, vector(offset, 0)), rotate(facing, vector(extra, 0)))
        force = add_scaled(add(vector(torque, dof), vector(world.qfrc_bias, dof)), vector(rates, 0), layout.kv[dof])
        force = add_scaled(force, vector(rates, 6), layout.wrist_mass[hand])
        store(world.ctrl, first, add_scaled(position, force, 1.0 / layout.kp[dof]))

        facing, dof = compose(twist, facing), dof + 3
        moment = add(vector(torque, dof), vector(world.qfrc_bias, dof))
        moment = add_scaled(moment, rotate(invert(facing), vector(rates, 3)), layout.kv[dof])
        store(world.ctrl, first + 3, compose(facing, from_rotvec(scale(moment, 1.0 / layout.kp[dof]))))

        for j in range(count):
            at, low, high = dof + 3 + j, layout.joint_range[hand, j, 0], layout.joint_range[hand, j, 1]
            target = task.joints[ahead, hand, j] + extra[WRIST_RESIDUALS + j]
            target += gains.finger_stiffness * (target - world.qpos[first + 7 + j])
            push = torque[at] + world.qfrc_bias[at] + gains.finger_lead * layout.kv[at] * task.joint_speeds[ahead, hand, j]
            world.ctrl[first + 7 + j] = clamp(target + push / layout.kp[at], low, high)
