"""Contact forces that would move the objects as demonstrated, and the joint torques that exert them.

Every link near an object, and each foot of a resting object, may push within a friction cone. The forces stay
as close as they can to a light squeeze while adding up to the wanted wrench. That quadratic programme is solved
through its dual, which has one unknown for each degree of freedom of the objects and is warm-started each step.
"""

import math
from typing import NamedTuple

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cholesky import factorize, solve
from bimanual_core.compiled import kernel
from bimanual_core.distance_field import DistanceFields, segment_distance
from bimanual_core.spatial import (
    Vector,
    add,
    add_scaled,
    clamp,
    cross,
    dot,
    invert,
    norm,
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
from bimanual_sim.planning.physics import World
from bimanual_sim.planning.task import FORCES, JOINTS, LEAD, Layout, Task

GRAVITY = 9.81
DUAL_ITERATIONS = 6
SPARE_REACH_M = 0.025
ALLOWED_OVERLAP_M = 0.004


class Grip(NamedTuple):
    """Scratch space for up to M contacts and D degrees of freedom of the objects."""

    body: Ints
    """The hand's link, or 0 for the table."""
    point: Floats
    inward: Floats
    share: Floats
    squeeze: Floats
    cone: Floats
    most: Floats
    force: Floats
    effect: Floats
    """(M, D, 3) the generalised force on the objects of a unit force at each contact."""
    wanted: Floats
    shortfall: Floats
    row_weight: Floats
    hinge_bounds: Floats
    """(D, 2) the torque that friction and joint stops can add for free."""
    matrix: Floats
    torque: Floats
    """(nv,)"""
    hold: Floats
    """(H,) how many links of each hand are on an object that it should touch."""
    snag: Floats
    """(H,) and how many on one that it should not."""


def new_grip(layout: Layout) -> Grip:
    contacts, dofs = len(layout.capsule_geom) + 4 * len(layout.object_body), len(layout.dof_parent)
    rows = dofs - layout.first_object_dof
    return Grip(
        body=np.zeros(contacts, np.int64),
        point=np.zeros((contacts, 3)),
        inward=np.zeros((contacts, 3)),
        share=np.zeros(contacts),
        squeeze=np.zeros(contacts),
        cone=np.zeros(contacts),
        most=np.zeros(contacts),
        force=np.zeros((contacts, 3)),
        effect=np.zeros((contacts, rows, 3)),
        wanted=np.zeros(rows),
        shortfall=np.zeros(rows),
        row_weight=np.zeros(rows),
        hinge_bounds=np.zeros((rows, 2)),
        matrix=np.zeros((rows, rows)),
        torque=np.zeros(dofs),
        hold=np.zeros(len(layout.palm_body)),
        snag=np.zeros(len(layout.palm_body)),
    )


@kernel
def object_rates(world: World, layout: Layout, body: int) -> tuple[Vector, Vector]:
    """Velocity of a body's centre of mass, and its angular velocity."""
    spin, lever = vector(world.cvel[body], 0), _lever(world, layout, body, vector(world.xipos[body], 0))
    return add(vector(world.cvel[body], 3), cross(spin, lever)), spin


@kernel
def carried(world: World, layout: Layout, task: Task, step: int, k: int, point: Vector) -> Vector:
    """Where a point that is fixed to an object's reference pose lies on the simulated object."""
    body, pose = layout.object_body[k], task.pose[step, k]
    local = rotate(invert(quaternion(pose, 3)), subtract(point, vector(pose, 0)))
    return add(vector(world.xpos[body], 0), rotate(quaternion(world.xquat[body], 0), local))


@kernel
def hand_clock(layout: Layout, task: Task, step: int, hand: int, residual: Floats) -> int:
    """The step of the Reference whose grasp a hand takes. Running early or late keeps a grasp through a regrasp."""
    lead = residual[hand * (JOINTS + layout.joints) + LEAD] / layout.timestep
    return int(clamp(step + lead + 0.5, 0.0, len(task.pose) - 1.0))


@kernel
def _strength(world: World, layout: Layout, hand: int, body: int, point: Vector, inward: Vector) -> float:
    """The hardest push along `inward` that the servos between the palm and a link can give."""
    most, lever, dof = np.inf, _lever(world, layout, body, point), layout.body_dof[body]
    first = hand * (6 + layout.joints) + 6
    while dof >= first:
        arm = dot(add(vector(world.cdof[dof], 3), cross(vector(world.cdof[dof], 0), lever)), inward)
        angle, span = world.qpos[dof + hand + 1], layout.joint_range[hand, dof - first]
        room, back = (span[1] - angle, angle - span[0]) if arm > 0.0 else (angle - span[0], span[1] - angle)
        if back > 0.05:  # a joint that is pressed against its stop holds any load
            most = min(most, min(layout.max_torque[dof], layout.kp[dof] * max(room, 0.1)) / (abs(arm) + 1e-6))
        dof = layout.dof_parent[dof]
    return most


@kernel
def _lever(world: World, layout: Layout, body: int, point: Vector) -> Vector:
    return subtract(point, vector(world.subtree_com[layout.body_root[body]], 0))


@kernel
def _apply(world: World, layout: Layout, grip: Grip, body: int, point: Vector, force: Vector, torque: Vector) -> None:
    moment, dof = add(torque, cross(_lever(world, layout, body, point), force)), layout.body_dof[body]
    while dof >= 0:
        grip.torque[dof] += dot(vector(world.cdof[dof], 0), moment) + dot(vector(world.cdof[dof], 3), force)
        dof = layout.dof_parent[dof]


@kernel
def _set_contact(world: World, layout: Layout, grip: Grip, i: int, k: int, point: Vector, inward: Vector) -> None:
    store(grip.point[i], 0, point)
    store(grip.inward[i], 0, inward)
    for row in range(len(grip.wanted)):
        store(grip.effect[i, row], 0, (0.0, 0.0, 0.0))
    body = layout.object_body[k]
    lever, dof = _lever(world, layout, body, point), layout.body_dof[body]
    while dof >= 0:
        motion = add(vector(world.cdof[dof], 3), cross(vector(world.cdof[dof], 0), lever))
        store(grip.effect[i, dof - layout.first_object_dof], 0, motion)
        dof = layout.dof_parent[dof]


@kernel
def _find_contacts(
    world: World, layout: Layout, task: Task, fields: DistanceFields, gains: Gains, grip: Grip, step: int, residual: Floats
) -> tuple[int, float]:
    """List the contacts and draw fingertips to their places. Returns the count and the cost of misplaced links."""
    count, cost, zero = 0, 0.0, (0.0, 0.0, 0.0)
    for c in range(len(layout.capsule_geom)):
        hand, finger, geom = layout.capsule_hand[c], layout.capsule_finger[c], layout.capsule_geom[c]
        radius, center, frame = layout.capsule_size[c, 0], vector(world.geom_xpos[geom], 0), world.geom_xmat[geom]
        half = scale((frame[2], frame[5], frame[8]), layout.capsule_size[c, 1])
        labelled, extra, own = -1, 0.0, hand_clock(layout, task, step, hand, residual)
        if finger >= 0:
            extra = residual[hand * (JOINTS + layout.joints) + FORCES + finger]
            labelled = task.contact[own, hand, finger] if layout.capsule_is_tip[c] else -1
        gap, nearest, point, outward = 1.0, 0, zero, zero
        for k in range(len(layout.object_body)):
            if task.anchor[own, hand, k] > 0.0:
                body = layout.object_body[k]
                position, turn = vector(world.xpos[body], 0), quaternion(world.xquat[body], 0)
                reach = 1.0 if k == labelled else radius + SPARE_REACH_M
                distance, at, normal = segment_distance(
                    fields, k, position, turn, subtract(center, half), add(center, half), reach
                )
                if k == labelled:
                    astray = subtract(carried(world, layout, task, own, k, vector(task.tips[own, hand, finger], 0)), center)
                    cost += gains.tip_cost * dot(astray, astray)
                    pull = max(gains.reach_n + extra, 0.0) * clamp((distance - radius) / gains.touch_gap_m, 0.0, 1.0)
                    force = add_scaled(scale(shorten(astray, 0.03), gains.tip_stiffness), normal, -pull)
                    _apply(world, layout, grip, layout.capsule_body[c], at, force, zero)
                if distance - radius < gap:
                    gap, nearest, point, outward = distance - radius, k, add_scaled(at, normal, -radius), normal
        cost += gains.overlap_cost * max(-gap - ALLOWED_OVERLAP_M, 0.0) ** 2
        closeness, touch = clamp(1.3 * (1.0 - gap / gains.touch_gap_m), 0.0, 1.0), task.touch[own, hand, nearest]
        share, push = closeness * touch, gains.avoid_n * closeness * (1.0 - touch)
        if layout.capsule_is_tip[c] and labelled < 0 and gap < SPARE_REACH_M:
            push -= max(gains.spare_reach_n + extra, 0.0) * touch * (1.0 - closeness)
        if push != 0.0:
            _apply(world, layout, grip, layout.capsule_body[c], point, scale(outward, push), zero)
        grip.snag[hand] += (1.0 - touch) * clamp(1.0 - gap / 0.002, 0.0, 1.0)
        seek = gains.seek_share * touch * clamp(1.0 - gap / SPARE_REACH_M, 0.0, 1.0)
        if layout.capsule_is_tip[c] and labelled < 0 and gap < 1.0:
            astray = subtract(carried(world, layout, task, own, nearest, vector(task.tips[own, hand, finger], 0)), center)
            cost += gains.free_tip_cost * dot(astray, astray) * task.anchor[own, hand, nearest]
        if share + seek > 0.002:
            _set_contact(world, layout, grip, count, nearest, point, scale(outward, -1.0))
            squeeze = gains.squeeze_n + gains.squeeze_per_weight * GRAVITY * layout.object_mass[nearest]
            squeeze = max(squeeze + extra, 0.0) * (gains.thumb_squeeze if finger == 0 else 1.0)
            tip = layout.capsule_is_tip[c]
            grip.body[count], grip.share[count] = layout.capsule_body[c], (share + seek) * (1.0 if tip else gains.link_share)
            grip.squeeze[count] = share * squeeze * (1.0 if tip else gains.link_squeeze)
            grip.cone[count] = gains.cone * clamp(1.0 - gap / gains.shear_gap_m, 0.0, 1.0)
            strength = _strength(world, layout, hand, layout.capsule_body[c], point, scale(outward, -1.0))
            grip.most[count] = min(gains.strength * strength, gains.most_force_n)
            grip.hold[hand] += share
            count += 1
    for k in range(len(layout.object_body)):
        body = layout.object_body[k]
        for foot in range(4 if count > 0 and task.support[step, k] > 0.01 else 0):
            offset = rotate(quaternion(world.xquat[body], 0), vector(task.feet[step, k, foot], 0))
            _set_contact(world, layout, grip, count, k, add(vector(world.xpos[body], 0), offset), (0.0, 0.0, 1.0))
            grip.body[count], grip.share[count], grip.cone[count] = 0, gains.table_share * task.support[step, k], gains.table_cone
            grip.squeeze[count] = task.support[step, k] * GRAVITY * layout.object_mass[k] / 4
            count += 1
    return count, cost


@kernel
def _want_wrench(world: World, layout: Layout, task: Task, gains: Gains, grip: Grip, step: int) -> None:
    for k in range(len(layout.object_body)):
        body, mass, radius = layout.object_body[k], layout.object_mass[k], layout.object_radius[k]
        center, rates = vector(world.xipos[body], 0), task.rates[step, k]
        velocity, spin = object_rates(world, layout, body)
        wanted = scale(shorten(subtract(vector(task.pose[step, k], 7), center), 0.05), gains.object_kp)
        wanted = add_scaled(wanted, subtract(vector(rates, 0), velocity), gains.object_kd)
        force = scale(add(add(wanted, vector(rates, 6)), (0.0, 0.0, GRAVITY)), mass)
        error = shorten(turn_between(quaternion(world.xquat[body], 0), quaternion(task.pose[step, k], 3)), 0.5)
        wanted = add_scaled(scale(error, gains.object_turn_kp), subtract(vector(rates, 3), spin), gains.object_turn_kd)
        _apply(world, layout, grip, body, center, force, scale(wanted, mass * radius**2))
        dof = layout.body_dof[body]
        row = dof - layout.first_object_dof
        grip.row_weight[row] = radius**2
        if layout.object_parent[k] < 0:
            store(grip.row_weight, row - 5, (1.0, 1.0, 1.0, radius**2, radius**2))
            continue
        angle, target, speed = world.qpos[layout.hinge_qpos[k]], task.hinge[step, k, 0], task.hinge[step, k, 1]
        drive = gains.hinge_kp * (target - angle) + gains.hinge_kd * (2 * speed - world.qvel[dof])
        grip.torque[dof] += layout.hinge_friction[k] * clamp(drive, -gains.hinge_most, gains.hinge_most)
        still = max(1.0 - abs(drive), 0.0)
        slack = gains.hinge_slack * layout.hinge_friction[k] * still
        shut = max(angle, target) < layout.hinge_range[k, 0] + 0.08 and speed < 0.2
        grip.hinge_bounds[row, 0], grip.hinge_bounds[row, 1] = -slack, 10.0 if shut else slack
    for row in range(len(grip.wanted)):
        grip.wanted[row] = grip.torque[layout.first_object_dof + row]


@kernel
def _share_forces(gains: Gains, grip: Grip, count: int, dual: Floats) -> float:
    """Fill the forces. Returns the squared size, in newtons, of the wrench that they fall short by."""
    rows = len(dual)
    # The dual's curvature with every cone inactive bounds the true one, so steps never overshoot.
    for a in range(rows):
        dual[a] *= 0.9
        for b in range(a + 1):
            total = 0.0
            for i in range(count):
                total += grip.share[i] * dot(vector(grip.effect[i, a], 0), vector(grip.effect[i, b], 0))
            grip.matrix[a, b] = total
        grip.matrix[a, a] += grip.row_weight[a] * (gains.wrench_slack + (10.0 if grip.hinge_bounds[a, 1] > 0.0 else 0.0))
    factorize(grip.matrix)
    missing = 0.0
    for _ in range(DUAL_ITERATIONS):
        for a in range(rows):
            free = clamp(10.0 * grip.row_weight[a] * dual[a], grip.hinge_bounds[a, 0], grip.hinge_bounds[a, 1])
            grip.shortfall[a] = grip.wanted[a] - free
        for i in range(count):
            inward, force = vector(grip.inward[i], 0), (0.0, 0.0, 0.0)
            for a in range(rows):
                force = add_scaled(force, vector(grip.effect[i, a], 0), grip.share[i] * dual[a])
            pressure = dot(force, inward)
            shear, cone = add_scaled(force, inward, -pressure), grip.cone[i]
            pressure += grip.squeeze[i]
            if norm(shear) > cone * pressure:
                pressure = max((pressure + cone * norm(shear)) / (1.0 + cone**2), 0.0)
            pressure = min(pressure, grip.most[i]) if grip.body[i] else pressure
            force = add_scaled(shorten(shear, cone * pressure), inward, pressure)
            store(grip.force[i], 0, force)
            for a in range(rows):
                grip.shortfall[a] -= dot(vector(grip.effect[i, a], 0), force)
        missing = 0.0
        for a in range(rows):
            missing += grip.shortfall[a] ** 2 / grip.row_weight[a]
            grip.shortfall[a] -= gains.wrench_slack * grip.row_weight[a] * dual[a]
        solve(grip.matrix, grip.shortfall)
        for a in range(rows):
            dual[a] += grip.shortfall[a]
    return missing


@kernel
def grip_torques(
    world: World,
    layout: Layout,
    task: Task,
    fields: DistanceFields,
    gains: Gains,
    grip: Grip,
    step: int,
    residual: Floats,
    dual: Floats,
) -> float:
    """Fill `grip.torque` and `grip.hold`. Returns the cost of a poor grip."""
    for dof in range(len(grip.torque)):
        grip.torque[dof] = 0.0
    for hand in range(len(grip.hold)):
        grip.hold[hand] = grip.snag[hand] = 0.0
    count, cost = _find_contacts(world, layout, task, fields, gains, grip, step, residual)
    if gains.feedback == 0.0:
        return cost
    if count == 0:
        for row in range(len(dual)):
            dual[row] = 0.0
        lifted = 0.0
        for k in range(len(layout.object_body)):
            lifted = max(lifted, 0.0 if layout.object_parent[k] >= 0 else 1.0 - task.support[step, k])
        return cost + gains.wrench_cost * lifted
    _want_wrench(world, layout, task, gains, grip, step)
    missing, weight = _share_forces(gains, grip, count, dual), 0.2
    for k in range(len(layout.object_body)):
        weight += GRAVITY * layout.object_mass[k]
    for i in range(count):
        if grip.body[i]:
            _apply(world, layout, grip, grip.body[i], vector(grip.point[i], 0), vector(grip.force[i], 0), (0.0, 0.0, 0.0))
    return cost + gains.wrench_cost * min(math.sqrt(missing) / weight, 1.0)
