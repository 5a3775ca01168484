"""The part of a rollout's controller that arms add: palm poses to joint commands that a real robot may be sent."""

import math
from typing import NamedTuple

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cell import Cell
from bimanual_core.cholesky import factorize, solve
from bimanual_core.compiled import kernel
from bimanual_core.distance_field import DistanceFields
from bimanual_core.reference import Reference
from bimanual_core.spatial import (
    Quaternion,
    Vector,
    add,
    add_scaled,
    clamp,
    invert,
    norm,
    rotate,
    scale,
    store,
    subtract,
    vector,
)
from bimanual_sim.arms.clearance import ARM_GAP_M, HANDS, Near, Pairs, find_near, new_near, role_gaps, scene_pairs
from bimanual_sim.arms.kinematics import (
    LEAST_DEXTERITY,
    Rig,
    Sums,
    add_clearance,
    add_dexterity,
    add_joint,
    add_pose,
    add_ranges,
    clear,
    dexterity,
    new_sums,
    scene_rig,
)
from bimanual_sim.arms.limits import TABLE_FORCE_N, hand_force_limits
from bimanual_sim.arms.scene import HAND_FORCE, OWN_FORCE, SENSORS_PER_HAND, TABLE_FORCE, driven_joints
from bimanual_sim.mjcf import Scene
from bimanual_sim.physics import World
from bimanual_sim.planning.bodies import add_force
from bimanual_sim.planning.task import Layout

SHIFT_M, TURN_RAD, ARM_PATH_RAD, TORSO_PATH_RAD, GAP_M = 0.003, 0.04, 0.6, 0.02, 0.001
"""Errors that weigh the same."""
CATCH_UP_RATE = 35.0
"""1/s at which a command closes on the inverse kinematics' answer."""
LIMIT_SHARE = 0.95
"""Of each limit of the verdict, which rollouts may use."""
SPARE_GAP_M = 0.001
PARTING_N = 0.6
"""Pushes back a finger that nears the other hand."""
FIRM_TABLE_N, FIRM_N, GIVE_M_NS, GIVE_BACK_RATE = 5.0, 25.0, 0.004, 3.0
"""A stiff arm is made to give way to forces beyond these, at this speed for each newton, and to return at this rate."""
CROWDING_COST, FORCE_COST = 0.05, 0.01


class Steering(NamedTuple):
    """Constants, and one thread's scratch space."""

    rig: Rig
    pairs: Pairs
    path: Floats
    """(S + 1, A) the arms' angles at each step."""
    lead: Floats
    """(S + 1, A) the commands that would follow that path through the servos' lag."""
    wanted_gaps: Floats
    least_gaps: Floats
    max_force: Floats
    max_torque: Floats
    filter_share: Floats
    """(H,) of the way to its command that a finger's filter goes in one step."""
    filter_state: Ints
    """Where each control's filter is in `act`, or -1."""
    near: Near
    sums: Sums


class Commands(NamedTuple):
    """What a rollout remembers of its commands."""

    last: Floats
    rate: Floats
    give: Floats
    """3 a hand: how far it has given way."""


def new_steering(scene: Scene, cell: Cell, reference: Reference, path: Floats, speeds: Floats) -> Steering:
    model, sides = scene.model, list(reference.hands)
    rig, pairs = scene_rig(model, cell, sides), scene_pairs(model, cell, reference.demonstration.objects)
    return Steering(
        rig=rig,
        pairs=pairs,
        path=path,
        lead=path + rig.lag_s * speeds,
        wanted_gaps=role_gaps(ARM_GAP_M + 0.008, 0.007),
        least_gaps=role_gaps(ARM_GAP_M, 0.0) + SPARE_GAP_M,
        max_force=hand_force_limits(cell, sides),
        max_torque=cell.of_joints("max_torque")[driven_joints(model, cell)][rig.dof],
        filter_share=np.array([1 - math.exp(-model.opt.timestep / max(cell.hand_lag_s[side], 1e-9)) for side in sides]),
        filter_state=np.array(model.actuator_actadr, np.int64),
        near=new_near(pairs),
        sums=new_sums(rig),
    )


def for_another_thread(steering: Steering) -> Steering:
    return steering._replace(near=new_near(steering.pairs), sums=new_sums(steering.rig))


@kernel
def look_around(
    world: World, layout: Layout, fields: DistanceFields, steering: Steering, torque: Floats
) -> tuple[float, bool]:
    """Begin a step's sums with what the arms must avoid. Returns its cost, and whether the pose breaks a limit."""
    rig, sums, pairs, near, broken = steering.rig, steering.sums, steering.pairs, steering.near, False
    clear(sums)
    count = find_near(world, pairs, fields, steering.wanted_gaps, near)
    cost = add_clearance(world, rig, sums, pairs, near, count, steering.wanted_gaps, GAP_M**-2)
    for i in range(count):
        pair, point = pairs.rows[near.pair[i]], vector(near.point[i], 0)
        broken |= near.distance[i] < steering.least_gaps[pair[5]]
        if pair[5] == HANDS:
            push = scale(vector(near.away[i], 0), PARTING_N * (1.0 - near.distance[i] / steering.wanted_gaps[HANDS]))
            add_force(world, layout, pair[1], point, push, torque)
            add_force(world, layout, pair[4], point, scale(push, -1.0), torque)
    for hand in range(len(rig.palm_body)):
        share = dexterity(world, rig, sums, hand)
        cost += add_dexterity(world, rig, sums, hand, share, 2.5 * LEAST_DEXTERITY, 0.005**-2)
        broken |= LIMIT_SHARE * share < LEAST_DEXTERITY
    add_ranges(world, rig, sums, 0.04, 0.005**-2)
    return CROWDING_COST * cost, broken


