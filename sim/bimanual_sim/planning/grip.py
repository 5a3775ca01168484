"""Where the hands and the table can push on the objects, and the small forces that put fingers in place."""

from typing import NamedTuple

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.compiled import kernel
from bimanual_core.distance_field import DistanceFields, segment_distance
from bimanual_core.reference import NO_CONTACT
from bimanual_core.spatial import (
    Vector,
    add,
    add_scaled,
    clamp,
    dot,
    quaternion,
    rotate,
    scale,
    shorten,
    store,
    subtract,
    vector,
)
from bimanual_sim.physics import World
from bimanual_sim.planning.bodies import add_force, carried, point_motion
from bimanual_sim.planning.gains import Gains
from bimanual_sim.planning.task import FORCES, JOINTS, LEAD, Layout, Task

GRAVITY = 9.81
NEAR_M = 0.025
"""Links further than this from an object take no part in its grip."""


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
def hand_clock(layout: Layout, task: Task, step: int, hand: int, residual: Floats) -> int:
    """The step of the Reference whose grasp a hand takes."""
    lead = residual[hand * (JOINTS + layout.joints) + LEAD] / layout.timestep
    return int(clamp(step + lead + 0.5, 0.0, len(task.pose) - 1.0))


@kernel
def _strength(world: World, layout: Layout, hand: int, body: int, point: Vector, inward: Vector) -> float:
    """The hardest push along `inward` that the servos between the palm and a link can give."""
    most, dof, first = np.inf, layout.body_dof[body], layout.finger_dof[hand]
    while dof >= first:
        arm = dot(point_motion(world, layout, body, point, dof), inward)
        angle, span = world.qpos[layout.finger_qpos[hand] + dof - first], layout.joint_range[hand, dof - first]
        room, back = (span[1] - angle, angle - span[0]) if arm > 0.0 else (angle - span[0], span[1] - angle)
        if back > 0.05:  # a joint that is pressed against its stop holds any load
            most = min(most, min(layout.max_torque[dof], layout.kp[dof] * max(room, 0.1)) / (abs(arm) + 1e-6))
        dof = layout.dof_parent[dof]
    return most


@kernel
def _set_contact(world: World, layout: Layout, grip: Grip, i: int, k: int, point: Vector, inward: Vector) -> None:
    store(grip.point[i], 0, point)
    store(grip.inward[i], 0, inward)
    for row in range(len(grip.wanted)):
        store(grip.effect[i, row], 0, (0.0, 0.0, 0.0))
    body = layout.object_body[k]
    dof = layout.body_dof[body]
    while dof >= 0:
        store(grip.effect[i, dof - layout.first_object_dof], 0, point_motion(world, layout, body, point, dof))
        dof = layout.dof_parent[dof]


@kernel
def _capsule_gap(
    world: World, layout: Layout, fields: DistanceFields, c: int, k: int, reach: float
) -> tuple[float, Vector, Vector]:
    """The gap between a capsule and an object, the capsule's nearest point, and the object's normal there."""
    geom, radius, body = layout.capsule_geom[c], layout.capsule_size[c, 0], layout.object_body[k]
    center, frame = vector(world.geom_xpos[geom], 0), world.geom_xmat[geom]
    half = scale((frame[2], frame[5], frame[8]), layout.capsule_size[c, 1])
    position, turn = vector(world.xpos[body], 0), quaternion(world.xquat[body], 0)
    distance, at, normal = segment_distance(
        fields, k, position, turn, subtract(center, half), add(center, half), radius + reach
    )
    return distance - radius, add_scaled(at, normal, -radius), normal


