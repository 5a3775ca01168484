"""The pieces of every scene, as MuJoCo XML: the world, the table, fingers and objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add as plus
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
import trimesh
from numpy.typing import ArrayLike

from bimanual_core.arrays import Floats, Ints
from bimanual_core.convex import convex_pieces
from bimanual_core.demonstration import Demonstration, Part, Table
from bimanual_core.errors import InputError
from bimanual_core.hand import HandModel
from bimanual_core.hinges import hinge_angles

TIMESTEP_S = 0.01

# Sliding, torsional (m) and rolling (m). Where two surfaces meet, the table's holds, and then the object's.
OBJECT_FRICTION = (1.0, 0.01, 0.001)
TABLE_FRICTION = (0.8, 0.005, 0.001)
HAND_FRICTION = (0.5, 0.005, 0.001)

OPTIONS: dict[str, ArrayLike] = {
    "integrator": "discrete",
    "cone": "elliptic",
    "impratio": 10,
    "iterations": 20,
    "tolerance": 1e-3,
    "ls_iterations": 10,
}
CONTACT: dict[str, ArrayLike] = {"solref": (0.02, 1), "solimp": (0.95, 0.99, 0.002)}

HAND_GROUP, OBJECT_GROUP, TABLE_GROUP = 0, 1, 2
OBJECT_COLOURS = ((0.9, 0.55, 0.2, 1), (0.3, 0.65, 0.45, 1), (0.75, 0.35, 0.45, 1), (0.85, 0.75, 0.3, 1))
SURROUNDINGS_BIT, _BITS_PER_HAND = 1, 6
ROBOT_COLOUR = (0.78, 0.8, 0.84, 1)


@dataclass(frozen=True)
class Scene:
    """The model is compiled from the text, so what is planned is exactly what is saved."""

    xml: str
    model: mujoco.MjModel
    qpos0: Floats


def palm_name(side: str) -> str:
    return f"{side}/palm"


class Draft:
    """A scene under construction. The robot is added first, so its coordinates come before the objects'."""

    def __init__(self, table: Table) -> None:
        self.root = root = Element("mujoco", model="bimanual")
        add(root, "compiler", angle="radian")
        add(root, "option", timestep=TIMESTEP_S, **OPTIONS)
        defaults = add(root, "default")
        add(defaults, "geom", **CONTACT)
        add(defaults, "joint", solimplimit=(0.95, 0.99, 0.001))
        self.assets, self.world, self.actuators = add(root, "asset"), add(root, "worldbody"), add(root, "actuator")
        self.sensors = add(root, "sensor")
        add(self.sensors, "contact", name="deepest", data="dist", reduce="mindist")
        center, size = (
            np.r_[table.center, table.height - table.thickness / 2],
            np.r_[table.half_size, table.thickness / 2],
        )
        self.add_box("table", pos=center, size=size, euler=(0, 0, table.yaw))

    def add_box(self, name: str, **pose: ArrayLike) -> None:
        surface: dict[str, ArrayLike] = {"friction": TABLE_FRICTION, "priority": 2}
        add(self.world, "geom", name=name, type="box", **pose, **surface, group=TABLE_GROUP, rgba=(0.62, 0.56, 0.5, 1))

    def finish(self, robot_pose: Floats, demo: Demonstration | None, **surface: ArrayLike) -> Scene:
        """Adds the objects, at their first poses. `surface` has further attributes for their geoms."""
        parts, parents = (demo.objects, demo.parents) if demo else ((), [])
        for name in {part.name for part in parts} & {body.get("name") for body in self.world.iter("body")}:
            raise InputError(name, "the robot's scene has a body of this name", "Rename the object in meta.json")
        bodies = [Element("body", name=part.name) for part in parts]
        for index, (part, parent) in enumerate(zip(parts, parents, strict=True)):
            (self.world if parent < 0 else bodies[parent]).append(bodies[index])
            _fill_object(bodies[index], self.assets, part, index, surface)
        ElementTree.indent(self.root)
        xml = ElementTree.tostring(self.root, encoding="unicode")
        model = mujoco.MjModel.from_xml_string(xml)
        qpos = object_coordinates(model, demo)[0] if demo else np.zeros(model.nq)
        qpos[: len(robot_pose)] = robot_pose
        return Scene(xml, model, qpos)


def object_coordinates(model: mujoco.MjModel, demo: Demonstration) -> Floats:
    """(T, nq) with the objects where they are demonstrated, and zeros for the robot."""
    qpos, angles = np.zeros((demo.frames, model.nq)), hinge_angles(demo)
    for k, part in enumerate(demo.objects):
        pose = angles[:, k, None] if part.hinge else np.c_[demo.object_pos[:, k], demo.object_quat[:, k]]
        qpos[:, model.jnt_qposadr[model.body(part.name).jntadr[0]] :][:, : pose.shape[1]] = pose
    return qpos


