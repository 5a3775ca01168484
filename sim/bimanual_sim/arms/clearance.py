"""The gaps that a robot with arms must keep, as pairs of shapes that a kernel measures."""

from itertools import product
from typing import NamedTuple

import mujoco
import numpy as np

from bimanual_core.arrays import Bools, Floats, Ints
from bimanual_core.cell import Cell
from bimanual_core.compiled import kernel
from bimanual_core.demonstration import SIDES, Part
from bimanual_core.distance_field import MARGIN_M, DistanceFields, distance_at
from bimanual_core.spatial import (
    Vector,
    add,
    add_scaled,
    clamp,
    closest_between_segments,
    dot,
    invert,
    norm,
    quaternion,
    rotate,
    scale,
    store,
    subtract,
    vector,
)
from bimanual_sim.arms.scene import arm_geoms, obstacle_name
from bimanual_sim.mjcf import capsule_geoms
from bimanual_sim.physics import World, mj_kinematics, view

ARM_GAP_M = 0.02
"""Between an arm and everything, and between a hand and an obstacle."""

# Roles, each with a gap of its own. The last two have an entry for the left hand and the next for the right.
ARM, HANDS, HAND_TABLE, HAND_OBJECT, ROLES = 0, 1, 2, 4, 6
CAPSULE, BOX, OBJECT = 0, 1, 2
SAMPLE_SPACING_M, PROBE_M = 0.01, 0.025
FIELD_TRUST = 0.7
"""The true distance is at least this share of a field's."""


class Pairs(NamedTuple):
    """P pairs, each a capsule and another shape."""

    rows: Ints
    """(P, 6) the capsule's geom and body; the other's kind, its geom or object, and its body; the role."""
    geom_size: Floats
    geom_radius: Floats
    """Of the bounding sphere."""


class Near(NamedTuple):
    """Scratch space for the pairs that are within their gaps."""

    pair: Ints
    distance: Floats
    point: Floats
    """On the capsule's axis."""
    away: Floats
    """The direction in which the capsule gains room."""


def scene_pairs(model: mujoco.MjModel, cell: Cell, parts: tuple[Part, ...]) -> Pairs:
    arms, hands = arm_geoms(model, cell), [capsule_geoms(model, cell.hands[side]) for side in SIDES]
    boxes = [model.geom(name).id for name in ("table", *map(obstacle_name, range(len(cell.obstacles))))]
    objects = range(len(parts))
    groups = [
        (ARM, CAPSULE, arms[cell.arms.capsule_pairs]),
        (ARM, BOX, product(arms, boxes)),
        (ARM, OBJECT, product(arms, objects)),
        (HANDS, CAPSULE, product(*hands)),
    ]
    for index, (side, hand) in enumerate(zip(SIDES, hands, strict=True)):
        at_work = model.body_jntnum[model.geom_bodyid[hand]].any()  # an idle hand is a rigid part of its arm
        groups += [
            (ARM, CAPSULE, product(hand, arms[cell.arms.hand_pairs[side]])),
            (ARM, BOX, product(hand, boxes[1:])),
            (HAND_TABLE + index if at_work else ARM, BOX, product(hand, boxes[:1])),
            (HAND_OBJECT + index if at_work else ARM, OBJECT, product(hand, objects)),
        ]
    bodies, object_bodies = model.geom_bodyid, [model.body(part.name).id for part in parts]
    rows = np.array(
        [
            (a, bodies[a], kind, b, object_bodies[b] if kind == OBJECT else bodies[b], role)
            for role, kind, pairs in groups
            for a, b in pairs
        ],
        np.int64,
    )
    can_move = model.body_weldid[rows[:, 1]] != model.body_weldid[rows[:, 4]]
    return Pairs(rows[can_move], np.array(model.geom_size), np.array(model.geom_rbound))


def new_near(pairs: Pairs) -> Near:
    count = len(pairs.rows)
    return Near(np.zeros(count, np.int64), np.zeros(count), np.zeros((count, 3)), np.zeros((count, 3)))