@kernel
def find_link_contacts(
    world: World,
    layout: Layout,
    task: Task,
    fields: DistanceFields,
    gains: Gains,
    grip: Grip,
    step: int,
    residual: Floats,
) -> tuple[int, float]:
    """List the links near objects and steer the fingers. Returns the count and the cost of misplaced fingertips."""
    count, cost = 0, 0.0
    for c in range(len(layout.capsule_geom)):
        hand, finger, body, tip = (
            layout.capsule_hand[c],
            layout.capsule_finger[c],
            layout.capsule_body[c],
            layout.capsule_is_tip[c],
        )
        own = hand_clock(layout, task, step, hand, residual)
        labelled = task.contact[own, hand, finger] if tip else NO_CONTACT
        extra = residual[hand * (JOINTS + layout.joints) + FORCES + finger] if finger >= 0 else 0.0
        gap, nearest, point, outward = np.inf, 0, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
        pull = (0.0, 0.0, 0.0)
        for k in range(len(layout.object_body)):
            if task.anchor[own, hand, k] > 0.0:
                distance, at, normal = _capsule_gap(world, layout, fields, c, k, np.inf if k == labelled else NEAR_M)
                if k == labelled:
                    pull = scale(
                        normal, -max(gains.reach_n + extra, 0.0) * clamp(distance / gains.touch_gap_m, 0.0, 1.0)
                    )
                if distance < gap:
                    gap, nearest, point, outward = distance, k, at, normal
        if gap == np.inf:
            continue
        closeness, touch = clamp(1.3 * (1.0 - gap / gains.touch_gap_m), 0.0, 1.0), task.touch[own, hand, nearest]
        push = gains.avoid_n * closeness * (1.0 - touch)
        if tip:
            place = carried(
                world,
                layout,
                task,
                own,
                nearest if labelled == NO_CONTACT else labelled,
                vector(task.tips[own, hand, finger], 0),
            )
            astray = subtract(place, vector(world.geom_xpos[layout.capsule_geom[c]], 0))
            if labelled == NO_CONTACT:
                cost += gains.free_tip_cost * dot(astray, astray) * task.anchor[own, hand, nearest]
                push -= max(gains.spare_reach_n + extra, 0.0) * touch * (1.0 - closeness) * (gap < NEAR_M)
            else:
                cost += gains.tip_cost * dot(astray, astray)
                pull = add_scaled(pull, shorten(astray, 0.03), gains.tip_stiffness)
        if tip or push != 0.0:
            add_force(world, layout, body, point, add_scaled(pull, outward, push), grip.torque)
        grip.hold[hand] += closeness * touch
        grip.snag[hand] += clamp(1.0 - gap / 0.002, 0.0, 1.0) * (1.0 - touch)
        share = touch * (closeness + gains.seek_share * clamp(1.0 - gap / NEAR_M, 0.0, 1.0))
        if share > 0.002:
            inward = scale(outward, -1.0)
            _set_contact(world, layout, grip, count, nearest, point, inward)
            squeeze = max(
                gains.squeeze_n + gains.squeeze_per_weight * GRAVITY * layout.object_mass[nearest] + extra, 0.0
            )
            squeeze *= (gains.thumb_squeeze if finger == 0 else 1.0) * (1.0 if tip else gains.link_squeeze)
            grip.body[count], grip.share[count], grip.squeeze[count] = body, share, closeness * touch * squeeze
            grip.cone[count] = gains.cone * clamp(1.0 - gap / gains.shear_gap_m, 0.0, 1.0)
            grip.most[count] = min(
                gains.strength * _strength(world, layout, hand, body, point, inward), gains.most_force_n
            )
            count += 1
    return count, cost


@kernel
def add_table_contacts(
    world: World, layout: Layout, task: Task, gains: Gains, grip: Grip, step: int, count: int
) -> int:
    """List the feet of resting objects after the first `count` contacts. Returns the new count."""
    for k in range(len(layout.object_body)):
        body, support = layout.object_body[k], task.support[step, k]
        for foot in range(4 if support > 0.01 else 0):
            offset = rotate(quaternion(world.xquat[body], 0), vector(task.feet[step, k, foot], 0))
            _set_contact(world, layout, grip, count, k, add(vector(world.xpos[body], 0), offset), (0.0, 0.0, 1.0))
            grip.body[count], grip.share[count] = 0, gains.table_share * support
            grip.cone[count], grip.most[count] = gains.table_cone, np.inf
            grip.squeeze[count] = support * GRAVITY * layout.object_mass[k] / 4
            count += 1
    return count
