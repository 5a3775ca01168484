"""A cell for ROS: its URDF with a ros2_control block, its SRDF, and MoveIt's joint limits."""

from itertools import combinations, product
from typing import Any, Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
from numpy.typing import ArrayLike

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell
from bimanual_core.cells.frames import from_quat, to_rpy
from bimanual_core.cells.home import boxes
from bimanual_core.linkage import Linkage

PLUGINS = {
    "topic": "joint_state_topic_hardware_interface/JointStateTopicSystem",
    "mock": "mock_components/GenericSystem",
}
GROUP, HOME = "arms", "home"
_COLOURS = {
    "arm": "0.72 0.76 0.8 1",
    "hand": "0.25 0.27 0.3 1",
    "table": "0.76 0.62 0.44 1",
    "obstacle": "0.5 0.5 0.5 1",
}
_LEVEL = np.zeros(3)


def to_urdf(
    cell: Cell,
    *,
    hardware: Literal["topic", "mock"] | None = None,
    commands_topic: str = "/robot_joint_commands",
    states_topic: str = "/robot_joint_states",
) -> str:
    """Links and joints have the cell's names. The root is `world`, which carries the bases.

    Each of the arms' capsules is a fixed link of its own, so that an SRDF can name exactly the cell's pairs.
    The table and the obstacles are the links `cell_table`, `cell_obstacle_0` and so on.
    """
    robot = Element("robot", name=cell.name)
    for name, rgba in _COLOURS.items():
        SubElement(SubElement(robot, "material", name=name), "color", rgba=rgba)
    arms = cell.arms
    _add_linkage(robot, arms)
    for c, name in enumerate(_capsule_links(arms)):
        _add_capsule(SubElement(robot, "link", name=name), "arm", arms.capsule_ends[c], arms.capsule_radius[c])
        _add_joint(robot, f"{name}_mount", "fixed", arms.link_names[arms.capsule_link[c]], name, _LEVEL, np.eye(4)[0])
    for side, hand in cell.hands.items():
        mount, palm = cell.arms.mounts[side], hand.link_names[0]
        _add_joint(robot, f"{palm}_mount", "fixed", cell.arms.link_names[mount.link], palm, mount.pos, mount.quat)
        links = _add_linkage(robot, hand)
        for link_index, ends, radius in zip(hand.capsule_link, hand.capsule_ends, hand.capsule_radius, strict=True):
            _add_capsule(links[link_index], "hand", ends, radius)
    for index, (name, box) in enumerate(zip(_box_links(cell), boxes(cell), strict=True)):
        link = SubElement(robot, "link", name=name)
        _add_shape(link, "obstacle" if index else "table", "box", _LEVEL, _LEVEL, size=2 * box.half_size)
        _add_joint(robot, f"{name}_mount", "fixed", cell.arms.link_names[0], name, box.center, box.quat)
    if hardware:
        _add_control(robot, cell, hardware, commands_topic, states_topic)
    return _document(robot)


def to_srdf(cell: Cell) -> str:
    """The group `arms` and its state `home`. Only what the cell keeps apart is checked for collision."""
    arms, robot = cell.arms, Element("robot", name=cell.name)
    group, home = SubElement(robot, "group", name=GROUP), SubElement(robot, "group_state", name=HOME, group=GROUP)
    for name, angle in zip(arms.joint_names, arms.home, strict=True):
        SubElement(group, "joint", name=name)
        SubElement(home, "joint", name=name, value=_text(angle))
    owner = np.array(_capsule_links(arms))
    fingers = {side: [hand.link_names[i] for i in np.unique(hand.capsule_link)] for side, hand in cell.hands.items()}
    hands, fixed = [*fingers["left"], *fingers["right"]], _box_links(cell)
    checked = [
        *owner[arms.capsule_pairs],
        *(pair for side in fingers for pair in product(fingers[side], owner[arms.hand_pairs[side]])),
        *product(fingers["left"], fingers["right"]),
        *product(fixed, [*owner[arms.capsule_link > 0], *hands]),
    ]
    kept = set(map(frozenset, checked))
    for first, second in combinations([*owner.tolist(), *hands, *fixed], 2):
        if {first, second} not in kept:
            SubElement(robot, "disable_collisions", link1=first, link2=second, reason="Adjacent")
    return _document(robot)


