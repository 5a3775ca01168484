"""Gauss-Newton on one hand's wrist and joints, frame after frame, under joint limits.

The unknowns are the N joints, then the wrist's shift and turn in the world frame. With the wrist last,
the normal equations are an arrow matrix and factorize without fill.
"""

import math
from typing import NamedTuple

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cholesky import factorize, solve
from bimanual_core.compiled import kernel
from bimanual_core.distance_field import DistanceFields, segment_distance
from bimanual_core.spatial import (
    Vector,
    add,
    add_scaled,
    clamp,
    closest_between_segments,
    compose,
    cross,
    dot,
    from_rotvec,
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
from bimanual_sim.retargeting.objective import Objective

FIRST_FRAME_ITERATIONS = 40
LONGEST_STEP_RAD = 0.3
TABLE_CLEARANCE_M = 0.001
DEEPEST_PUSH_M = 0.006
"""Deeper overlaps push no harder, so that a finger caught behind a thin wall can come back through it."""


class Hand(NamedTuple):
    """The fields of a HandModel that the solver reads, and the capsule pairs that must stay apart."""

    parent: Ints
    origin_pos: Floats
    origin_quat: Floats
    axis: Floats
    joint_range: Floats
    capsule_link: Ints
    capsule_ends: Floats
    capsule_radius: Floats
    keypoint_link: Ints
    keypoint_offset: Floats
    capsule_pairs: Ints
    tip_capsules: Ints


class Targets(NamedTuple):
    keypoints: Floats
    keypoint_weights: Floats
    palm_quat: Floats
    """(T, 4) the robot palm's orientation when aligned with the human's."""
    contact: Ints
    object_pos: Floats
    object_quat: Floats
    table: Floats
    """Centre of the top (3), half size (2), yaw and thickness."""


class Workspace(NamedTuple):
    joints: Floats
    link_pos: Floats
    link_quat: Floats
    world_axis: Floats
    ends: Floats
    hessian: Floats
    descent: Floats
    columns: Ints
    jacobian: Floats


@kernel
def _place_links(hand: Hand, work: Workspace) -> None:
    for j in range(len(hand.parent)):
        position, turn = vector(work.link_pos[hand.parent[j]], 0), quaternion(work.link_quat[hand.parent[j]], 0)
        store(work.link_pos[j + 1], 0, add(position, rotate(turn, vector(hand.origin_pos[j], 0))))
        turn, axis = compose(turn, quaternion(hand.origin_quat[j], 0)), vector(hand.axis[j], 0)
        store(work.world_axis[j], 0, rotate(turn, axis))
        store(work.link_quat[j + 1], 0, compose(turn, from_rotvec(scale(axis, work.joints[j]))))


@kernel
def _on_link(work: Workspace, link: int, offset: Vector) -> Vector:
    return add(vector(work.link_pos[link], 0), rotate(quaternion(work.link_quat[link], 0), offset))


@kernel
def _point_jacobian(hand: Hand, work: Workspace, link: int, point: Vector) -> int:
    """Fill the workspace with the unknowns that move a point, in falling order. Returns their number."""
    lever, count = subtract(point, vector(work.link_pos[0], 0)), 6
    for i in range(3):
        unit = 1.0 * (i == 0), 1.0 * (i == 1), 1.0 * (i == 2)
        work.columns[2 - i], work.columns[5 - i] = len(hand.parent) + 3 + i, len(hand.parent) + i
        store(work.jacobian[2 - i], 0, cross(unit, lever))
        store(work.jacobian[5 - i], 0, unit)
    while link > 0:
        work.columns[count] = link - 1
        lever = subtract(point, vector(work.link_pos[link], 0))
        store(work.jacobian[count], 0, cross(vector(work.world_axis[link - 1], 0), lever))
        link, count = hand.parent[link - 1], count + 1
    return count


@kernel
def _pull(hand: Hand, work: Workspace, link: int, point: Vector, error: Vector, weight: float) -> None:
    """Ask a point to move by `error`."""
    count = _point_jacobian(hand, work, link, point)
    for a in range(count):
        column, row = scale(vector(work.jacobian[a], 0), weight), work.columns[a]
        work.descent[row] += dot(column, error)
        for b in range(a, count):
            work.hessian[row, work.columns[b]] += dot(column, vector(work.jacobian[b], 0))


@kernel
def _push(hand: Hand, work: Workspace, link: int, point: Vector, normal: Vector, shift: float, weight: float) -> None:
    """Ask a point to move by `shift` along a normal, and leave it free across it."""
    count = _point_jacobian(hand, work, link, point)
    for a in range(count):
        work.jacobian[a, 0] = dot(vector(work.jacobian[a], 0), normal)
    for a in range(count):
        slope, row = weight * work.jacobian[a, 0], work.columns[a]
        work.descent[row] += slope * shift
        for b in range(a, count):
            work.hessian[row, work.columns[b]] += slope * work.jacobian[b, 0]


@kernel
def _hold(work: Workspace, first: int, error: Vector, weight: float) -> None:
    """Ask three unknowns to change by `error`."""
    for i in range(3):
        work.hessian[first + i, first + i] += weight
        work.descent[first + i] += weight * error[i]


@kernel
def _table_distance(table: Floats, point: Vector) -> tuple[float, Vector]:
    yaw = from_rotvec((0.0, 0.0, table[5]))
    x, y, z = rotate(invert(yaw), subtract(point, vector(table, 0)))
    z += table[6] / 2
    past = abs(x) - table[3], abs(y) - table[4], abs(z) - table[6] / 2
    outside = math.copysign(max(past[0], 0.0), x), math.copysign(max(past[1], 0.0), y), max(past[2], 0.0) * z / abs(z)
    distance = norm(outside)
    if distance > 0.0:
        return distance, rotate(yaw, scale(outside, 1.0 / distance))
    return z - table[6] / 2, (0.0, 0.0, 1.0)


@kernel
def _add_surfaces(
    hand: Hand, targets: Targets, fields: DistanceFields, objective: Objective, work: Workspace, t: int
) -> None:
    clearance = objective.clearance_m
    for finger in range(5):
        clearance *= 0.3 if targets.contact[t, finger] >= 0 else 1.0
    for c in range(len(hand.capsule_link)):
        link, radius = hand.capsule_link[c], hand.capsule_radius[c]
        for end in range(2):
            point = _on_link(work, link, vector(hand.capsule_ends[c, end], 0))
            store(work.ends[c, end], 0, point)
            distance, normal = _table_distance(targets.table, point)
            if distance < radius + TABLE_CLEARANCE_M:
                _push(hand, work, link, point, normal, radius + TABLE_CLEARANCE_M - distance, objective.table)
        touched = -1
        for finger in range(5):
            if hand.tip_capsules[finger] == c:
                touched = targets.contact[t, finger]
        a, b = vector(work.ends[c, 0], 0), vector(work.ends[c, 1], 0)
        for k in range(targets.object_pos.shape[1] if objective.penetration > 0.0 else 0):
            position, turn = vector(targets.object_pos[t, k], 0), quaternion(targets.object_quat[t, k], 0)
            distance, point, normal = segment_distance(fields, k, position, turn, a, b, 0.04)
            depth = radius - distance + (-objective.press_m if k == touched else clearance)
            if depth > 0.0:
                _push(hand, work, link, point, normal, depth, objective.penetration * min(1.0, DEEPEST_PUSH_M / depth))
            elif k == touched:
                _push(hand, work, link, point, normal, depth, objective.contact * min(1.0, DEEPEST_PUSH_M / -depth))
    for pair in range(len(hand.capsule_pairs) if objective.self_collision > 0.0 else 0):
        c, d = hand.capsule_pairs[pair, 0], hand.capsule_pairs[pair, 1]
        a, b = closest_between_segments(
            vector(work.ends[c, 0], 0),
            vector(work.ends[c, 1], 0),
            vector(work.ends[d, 0], 0),
            vector(work.ends[d, 1], 0),
        )
        distance = norm(subtract(a, b))
        depth = hand.capsule_radius[c] + hand.capsule_radius[d] - distance
        if depth > 0.0 and distance > 0.0:
            # Each side gives way by half, which keeps the fingers' blocks of the matrix apart.
            normal = scale(subtract(a, b), 1.0 / distance)
            _push(hand, work, hand.capsule_link[c], a, normal, depth / 2, objective.self_collision)
            _push(hand, work, hand.capsule_link[d], b, normal, -depth / 2, objective.self_collision)


@kernel
def _step(hand: Hand, work: Workspace) -> None:
    count = len(hand.parent)
    for j in range(count):
        at_low, at_high = work.joints[j] <= hand.joint_range[j, 0], work.joints[j] >= hand.joint_range[j, 1]
        if (at_low and work.descent[j] < 0.0) or (at_high and work.descent[j] > 0.0):
            work.hessian[j, j] += 1e9
    for i in range(count + 6):
        work.hessian[i, i] += 1e-5
    factorize(work.hessian)
    solve(work.hessian, work.descent)
    for j in range(count):
        moved = work.joints[j] + clamp(work.descent[j], -LONGEST_STEP_RAD, LONGEST_STEP_RAD)
        work.joints[j] = clamp(moved, hand.joint_range[j, 0], hand.joint_range[j, 1])
    store(work.link_pos[0], 0, add(vector(work.link_pos[0], 0), vector(work.descent, count)))
    turn = from_rotvec(shorten(vector(work.descent, count + 3), LONGEST_STEP_RAD))
    store(work.link_quat[0], 0, compose(turn, quaternion(work.link_quat[0], 0)))


@kernel
def fit_motion(
    hand: Hand, targets: Targets, fields: DistanceFields, objective: Objective, work: Workspace, motion: Floats
) -> None:
    """Fill `motion` (T, 7 + N) with wrist positions, wrist quaternions and joint angles."""
    count = len(hand.parent)
    for t in range(len(motion)):
        human, palm = vector(targets.keypoints[t, 0], 0), quaternion(targets.palm_quat[t], 0)
        aligned = subtract(human, rotate(palm, vector(hand.keypoint_offset[0], 0)))
        position, turn = aligned, palm
        if t > 0:
            carried = compose(palm, invert(quaternion(targets.palm_quat[t - 1], 0)))
            offset = subtract(vector(motion[t - 1], 0), vector(targets.keypoints[t - 1, 0], 0))
            position, turn = add(human, rotate(carried, offset)), compose(carried, quaternion(motion[t - 1], 3))
        store(work.link_pos[0], 0, position)
        store(work.link_quat[0], 0, turn)
        for _ in range(objective.iterations if t > 0 else FIRST_FRAME_ITERATIONS):
            _place_links(hand, work)
            for i in range(count + 6):
                work.descent[i] = 0.0
                for j in range(i + 1):
                    work.hessian[i, j] = 0.0
            for i in range(21):
                point = _on_link(work, hand.keypoint_link[i], vector(hand.keypoint_offset[i], 0))
                error = subtract(vector(targets.keypoints[t, i], 0), point)
                weight = targets.keypoint_weights[i] * min(1.0, objective.linear_beyond_m / (norm(error) + 1e-12))
                _pull(hand, work, hand.keypoint_link[i], point, error, weight)
            wrist, facing = vector(work.link_pos[0], 0), quaternion(work.link_quat[0], 0)
            _hold(work, count, subtract(aligned, wrist), objective.wrist_position)
            _hold(work, count + 3, turn_between(facing, palm), objective.wrist_turn)
            change = 1.0 if t > 0 else 0.0
            _hold(work, count, add_scaled(position, wrist, -1.0), change * objective.wrist_change)
            _hold(work, count + 3, turn_between(facing, turn), change * objective.wrist_change * 0.1**2)
            for j in range(count):
                middle = (hand.joint_range[j, 0] + hand.joint_range[j, 1]) / 2
                work.hessian[j, j] += objective.posture + change * objective.joint_change
                work.descent[j] += objective.posture * (middle - work.joints[j])
                if t > 0:
                    work.descent[j] += objective.joint_change * (motion[t - 1, 7 + j] - work.joints[j])
            if objective.table > 0.0 or objective.penetration > 0.0:
                _add_surfaces(hand, targets, fields, objective, work, t)
            _step(hand, work)
        store(motion[t], 0, vector(work.link_pos[0], 0))
        store(motion[t], 3, quaternion(work.link_quat[0], 0))
        for j in range(count):
            motion[t, 7 + j] = work.joints[j]
