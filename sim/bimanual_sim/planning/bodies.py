"""Kinematics of the simulated bodies, read from the arrays that MuJoCo has already computed."""

from bimanual_core.arrays import Floats
from bimanual_core.compiled import kernel
from bimanual_core.spatial import (
    Vector,
    add,
    cross,
    dot,
    invert,
    quaternion,
    rotate,
    subtract,
    vector,
)
from bimanual_sim.physics import World
from bimanual_sim.planning.task import Layout, Task


@kernel
def _lever(world: World, layout: Layout, body: int, point: Vector) -> Vector:
    return subtract(point, vector(world.subtree_com[layout.body_root[body]], 0))


@kernel
def point_motion(world: World, layout: Layout, body: int, point: Vector, dof: int) -> Vector:
    """The velocity of a point on a body for a unit speed of one of the degrees of freedom that carry it."""
    return add(vector(world.cdof[dof], 3), cross(vector(world.cdof[dof], 0), _lever(world, layout, body, point)))


@kernel
def add_force(world: World, layout: Layout, body: int, point: Vector, force: Vector, torque: Floats) -> None:
    """Add the generalised forces of a force on a body to `torque`."""
    dof = layout.body_dof[body]
    while dof >= 0:
        torque[dof] += dot(point_motion(world, layout, body, point, dof), force)
        dof = layout.dof_parent[dof]


@kernel
def add_moment(world: World, layout: Layout, body: int, moment: Vector, torque: Floats) -> None:
    dof = layout.body_dof[body]
    while dof >= 0:
        torque[dof] += dot(vector(world.cdof[dof], 0), moment)
        dof = layout.dof_parent[dof]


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