def joint_limits(cell: Cell) -> dict[str, Any]:
    """The content of MoveIt's joint_limits.yaml, for the arms' joints."""
    arms = cell.arms
    return {
        "joint_limits": {
            name: {
                "has_velocity_limits": True,
                "max_velocity": float(speed),
                "has_acceleration_limits": True,
                "max_acceleration": float(acceleration),
            }
            for name, speed, acceleration in zip(arms.joint_names, arms.max_speed, arms.max_acceleration, strict=True)
        }
    }


def _box_links(cell: Cell) -> list[str]:
    """Numbered, since a user's names need not be valid frame names."""
    return ["cell_table", *(f"cell_obstacle_{index}" for index in range(len(cell.obstacles)))]


def _capsule_links(arms: Linkage) -> list[str]:
    return [f"{arms.link_names[link]}_capsule_{c}" for c, link in enumerate(arms.capsule_link)]


def _add_linkage(robot: Element, linkage: Linkage) -> list[Element]:
    """Its links, so far without shapes."""
    links = [SubElement(robot, "link", name=name) for name in linkage.link_names]
    for i, link in enumerate(links):
        if linkage.mass[i] > 0:
            inertial = SubElement(link, "inertial")
            SubElement(inertial, "origin", xyz=_text(linkage.center_of_mass[i]))
            SubElement(inertial, "mass", value=_text(linkage.mass[i]))
            moments = map(_text, linkage.inertia[i][np.triu_indices(3)])
            SubElement(inertial, "inertia", dict(zip(("ixx", "ixy", "ixz", "iyy", "iyz", "izz"), moments, strict=True)))
    for j, name in enumerate(linkage.joint_names):
        parent, child = linkage.link_names[linkage.parent[j]], linkage.link_names[j + 1]
        joint = _add_joint(robot, name, "revolute", parent, child, linkage.origin_pos[j], linkage.origin_quat[j])
        SubElement(joint, "axis", xyz=_text(linkage.axis[j]))
        limits = map(_text, (*linkage.joint_range[j], linkage.max_torque[j], linkage.max_speed[j]))
        SubElement(joint, "limit", dict(zip(("lower", "upper", "effort", "velocity"), limits, strict=True)))
    return links


def _add_joint(robot: Element, name: str, kind: str, parent: str, child: str, pos: Floats, quat: Floats) -> Element:
    joint = SubElement(robot, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    SubElement(joint, "origin", xyz=_text(pos), rpy=_text(to_rpy(from_quat(quat))))
    return joint


def _add_capsule(link: Element, material: str, ends: Floats, radius: float) -> None:
    """A URDF has no capsules."""
    span = ends[1] - ends[0]
    if (length := float(np.linalg.norm(span))) > 1e-6:
        rpy = np.array([0, np.arctan2(np.hypot(span[0], span[1]), span[2]), np.arctan2(span[1], span[0])])
        _add_shape(link, material, "cylinder", ends.mean(0), rpy, radius=radius, length=length)
    for end in ends:
        _add_shape(link, material, "sphere", end, _LEVEL, radius=radius)


def _add_shape(link: Element, material: str, kind: str, pos: Floats, rpy: Floats, **sizes: ArrayLike) -> None:
    for tag in ("visual", "collision"):
        shape = SubElement(link, tag)
        SubElement(shape, "origin", xyz=_text(pos), rpy=_text(rpy))
        SubElement(SubElement(shape, "geometry"), kind, {key: _text(value) for key, value in sizes.items()})
        if tag == "visual":
            SubElement(shape, "material", name=material)


def _add_control(robot: Element, cell: Cell, hardware: str, commands_topic: str, states_topic: str) -> None:
    control = SubElement(robot, "ros2_control", name="cell", type="system")
    plugin = SubElement(control, "hardware")
    SubElement(plugin, "plugin").text = PLUGINS[hardware]
    if hardware == "topic":
        for name, value in (
            ("joint_commands_topic", commands_topic),
            ("joint_states_topic", states_topic),
            ("trigger_joint_command_threshold", "-1"),
        ):
            SubElement(plugin, "param", name=name).text = value
    for name, angle in zip(cell.joint_names, cell.home, strict=True):
        joint = SubElement(control, "joint", name=name)
        SubElement(joint, "command_interface", name="position")
        state = SubElement(joint, "state_interface", name="position")
        if hardware == "mock":  # a real robot's state must never be made up
            SubElement(state, "param", name="initial_value").text = _text(angle)


def _text(values: ArrayLike) -> str:
    return " ".join(f"{value + 0.0:.12g}" for value in np.round(np.ravel(values), 14))


def _document(robot: Element) -> str:
    indent(robot)
    return f'<?xml version="1.0"?>\n{tostring(robot, encoding="unicode")}\n'