@kernel
def aim_palm(
    world: World, steering: Steering, commands: Commands, hand: int, position: Vector, facing: Quaternion, pivot: Vector
) -> None:
    grasp = rotate(invert(facing), subtract(pivot, position))
    position = add(position, vector(commands.give, 3 * hand))
    add_pose(world, steering.rig, steering.sums, hand, position, facing, grasp, SHIFT_M**-2, TURN_RAD**-2)


@kernel
def command_arms(world: World, layout: Layout, steering: Steering, commands: Commands, step: int) -> None:
    """One step of inverse kinematics, then a command within each joint's limits that can still stop by the end."""
    rig, sums, dt = steering.rig, steering.sums, layout.timestep
    for a, dof in enumerate(rig.dof):
        loose = ARM_PATH_RAD if rig.own[0, a] or rig.own[-1, a] else TORSO_PATH_RAD
        add_joint(sums, a, steering.path[step + 1, a] - world.qpos[dof], loose**-2)
    factorize(sums.hessian)
    solve(sums.hessian, sums.descent)
    for a, dof in enumerate(rig.dof):
        last, most = commands.last[dof], LIMIT_SHARE * rig.max_acceleration[a]
        gap = world.qpos[dof] + sums.descent[a] - steering.path[step + 1, a] + steering.lead[step, a] - last
        rate = (steering.lead[step + 1, a] - steering.lead[step, a]) / dt
        rate += np.sign(gap) * min(CATCH_UP_RATE * abs(gap), math.sqrt(most * abs(gap)))
        top = min(LIMIT_SHARE * rig.max_speed[a], most * dt * (len(steering.path) - 2 - step))
        low, high = last - rig.joint_range[a, 0] - 0.005, rig.joint_range[a, 1] - last - 0.005
        rate = clamp(rate, -min(top, math.sqrt(most * max(low, 0.0))), min(top, math.sqrt(most * max(high, 0.0))))
        commands.rate[dof] = clamp(rate, commands.rate[dof] - most * dt, commands.rate[dof] + most * dt)
        world.ctrl[dof] = commands.last[dof] = last + commands.rate[dof] * dt


@kernel
def command_fingers(world: World, layout: Layout, steering: Steering, commands: Commands, hand: int) -> None:
    """Turn the servo targets in `world.ctrl` into commands that lead the filter, no faster than the joints can go."""
    for j in range(layout.joints):
        at, span = layout.finger_dof[hand] + j, layout.joint_range[hand, j]
        wanted, state = world.ctrl[at], steering.filter_state[at]
        if state >= 0:
            wanted = clamp(
                world.act[state] + (wanted - world.act[state]) / steering.filter_share[hand], span[0], span[1]
            )
        reach = LIMIT_SHARE * layout.max_speed[at] * layout.timestep
        world.ctrl[at] = commands.last[at] = clamp(wanted, commands.last[at] - reach, commands.last[at] + reach)


@kernel
def feel(world: World, layout: Layout, steering: Steering, commands: Commands) -> tuple[float, bool]:
    """After a step, give way to large forces. Returns their cost, and whether they break a limit."""
    cost, broken, dt = 0.0, False, layout.timestep
    for hand in range(len(steering.max_force)):
        on_table = vector(world.sensordata, TABLE_FORCE + SENSORS_PER_HAND * hand)
        on_all = vector(world.sensordata, HAND_FORCE + SENSORS_PER_HAND * hand)
        on_all = subtract(on_all, vector(world.sensordata, OWN_FORCE + SENSORS_PER_HAND * hand))
        pressing, pushing = max(norm(on_table) - FIRM_TABLE_N, 0.0), max(norm(on_all) - FIRM_N, 0.0)
        give = scale(vector(commands.give, 3 * hand), 1.0 - GIVE_BACK_RATE * dt)
        give = add_scaled(give, on_all, -GIVE_M_NS * dt * pushing / (pushing + FIRM_N))
        store(commands.give, 3 * hand, add(give, (0.0, 0.0, GIVE_M_NS * dt * pressing)))
        cost += FORCE_COST * (pressing**2 + (pushing / 3) ** 2)
        broken |= norm(on_table) > LIMIT_SHARE * TABLE_FORCE_N or norm(on_all) > LIMIT_SHARE * steering.max_force[hand]
    for a, dof in enumerate(steering.rig.dof):
        servo = layout.kp[dof] * (world.ctrl[dof] - world.qpos[dof]) - layout.kv[dof] * world.qvel[dof]
        broken |= abs(servo + world.qfrc_gravcomp[dof]) > LIMIT_SHARE * steering.max_torque[a]
    return cost, broken
