"""What a step costs, beyond the grip and the controller's own terms, and the errors that it leaves."""

from bimanual_core.arrays import Floats
from bimanual_core.compiled import kernel
from bimanual_core.spatial import add_scaled, clamp, dot, norm, quaternion, subtract, turn_between, vector
from bimanual_sim.physics import World
from bimanual_sim.planning.bodies import object_rates
from bimanual_sim.planning.errors import HINGE, OVERLAP, POSITION, ROTATION, SPEEDING, WRISTS
from bimanual_sim.planning.gains import Gains
from bimanual_sim.planning.task import Layout, Task
from bimanual_sim.verification import OVERLAP_M

SAFE_OVERLAP_M = 0.004
SAFE_SPEED = 0.9
"""Share of a joint's top speed beyond which a rollout pays."""


@kernel
def tracking_cost(world: World, layout: Layout, task: Task, gains: Gains, step: int, errors: Floats) -> float:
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
def strain_cost(world: World, layout: Layout, gains: Gains, share: float, errors: Floats) -> float:
    """The cost of the last step's overlaps and fast joints. Adds `share` to the errors whose limits it broke."""
    overlap = -world.sensordata[0]
    cost = gains.overlap_cost * clamp(overlap - SAFE_OVERLAP_M, 0.0, SAFE_OVERLAP_M) ** 2
    errors[OVERLAP] += share * (overlap > OVERLAP_M)
    for dof in range(layout.first_object_dof):
        speed = abs(world.qvel[dof]) / layout.max_speed[dof]
        cost += gains.speed_cost * clamp((speed - SAFE_SPEED) / (1.0 - SAFE_SPEED), 0.0, 2.0)
        errors[SPEEDING + dof] += share * (speed > 1.0)
    return cost