def add(parent: Element, tag: str, **attributes: str | ArrayLike) -> Element:
    text = {
        name: value if isinstance(value, str) else " ".join(f"{number:.10g}" for number in np.ravel(value))
        for name, value in attributes.items()
    }
    return ElementTree.SubElement(parent, tag, text)


def add_inertial(body: Element, mass: float, center: Floats, inertia: Floats) -> None:
    add(body, "inertial", pos=center, mass=mass, fullinertia=inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])


def hand_bits(index: int) -> int:
    """The collision bits of a scene's first or second hand: one for the palm, then one a finger."""
    return int(2**_BITS_PER_HAND - 1) << (1 + _BITS_PER_HAND * index)


def add_fingers(palm: Element, hand: HandModel, index: int) -> list[Element]:
    """Gives the palm's body the hand's links and shapes. Returns the body that each joint turns, with no joint yet."""
    links = [palm]
    for j, name in enumerate(hand.link_names[1:]):
        pose = {"pos": hand.origin_pos[j], "quat": hand.origin_quat[j]}
        links.append(add(links[hand.parent[j]], "body", name=f"{hand.side}/{name}", **pose))
    for link, mass, center, inertia in zip(links, hand.mass, hand.center_of_mass, hand.inertia, strict=True):
        add_inertial(link, mass, center, inertia)
    fingers, palm_bit = hand.link_finger, 1 << (1 + _BITS_PER_HAND * index)
    for link, ends, radius in zip(hand.capsule_link, hand.capsule_ends, hand.capsule_radius, strict=True):
        bit = palm_bit << (1 + fingers[link])
        meets = (SURROUNDINGS_BIT | hand_bits(0) | hand_bits(1)) & ~(hand_bits(index) if bit == palm_bit else bit)
        if link not in hand.keypoint_link[4::4]:
            meets &= ~palm_bit  # only a fingertip can reach its own palm; the other links grow out of it
        shape: dict[str, ArrayLike] = {"type": "capsule", "fromto": ends, "size": radius, "rgba": ROBOT_COLOUR}
        add(links[link], "geom", **shape, contype=bit, conaffinity=meets, friction=HAND_FRICTION, group=HAND_GROUP)
    return links[1:]


def drive_fingers(links: list[Element], actuators: Element, hand: HandModel, lag_s: float = 0.0) -> None:
    """A joint and a position servo for each of `add_fingers`' bodies. With a lag, each filters its targets."""
    for j, (name, link) in enumerate(zip(hand.joint_names, links, strict=True)):
        span, kp, kv = hand.joint_range[j], hand.kp[j], hand.kv[j]
        add(link, "joint", name=name, axis=hand.axis[j], range=span, armature=hand.armature[j])
        servo: dict[str, ArrayLike] = {"ctrlrange": span, "forcerange": (-hand.max_torque[j], hand.max_torque[j])}
        if lag_s:
            servo |= {"dyntype": "filterexact", "dynprm": lag_s, "actearly": "true", "biastype": "affine"}
            add(actuators, "general", name=name, joint=name, gainprm=kp, biasprm=(0, -kp, -kv), **servo)
        else:
            add(actuators, "position", name=name, joint=name, kp=kp, kv=kv, **servo)


def finger_joints(model: mujoco.MjModel, hand: HandModel) -> Ints:
    return np.array([model.joint(name).id for name in hand.joint_names])


def capsule_geoms(model: mujoco.MjModel, hand: HandModel) -> Ints:
    """The geom of each of a hand's capsules."""
    first = model.body_geomadr[model.body(palm_name(hand.side)).id]
    return np.asarray(first + np.argsort(np.argsort(hand.capsule_link, stable=True)))


def _fill_object(body: Element, assets: Element, part: Part, index: int, surface: dict[str, ArrayLike]) -> None:
    if part.hinge:
        hinge = part.hinge
        # Stiff friction, or a lid would creep shut under its own weight.
        stiff: dict[str, ArrayLike] = {"solimpfriction": (0.999, 0.999, 0.001), "armature": 2e-5}
        add(body, "joint", axis=hinge.axis, range=hinge.range, frictionloss=hinge.friction_nm, **stiff)
    else:
        add(body, "freejoint")
    pieces = convex_pieces(part.vertices, part.faces)
    add_inertial(body, part.mass_kg, part.center_of_mass, part.mass_kg * _inertia_per_kg(pieces))
    surface = {"friction": OBJECT_FRICTION, "condim": 4, "priority": 1, **surface}
    for number, piece in enumerate(pieces):
        name = f"object{index}/{number}"
        add(assets, "mesh", name=name, vertex=piece.round(6))
        colour = OBJECT_COLOURS[index % len(OBJECT_COLOURS)]
        add(body, "geom", type="mesh", mesh=name, **surface, group=OBJECT_GROUP, rgba=colour)


def _inertia_per_kg(pieces: Sequence[Floats]) -> Floats:
    solid = reduce(plus, map(trimesh.convex.convex_hull, pieces))
    return np.asarray(solid.moment_inertia / solid.volume)