def role_gaps(arm: float, hands: float, table: float = -np.inf, objects: float = -np.inf) -> Floats:
    return np.array([arm, hands, table, table, objects, objects])


@kernel
def _half_axis(world: World, pairs: Pairs, geom: int) -> Vector:
    frame = world.geom_xmat[geom]
    return scale((frame[2], frame[5], frame[8]), pairs.geom_size[geom, 1])


@kernel
def _box_distance(world: World, pairs: Pairs, box: int, point: Vector) -> tuple[float, Vector]:
    frame, size, offset = world.geom_xmat[box], pairs.geom_size[box], subtract(point, vector(world.geom_xpos[box], 0))
    outside, depth, face = (0.0, 0.0, 0.0), np.inf, (0.0, 0.0, 0.0)
    for i in range(3):
        axis = frame[i], frame[3 + i], frame[6 + i]
        along = dot(offset, axis)
        outside = add_scaled(outside, axis, along - clamp(along, -size[i], size[i]))
        if size[i] - abs(along) < depth:
            depth, face = size[i] - abs(along), scale(axis, 1.0 if along > 0 else -1.0)
    distance = norm(outside)
    return (distance, scale(outside, 1.0 / distance)) if distance > 0.0 else (-depth, face)


@kernel
def _to_box(
    world: World, pairs: Pairs, box: int, center: Vector, half: Vector, reach: float
) -> tuple[float, Vector, Vector]:
    """The distance is convex along a segment, so bisection on its slope finds the nearest point."""
    distance, away = _box_distance(world, pairs, box, center)
    if distance - abs(dot(away, half)) > reach:
        return np.inf, center, away
    place, step = 0.0, 0.5
    for _ in range(10):
        place, step = place + (step if dot(away, half) < 0 else -step), step / 2
        distance, away = _box_distance(world, pairs, box, add_scaled(center, half, place))
    return distance, add_scaled(center, half, place), away


@kernel
def _field_distance(fields: DistanceFields, k: int, point: Vector, reach: float) -> tuple[float, Vector]:
    """Beyond its grid a field overstates, so the surface is then sought from probes between it and the point."""
    distance, away = distance_at(fields, k, point)
    if distance > MARGIN_M and FIELD_TRUST * distance < reach:
        for _ in range(4):
            probe = add_scaled(point, away, PROBE_M - distance)
            height, normal = distance_at(fields, k, probe)
            offset = subtract(point, add_scaled(probe, normal, -height))
            distance = norm(offset)
            away = scale(offset, 1.0 / distance)
    return distance, away


@kernel
def _to_object(
    world: World, fields: DistanceFields, k: int, body: int, center: Vector, half: Vector, reach: float
) -> tuple[float, Vector, Vector]:
    """Marches along the segment, in strides that cannot skip a nearer point."""
    turn, length = quaternion(world.xquat[body], 0), norm(half) + 1e-9
    local, along = rotate(invert(turn), subtract(center, vector(world.xpos[body], 0))), rotate(invert(turn), half)
    nearest, best, normal, place = np.inf, 0.0, (0.0, 0.0, 1.0), -1.0
    while True:
        distance, direction = _field_distance(fields, k, add_scaled(local, along, place), reach)
        if distance < nearest:
            nearest, best, normal = distance, place, direction
        stride = max(FIELD_TRUST * distance - reach, SAMPLE_SPACING_M) / length
        if not place < 1.0 or (stride > 1.0 - place and FIELD_TRUST * distance > reach + SAMPLE_SPACING_M):
            return nearest, add_scaled(center, half, best), rotate(turn, normal)
        place = min(place + stride, 1.0)


