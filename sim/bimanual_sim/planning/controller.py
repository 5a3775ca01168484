"""Servo targets for one step: the Reference, moved with the simulated objects, plus grip forces and a residual.

The planner records these targets, so the result replays open loop with no controller at all.
"""

from bimanual_core.arrays import Floats
from bimanual_core.compiled import kernel
from bimanual_core.spatial import (
    Quaternion,
    Vector,
    add,
    add_scaled,
    clamp,
    compose,
    dot,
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
from bimanual_sim.physics import World
from bimanual_sim.planning.bodies import carried
from bimanual_sim.planning.gains import Gains
from bimanual_sim.planning.grip import Grip, hand_clock
from bimanual_sim.planning.steering import Commands, Steering, aim_palm, command_arms, command_fingers
from bimanual_sim.planning.task import JOINTS, LEAD, SHIFT, TURN, Layout, Task

LONGEST_SHIFT_M, LONGEST_TURN_RAD = 0.08, 0.8


@kernel
def _grasp_center(task: Task, step: int, hand: int) -> Vector:
    center = scale(vector(task.tips[step, hand, 0], 0), 0.4)
    for finger in range(1, 4):
        center = add_scaled(center, vector(task.tips[step, hand, finger], 0), 0.2)
    return center


@kernel
def _reference_wrist(task: Task, step: int, hand: int, own: int) -> tuple[Vector, Quaternion, Vector]:
    """The wrist's position and orientation and the grasp's centre at step `own`, moved with the objects to `step`."""
    center, shift, twist = _grasp_center(task, own, hand), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for k in range(task.pose.shape[1]):
        weight, then, now = task.anchor[own, hand, k], task.pose[own, k], task.pose[step, k]
        turn = turn_between(quaternion(then, 3), quaternion(now, 3))
        moved = add(vector(now, 0), rotate(from_rotvec(turn), subtract(center, vector(then, 0))))
        shift, twist = add_scaled(shift, subtract(moved, center), weight), add_scaled(twist, turn, weight)
    change, wrist = from_rotvec(twist), task.wrist[own, hand]
    position = add(add(center, shift), rotate(change, subtract(vector(wrist, 0), center)))
    return position, compose(change, quaternion(wrist, 3)), add(center, shift)


@kernel
def jump_clock(task: Task, step: int, hand: int, own: int, residual: Floats) -> None:
    """Change a hand's residual so that its targets stay where they are when its clock jumps from `own` to `step`."""
    position, facing, pivot = _reference_wrist(task, step, hand, own)
    twist = from_rotvec(rotate(facing, vector(residual, TURN)))
    position = add(add(pivot, rotate(twist, subtract(position, pivot))), rotate(facing, vector(residual, SHIFT)))
    new_position, new_facing, pivot = _reference_wrist(task, step, hand, step)
    turn = turn_between(new_facing, compose(twist, facing))
    new_position = add(pivot, rotate(from_rotvec(turn), subtract(new_position, pivot)))
    store(residual, SHIFT, rotate(invert(new_facing), subtract(position, new_position)))
    store(residual, TURN, rotate(invert(new_facing), turn))
    for j in range(task.joints.shape[2]):
        residual[JOINTS + j] += task.joints[own, hand, j] - task.joints[step, hand, j]
    residual[LEAD] = 0.0


@kernel
def _update_offset(
    world: World,
    layout: Layout,
    task: Task,
    gains: Gains,
    grip: Grip,
    step: int,
    hand: int,
    own: int,
    pivot: Vector,
    offset: Floats,
) -> float:
    """A free hand goes to where the object really is. A gripping hand takes the object to where it should be.

    Returns the cost of the hand's distance from its place on the object, which is how far the grasp has slipped.
    """
    astray, askew = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    for k in range(len(layout.object_body)):
        weight, turn = task.anchor[own, hand, k], quaternion(world.xquat[layout.object_body[k]], 0)
        astray = add_scaled(astray, subtract(carried(world, layout, task, step, k, pivot), pivot), weight)
        askew = add_scaled(askew, turn_between(quaternion(task.pose[step, k], 3), turn), weight)
    gripping, dt = clamp(grip.hold[hand] - 0.5, 0.0, 1.0), gains.feedback * layout.timestep
    following = (1.0 - gripping) * gains.follow_rate * dt
    kept = 1.0 - following - gripping * gains.forget_rate * dt
    following *= 1.0 - clamp(grip.snag[hand], 0.0, 1.0)  # following an object that it drags would run away
    shift_rate = following - gripping * gains.correct_rate * dt
    twist_rate = gains.follow_turn_share * following - gripping * gains.correct_turn_rate * dt
    shift = shorten(add_scaled(scale(vector(offset, 0), kept), astray, shift_rate), LONGEST_SHIFT_M)
    twist = shorten(add_scaled(scale(vector(offset, 3), kept), askew, twist_rate), LONGEST_TURN_RAD)
    store(offset, 0, shift)
    store(offset, 3, twist)
    slip, roll = scale(subtract(shift, astray), 1 / 0.02), scale(subtract(twist, askew), 1 / 0.2)
    return gains.slip_cost * (dot(slip, slip) + dot(roll, roll))


@kernel
def _float_palm(
    world: World,
    layout: Layout,
    task: Task,
    gains: Gains,
    step: int,
    hand: int,
    position: Vector,
    facing: Quaternion,
    torque: Floats,
) -> None:
    first, dof, rates = layout.finger_qpos[hand] - 7, layout.finger_dof[hand] - 6, task.wrist_rates[step + 1, hand]
    # A position servo exerts a force when its target leads by that force over its gain.
    force = add_scaled(vector(world.qfrc_bias, dof), vector(torque, dof), gains.wrist_press)
    force = add_scaled(force, vector(rates, 0), layout.kv[dof])
    force = add_scaled(force, vector(rates, 6), layout.wrist_mass[hand])
    store(world.ctrl, first, add_scaled(position, force, 1.0 / layout.kp[dof]))

    dof += 3
    moment = add(vector(world.qfrc_bias, dof), vector(torque, dof))
    moment = add_scaled(moment, rotate(invert(facing), vector(rates, 3)), layout.kv[dof])
    store(world.ctrl, first + 3, compose(facing, from_rotvec(scale(moment, 1.0 / layout.kp[dof]))))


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
    steering: Steering | None,
    commands: Commands,
) -> float:
    """Write `world.ctrl`, and return the cost of the hands' departure from the Reference.

    `offsets` (6 a hand) and the filtered `torque` carry over from step to step.
    """
    count, blend, cost = layout.joints, layout.timestep / (layout.timestep + gains.force_lag_s), 0.0
    for dof in range(len(torque)):
        torque[dof] += blend * (gains.feedback * grip.torque[dof] - torque[dof])
    for hand in range(len(layout.palm_body)):
        first, dof, extra = layout.finger_qpos[hand], layout.finger_dof[hand], residual[hand * (JOINTS + count) :]
        # The integrator is implicit, so targets are for the end of the step.
        offset, own = offsets[6 * hand :], hand_clock(layout, task, step + 1, hand, residual)
        position, facing, pivot = _reference_wrist(task, step + 1, hand, own)
        cost += _update_offset(world, layout, task, gains, grip, step, hand, own, pivot, offset)

        twist = from_rotvec(add(vector(offset, 3), rotate(facing, vector(extra, TURN))))
        position = add(pivot, rotate(twist, subtract(position, pivot)))
        position = add(add(position, vector(offset, 0)), rotate(facing, vector(extra, SHIFT)))
        if steering is None:
            _float_palm(world, layout, task, gains, step, hand, position, compose(twist, facing), torque)
        else:
            aim_palm(world, steering, commands, hand, position, compose(twist, facing), pivot)

        for j in range(count):
            at, angle, span = dof + j, world.qpos[first + j], layout.joint_range[hand, j]
            target = task.joints[own, hand, j] + extra[JOINTS + j]
            stiffness = min(gains.finger_stiffness * layout.kp[at], gains.stiffest * layout.max_torque[at])
            stiffness *= 1.0 + (gains.grip_stiffness - 1.0) * min(grip.hold[hand], 1.0)
            push = (stiffness - layout.kp[at]) * (target - angle)
            push -= gains.finger_damping * layout.kv[at] * world.qvel[at]
            push = gains.feedback * push + torque[at] + world.qfrc_bias[at]
            push += gains.finger_lead * layout.kv[at] * task.joint_speeds[own, hand, j]
            world.ctrl[first + j] = clamp(target + push / layout.kp[at], span[0], span[1])
            cost += gains.joint_cost * (task.joints[own, hand, j] - angle) ** 2 / count
        if steering is not None:
            command_fingers(world, layout, steering, commands, hand)
    if steering is not None:
        command_arms(world, layout, steering, commands, step)
    return cost
