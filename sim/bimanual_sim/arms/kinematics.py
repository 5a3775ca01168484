"""The least-squares terms of inverse kinematics, about the pose that MuJoCo last computed.

Placement, the arms' path and the planner's controller all sum these. Unknowns are the A moving joints of the arms.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import mujoco
import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cell import Cell
from bimanual_core.cholesky import factorize, solve
from bimanual_core.compiled import kernel
from bimanual_core.spatial import (
    Quaternion,
    Vector,
    add,
    cross,
    dot,
    quaternion,
    rotate,
    subtract,
    turn_between,
    vector,
)
from bimanual_sim.arms.clearance import Near, Pairs
from bimanual_sim.arms.scene import driven_joints
from bimanual_sim.mjcf import palm_name
from bimanual_sim.physics import World

LEAST_DEXTERITY = 0.03
"""Of an arm's manipulability, as a share of its best. Nearer a singularity than this, a run is not verified."""
TORQUE_SHARE = 0.28
"""Of the torque that gravity leaves a joint, which one torso joint's acceleration may use. Several act at once."""


class Rig(NamedTuple):
    """The moving joints of the arms in a scene with H moving hands."""

    dof: Ints
    """(A,) also each joint's coordinate and control."""
    moves: Ints
    """(bodies, A) whether a joint moves a body."""
    palm_body: Ints
    own: Ints
    """(H, A) whether a joint moves this hand and would not move the other."""
    best_dexterity: Floats
    """(H,) the logarithm of each arm's largest manipulability."""
    body_root: Ints
    joint_range: Floats
    max_speed: Floats
    max_acceleration: Floats
    """For a torso, what its torques allow too."""
    lag_s: Floats
    home: Floats


class Sums(NamedTuple):
    """Normal equations, and scratch space."""

    hessian: Floats
    """(A, A), of which the lower triangle is filled."""
    descent: Floats
    row: Floats
    """The gradient of the residual that is being added."""
    twists: Floats
    twist: Floats


def scene_rig(model: mujoco.MjModel, cell: Cell, sides: Collection[str]) -> Rig:
    arms, driven = cell.arms, driven_joints(model, cell)
    dof = np.flatnonzero(driven < len(arms.joint_names))
    joints, moves = driven[dof], np.zeros((model.nbody, len(dof)), np.int64)
    for body in range(1, model.nbody):
        moves[body] = moves[model.body_parentid[body]] | (model.dof_bodyid[dof] == body)
    chains = {side: np.isin(joints, arms.chain(side)) for side in arms.mounts}
    shared = np.logical_and(*chains.values())
    bearable = np.where(shared, _bearable_accelerations(model, cell, dof), np.inf)
    rig = Rig(
        dof=dof,
        moves=moves,
        palm_body=np.array([model.body(palm_name(side)).id for side in sides]),
        own=np.array([chains[side] & ~shared for side in sides], np.int64),
        best_dexterity=np.zeros(len(sides)),
        body_root=np.array(model.body_rootid, np.int64),
        joint_range=arms.joint_range[joints],
        max_speed=arms.max_speed[joints],
        max_acceleration=np.minimum(arms.max_acceleration[joints], bearable),
        lag_s=arms.kv[joints] / arms.kp[joints],
        home=arms.home[joints],
    )
    poses, (low, high) = np.tile(model.qpos0, (300, 1)), rig.joint_range.T
    poses[:, dof] = np.random.default_rng(0).uniform(low, high, (len(poses), len(dof)))
    return rig._replace(best_dexterity=np.log(dexterities(model, rig, poses).max(0)))


def _bearable_accelerations(model: mujoco.MjModel, cell: Cell, dof: Ints) -> Floats:
    """At home. A torso's stated limits would take more torque than it has."""
    data, driven, inertia = mujoco.MjData(model), driven_joints(model, cell), np.zeros((model.nv, model.nv))
    data.qpos[: model.nu] = cell.home[driven]
    mujoco.mj_forward(model, data)
    mujoco.mj_fullM(model, data, inertia)
    torque = cell.of_joints("max_torque")[driven[dof]]
    spare = np.maximum(torque - np.abs(data.qfrc_bias[dof]), 0.1 * torque)
    return np.asarray(TORQUE_SHARE / (np.abs(inertia[np.ix_(dof, dof)]) / spare).max(1))


def dexterities(model: mujoco.MjModel, rig: Rig, qpos: Floats) -> Floats:
    """(S, H) each arm's manipulability in each pose, as a share of its best."""
    data, twists = mujoco.MjData(model), np.empty((len(qpos), len(rig.dof), 6))
    for row, pose in enumerate(qpos):
        data.qpos[:] = pose
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        twists[row] = data.cdof[rig.dof]
    volumes = np.linalg.det(np.einsum("sai,saj,ha->shij", twists, twists, rig.own))
    return np.asarray(np.sqrt(np.maximum(volumes, 0)) / np.exp(rig.best_dexterity))


def new_sums(rig: Rig) -> Sums:
    count = len(rig.dof)
    return Sums(np.zeros((count, count)), np.zeros(count), np.zeros(count), np.zeros((6, 6)), np.zeros(6))


@kernel
def clear(sums: Sums) -> None:
    for a in range(len(sums.descent)):
        sums.descent[a] = 0.0
        for b in range(a + 1):
            sums.hessian[a, b] = 0.0


@kernel
def _add_row(sums: Sums, shortfall: float, weight: float) -> float:
    """Ask for a change of `shortfall` along `sums.row`. Returns the cost of going without."""
    for a in range(len(sums.row)):
        if sums.row[a] != 0.0:
            weighted = weight * sums.row[a]
            sums.descent[a] += weighted * shortfall
            for b in range(a + 1):
                sums.hessian[a, b] += weighted * sums.row[b]
    return weight * shortfall**2