@kernel
def find_near(world: World, pairs: Pairs, fields: DistanceFields, gaps: Floats, near: Near) -> int:
    """List the pairs that are nearer than their role's gap, and count them. Needs the kinematics."""
    count = 0
    for pair in range(len(pairs.rows)):
        geom, kind, other, gap = (
            pairs.rows[pair, 0],
            pairs.rows[pair, 2],
            pairs.rows[pair, 3],
            gaps[pairs.rows[pair, 5]],
        )
        if gap == -np.inf:
            continue
        center, radius = vector(world.geom_xpos[geom], 0), pairs.geom_size[geom, 0]
        if kind == CAPSULE:
            middle = vector(world.geom_xpos[other], 0)
            apart = subtract(center, middle)
            if dot(apart, apart) > (pairs.geom_radius[geom] + pairs.geom_radius[other] + gap) ** 2:
                continue
            a, b = _half_axis(world, pairs, geom), _half_axis(world, pairs, other)
            point, opposite = closest_between_segments(
                subtract(center, a), add(center, a), subtract(middle, b), add(middle, b)
            )
            length = norm(subtract(point, opposite))
            distance, away = length - pairs.geom_size[other, 0], scale(subtract(point, opposite), 1 / (length + 1e-12))
        elif kind == BOX:
            distance, point, away = _to_box(world, pairs, other, center, _half_axis(world, pairs, geom), gap + radius)
        else:
            half, body = _half_axis(world, pairs, geom), pairs.rows[pair, 4]
            distance, point, away = _to_object(world, fields, other, body, center, half, gap + radius)
        if distance - radius < gap:
            near.pair[count], near.distance[count] = pair, distance - radius
            store(near.point[count], 0, point)
            store(near.away[count], 0, away)
            count += 1
    return count


@kernel
def _measure(
    world: World,
    pairs: Pairs,
    fields: DistanceFields,
    near: Near,
    qpos: Floats,
    gaps: Floats,
    spare: Floats,
    worst: Ints,
) -> None:
    for row in range(len(qpos)):
        for i in range(len(world.qpos)):
            world.qpos[i] = qpos[row, i]
        mj_kinematics(world.model, world.data)
        for i in range(find_near(world, pairs, fields, gaps, near)):
            left = near.distance[i] - gaps[pairs.rows[near.pair[i], 5]]
            if left < spare[row]:
                spare[row], worst[row] = left, near.pair[i]


class Gauge:
    """Measures a scene's clearances in many poses."""

    def __init__(self, model: mujoco.MjModel, cell: Cell, parts: tuple[Part, ...], fields: DistanceFields) -> None:
        self.model, self.cell, self.parts, self.fields = model, cell, parts, fields
        self.data, self.pairs = mujoco.MjData(model), scene_pairs(model, cell, parts)
        self.world, self.near = view(model, self.data), new_near(self.pairs)

    def measure(self, qpos: Floats, gaps: Floats, horizon: float, only: Bools | None = None) -> tuple[Floats, Ints]:
        """For each pose, the least room to spare over `gaps`, up to `horizon`, and the pair that has it, or -1."""
        chosen = np.arange(len(self.pairs.rows)) if only is None else np.flatnonzero(only)
        pairs, spare, worst = (
            self.pairs._replace(rows=self.pairs.rows[chosen]),
            np.zeros(len(qpos)),
            np.full(len(qpos), -1),
        )
        _measure(self.world, pairs, self.fields, self.near, np.array(qpos), gaps + horizon, spare, worst)
        return np.where(np.isfinite(qpos).all(1), spare + horizon, -np.inf), np.r_[chosen, -1][worst]

    def names(self, pair: int) -> tuple[str, str]:
        geom, _, kind, other, _, _ = self.pairs.rows[pair]
        return self._name(geom), self.parts[other].name if kind == OBJECT else self._name(other)

    def _name(self, geom: int) -> str:
        names = {obstacle_name(number): box.name for number, box in enumerate(self.cell.obstacles)} | {
            "table": "the table"
        }
        side, _, link = self.model.body(self.model.geom_bodyid[geom]).name.partition("/")
        return names.get(self.model.geom(geom).name) or (
            f"the {side} hand" if side in SIDES else link or "the robot's base"
        )
