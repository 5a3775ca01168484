"""Contact forces that would move the objects as demonstrated, and the joint torques that exert them.

Every link near an object, and each foot of a resting object, may push within a friction cone. The forces stay
as close as they can to a light squeeze while adding up to the wanted wrench. That quadratic programme is solved
through its dual, which has one unknown for each degree of freedom of the objects and is warm-started each step.
"""

import math

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cholesky import factorize, solve
from bimanual_core.compiled import kernel
from bimanual_core.distance_field import DistanceFields
from bimanual_core.spatial import (
    add,
    add_scaled,
    clamp,
    dot,
    norm,
    quaternion,
    scale,
    shorten,
    store,
    subtract,
    turn_between,
    vector,
)
from bimanual_sim.physics import World
from bimanual_sim.planning.bodies import add_force, add_moment, object_rates
from bimanual_sim.planning.gains import Gains
from bimanual_sim.planning.grip import GRAVITY, Grip, add_table_contacts, find_link_contacts
from bimanual_sim.planning.task import Layout, Task

DUAL_ITERATIONS = 6
DUAL_CARRY_OVER = 0.9
"""Below 1, so that a wrench that was out of reach is soon forgotten."""
HINGE_SHARE = 10.0
"""How much more readily than a link a hinge's friction and stop take a load."""


@kernel
def _want_wrench(world: World, layout: Layout, task: Task, gains: Gains, grip: Grip, step: int) -> None:
    """The generalised forces that would keep the objects on their paths, and what each hinge gives for free."""
    for k in range(len(layout.object_body)):
        body, mass, radius = layout.object_body[k], layout.object_mass[k], layout.object_radius[k]
        center, rates = vector(world.xipos[body], 0), task.rates[step, k]
        velocity, spin = object_rates(world, layout, body)
        wanted = scale(shorten(subtract(vector(task.pose[step, k], 7), center), 0.05), gains.object_kp)
        wanted = add_scaled(wanted, subtract(vector(rates, 0), velocity), gains.object_kd)
        force = scale(add(add(wanted, vector(rates, 6)), (0.0, 0.0, GRAVITY)), mass)
        error = shorten(turn_between(quaternion(world.xquat[body], 0), quaternion(task.pose[step, k], 3)), 0.5)
        wanted = add_scaled(scale(error, gains.object_turn_kp), subtract(vector(rates, 3), spin), gains.object_turn_kd)
        add_force(world, layout, body, center, force, grip.torque)
        add_moment(world, layout, body, scale(wanted, mass * radius**2), grip.torque)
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
        grip.hinge_bounds[row, 0], grip.hinge_bounds[row, 1] = -slack, np.inf if shut else slack
    for row in range(len(grip.wanted)):
        grip.wanted[row] = grip.torque[layout.first_object_dof + row]


@kernel
def _share_forces(gains: Gains, grip: Grip, count: int, dual: Floats) -> float:
    """Fill the forces. Returns the squared size, in newtons, of the wrench that they fall short by."""
    rows = len(dual)
    # The dual's curvature with every cone inactive bounds the true one, so steps never overshoot.
    for a in range(rows):
        dual[a] *= DUAL_CARRY_OVER
        for b in range(a + 1):
            total = 0.0
            for i in range(count):
                total += grip.share[i] * dot(vector(grip.effect[i, a], 0), vector(grip.effect[i, b], 0))
            grip.matrix[a, b] = total
        grip.matrix[a, a] += grip.row_weight[a] * (
            gains.wrench_slack + (HINGE_SHARE if grip.hinge_bounds[a, 1] > 0.0 else 0.0)
        )
    factorize(grip.matrix)
    missing = 0.0
    for _ in range(DUAL_ITERATIONS):
        for a in range(rows):
            free = clamp(HINGE_SHARE * grip.row_weight[a] * dual[a], grip.hinge_bounds[a, 0], grip.hinge_bounds[a, 1])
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
            pressure = min(pressure, grip.most[i])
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
    """Fill `grip.torque`, `grip.hold` and `grip.snag`. Returns the cost of a poor grip."""
    for dof in range(len(grip.torque)):
        grip.torque[dof] = 0.0
    for hand in range(len(grip.hold)):
        grip.hold[hand] = grip.snag[hand] = 0.0
    count, cost = find_link_contacts(world, layout, task, fields, gains, grip, step, residual)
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
    missing = _share_forces(gains, grip, add_table_contacts(world, layout, task, gains, grip, step, count), dual)
    weight = 0.2  # newtons, so that a feather's shortfall does not count for everything
    for k in range(len(layout.object_body)):
        weight += GRAVITY * layout.object_mass[k]
    for i in range(count):
        add_force(world, layout, grip.body[i], vector(grip.point[i], 0), vector(grip.force[i], 0), grip.torque)
    return cost + gains.wrench_cost * min(math.sqrt(missing) / weight, 1.0)