@kernel
def add_joint(sums: Sums, a: int, shortfall: float, weight: float) -> float:
    sums.hessian[a, a] += weight
    sums.descent[a] += weight * shortfall
    return weight * shortfall**2


@kernel
def _speed_along(world: World, rig: Rig, body: int, a: int, point: Vector, direction: Vector) -> float:
    if not rig.moves[body, a]:
        return 0.0
    twist, lever = world.cdof[rig.dof[a]], subtract(point, vector(world.subtree_com[rig.body_root[body]], 0))
    return dot(add(vector(twist, 3), cross(vector(twist, 0), lever)), direction)


@kernel
def add_pose(
    world: World,
    rig: Rig,
    sums: Sums,
    hand: int,
    position: Vector,
    facing: Quaternion,
    grasp: Vector,
    shift_weight: float,
    turn_weight: float,
) -> float:
    """Draw a palm to a pose. Its shift is measured at `grasp`, in the palm's frame, about which it may turn."""
    body = rig.palm_body[hand]
    turn = quaternion(world.xquat[body], 0)
    point = add(vector(world.xpos[body], 0), rotate(turn, grasp))
    astray, askew, cost = subtract(add(position, rotate(facing, grasp)), point), turn_between(turn, facing), 0.0
    for i, axis in enumerate(((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))):
        for a in range(len(rig.dof)):
            sums.row[a] = _speed_along(world, rig, body, a, point, axis)
        cost += _add_row(sums, astray[i], shift_weight)
        for a in range(len(rig.dof)):
            sums.row[a] = world.cdof[rig.dof[a], i] * rig.moves[body, a]
        cost += _add_row(sums, askew[i], turn_weight)
    return cost


@kernel
def add_clearance(
    world: World, rig: Rig, sums: Sums, pairs: Pairs, near: Near, count: int, gaps: Floats, weight: float
) -> float:
    """Push apart the pairs that `find_near` listed."""
    cost = 0.0
    for i in range(count):
        pair, point, away = pairs.rows[near.pair[i]], vector(near.point[i], 0), vector(near.away[i], 0)
        for a in range(len(rig.dof)):
            sums.row[a] = _speed_along(world, rig, pair[1], a, point, away)
            sums.row[a] -= _speed_along(world, rig, pair[4], a, point, away)
        cost += _add_row(sums, gaps[pair[5]] - near.distance[i], weight)
    return cost


@kernel
def dexterity(world: World, rig: Rig, sums: Sums, hand: int) -> float:
    """One arm's manipulability as a share of its best. Leaves the factor that `add_dexterity` needs."""
    for i in range(6):
        for j in range(i + 1):
            total = 1e-9 if i == j else 0.0
            for a in range(len(rig.dof)):
                total += rig.own[hand, a] * world.cdof[rig.dof[a], i] * world.cdof[rig.dof[a], j]
            sums.twists[i, j] = total
    factorize(sums.twists)
    share = math.exp(-rig.best_dexterity[hand])
    for i in range(6):
        share /= sums.twists[i, i]
    return share


@kernel
def branch(world: World, rig: Rig, sums: Sums, hand: int) -> float:
    """1 or -1, which a six-joint arm can change only by passing a singularity. A longer arm can go round one."""
    matrix, count, sign = sums.twists, 0, 1.0
    for a in range(len(rig.dof)):
        if rig.own[hand, a] and count < 6:
            for i in range(6):
                matrix[count, i] = world.cdof[rig.dof[a], i]
        count += rig.own[hand, a]
    for i in range(6 if count == 6 else 0):  # the sign of the determinant, by elimination
        for row in range(i + 1, 6):
            if abs(matrix[row, i]) > abs(matrix[i, i]):
                sign = -sign
                for j in range(i, 6):
                    matrix[i, j], matrix[row, j] = matrix[row, j], matrix[i, j]
            for j in range(5, i - 1, -1):
                matrix[row, j] -= matrix[i, j] * matrix[row, i] / (matrix[i, i] + 1e-300)
        sign *= 1.0 if matrix[i, i] > 0.0 else -1.0
    return sign


@kernel
def add_dexterity(world: World, rig: Rig, sums: Sums, hand: int, share: float, least: float, weight: float) -> float:
    """Steer an arm whose `dexterity` is `share` away from a singularity, or back through it if `share` is negated."""
    if share >= least:
        return 0.0
    for a in range(len(rig.dof)):
        sums.row[a] = 0.0
    for b in range(len(rig.dof)):
        if rig.own[hand, b]:
            later = world.cdof[rig.dof[b]]
            for i in range(6):
                sums.twist[i] = later[i]
            solve(sums.twists, sums.twist)
            for a in range(b):  # turning a joint turns every later axis
                axis, offset = vector(world.cdof[rig.dof[a]], 0), vector(world.cdof[rig.dof[a]], 3)
                moved = add(cross(axis, vector(later, 3)), cross(offset, vector(later, 0)))
                change = dot(vector(sums.twist, 0), cross(axis, vector(later, 0))) + dot(vector(sums.twist, 3), moved)
                sums.row[a] += rig.own[hand, a] * share * change
    return _add_row(sums, least - share, weight)


@kernel
def add_ranges(world: World, rig: Rig, sums: Sums, margin: float, weight: float) -> float:
    cost = 0.0
    for a in range(len(rig.dof)):
        angle = world.qpos[rig.dof[a]]
        inside = min(max(angle, rig.joint_range[a, 0] + margin), rig.joint_range[a, 1] - margin)
        if inside != angle:
            cost += add_joint(sums, a, inside - angle, weight)
    return cost
