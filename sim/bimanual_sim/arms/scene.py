"""The MuJoCo scene of a cell: arms with their hands, the table, obstacles and objects."""

from collections.abc import Collection
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cell import Cell
from bimanual_core.demonstration import SIDES, Demonstration
from bimanual_core.hands.anatomy import open_pose
from bimanual_sim.mjcf import (
    SURROUNDINGS_BIT,
    Draft,
    Scene,
    add,
    add_fingers,
    add_inertial,
    drive_fingers,
    hand_bits,
    palm_name,
)

ARM_COLOUR = (0.55, 0.62, 0.72, 1)
GRIP_SOLREF = (0.005, 4)
"""As stiff as other contacts, with four times the damping. MuJoCo's contacts leave out the centripetal acceleration
of a swinging arm, so an object creeps through a firm grip at that acceleration over the damping."""
# In `sensordata`, after the deepest overlap, each moving hand has its net force on the table, on everything, and
# on itself. MuJoCo counts one side of a contact between two fingers, so the last must be taken off the second.
TABLE_FORCE, HAND_FORCE, OWN_FORCE, SENSORS_PER_HAND = 1, 4, 7, 9


def cell_scene(cell: Cell, demo: Demonstration | None, sides: Collection[str] = SIDES) -> Scene:
    """The robot at home, with one coordinate and one control for each joint that these hands need, in one order.

    The other joints are fixed at home. Arm servos have no torque limit here, since a real arm stops instead of
    saturating: the verdict checks their torques.
    """
    draft, arms = Draft(cell.table), cell.arms
    for number, box in enumerate(cell.obstacles):
        draft.add_box(obstacle_name(number), pos=box.center, size=box.half_size, quat=box.quat)
    home, links, pose = dict(zip(cell.joint_names, cell.home, strict=True)), [draft.world], []
    moving = {joint for side in sides for joint in arms.chain(side)}
    for j, name in enumerate(arms.joint_names):
        body = add(links[arms.parent[j]], "body", name=f"arms/{arms.link_names[j + 1]}", pos=arms.origin_pos[j])
        add_inertial(body, arms.mass[j + 1], arms.center_of_mass[j + 1], arms.inertia[j + 1])
        links.append(body)
        _turn(body, arms.origin_quat[j], arms.axis[j], 0.0 if j in moving else home[name])
        if j in moving:
            add(body, "joint", name=name, axis=arms.axis[j], range=arms.joint_range[j], armature=arms.armature[j])
            add(draft.actuators, "position", name=name, joint=name, kp=arms.kp[j], kv=arms.kv[j])
            pose.append(home[name])
        for side, mount in arms.mounts.items():
            if mount.link == j + 1:
                _add_hand(draft, cell, body, side, side in sides)
                pose += [home[joint] for joint in cell.hands[side].joint_names if side in sides]
    _add_capsules(cell, links)
    # An arm's controller carries its links and the palm. Fingers carry themselves.
    for body in draft.world.iter("body"):
        if body in links or body.get("name") in [*map(palm_name, SIDES)]:
            body.set("gravcomp", "1")
    return draft.finish(np.array(pose), demo, solref=GRIP_SOLREF)


def obstacle_name(number: int) -> str:
    return f"obstacle{number}"


def arm_geoms(model: mujoco.MjModel, cell: Cell) -> Ints:
    """The geom of each of the arms' capsules."""
    return np.array([model.geom(f"arms/{number}").id for number in range(len(cell.arms.capsule_link))])


def driven_joints(model: mujoco.MjModel, cell: Cell) -> Ints:
    """For each of the scene's controls, which are also its first coordinates, the index in `cell.joint_names`."""
    return np.array([cell.joint_names.index(model.actuator(a).name) for a in range(model.nu)])


def _add_hand(draft: Draft, cell: Cell, flange: Element, side: str, moving: bool) -> None:
    hand, mount = cell.hands[side], cell.arms.mounts[side]
    palm = add(flange, "body", name=palm_name(side), pos=mount.pos, quat=mount.quat)
    fingers = add_fingers(palm, hand, SIDES.index(side))
    if moving:
        drive_fingers(fingers, draft.actuators, hand, cell.hand_lag_s[side])
        net: dict[str, ArrayLike] = {"subtree1": palm_name(side), "data": "force", "reduce": "netforce"}
        add(draft.sensors, "contact", name=f"{side}/table_force", geom2="table", **net)
        add(draft.sensors, "contact", name=f"{side}/force", **net)
        add(draft.sensors, "contact", name=f"{side}/own_force", subtree2=palm_name(side), **net)
    else:
        for finger, quat, axis, angle in zip(fingers, hand.origin_quat, hand.axis, open_pose(hand), strict=True):
            _turn(finger, quat, axis, angle)


def _turn(body: Element, quat: Floats, axis: Floats, angle: float) -> None:
    turned = np.empty(4)
    mujoco.mju_mulQuat(turned, quat, np.r_[np.cos(angle / 2), np.sin(angle / 2) * axis])
    body.set("quat", " ".join(f"{number:.10g}" for number in turned))


def _add_capsules(cell: Cell, links: list[Element]) -> None:
    """They meet the surroundings and the other arm's hand. The verdict keeps them further than that from all else."""
    arms = cell.arms
    for number, (link, ends) in enumerate(zip(arms.capsule_link, arms.capsule_ends, strict=True)):
        others = sum(hand_bits(index) for index, side in enumerate(SIDES) if link - 1 not in arms.chain(side))
        shape: dict[str, ArrayLike] = {"type": "capsule", "fromto": ends, "size": arms.capsule_radius[number]}
        shape |= {"contype": 0, "conaffinity": SURROUNDINGS_BIT | others, "rgba": ARM_COLOUR}
        add(links[link], "geom", name=f"arms/{number}", **shape)
