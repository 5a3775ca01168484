"""The MuJoCo scene of a Reference: floating hands, objects and the table, as one self-contained XML text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
import trimesh
from numpy.typing import ArrayLike

from bimanual_core.arrays import Floats
from bimanual_core.convex import convex_pieces
from bimanual_core.demonstration import Part, Table
from bimanual_core.hand import HandModel
from bimanual_core.hinges import hinge_angles
from bimanual_core.reference import Reference

TIMESTEP_S = 0.01

# The wrist drive stands in for an arm.
WRIST_KP, WRIST_KV, WRIST_ARMATURE_KG, WRIST_FORCE_N = 1500.0, 80.0, 0.5, 100.0
WRIST_TURN_KP, WRIST_TURN_KV, WRIST_TURN_ARMATURE, WRIST_TORQUE_NM = 25.0, 0.8, 0.003, 10.0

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
_SURROUNDINGS_BIT, _BITS_PER_HAND = 1, 6


@dataclass(frozen=True)
class Scene:
    """The model is compiled from the text, so what is planned is exactly what is saved."""

    xml: str
    model: mujoco.MjModel
    qpos0: Floats


def palm_name(side: str) -> str:
    return f"{side}/palm"


def build_scene(reference: Reference) -> Scene:
    """Coordinates and controls run hand by hand (wrist position, wrist quaternion, joints); objects follow."""
    demo = reference.demonstration
    root = Element("mujoco", model="bimanual")
    _add(root, "compiler", angle="radian")
    _add(root, "option", timestep=TIMESTEP_S, **OPTIONS)
    defaults = _add(root, "default")
    _add(defaults, "geom", **CONTACT)
    _add(defaults, "joint", solimplimit=(0.95, 0.99, 0.001))
    assets, world, actuators = _add(root, "asset"), _add(root, "worldbody"), _add(root, "actuator")
    _add_table(world, reference.table)
    for index, hand in enumerate(reference.models.values()):
        _add_hand(world, actuators, hand, first_bit=1 + _BITS_PER_HAND * index)
    _add(_add(root, "sensor"), "contact", name="deepest", data="dist", reduce="mindist")
    bodies = [Element("body", name=part.name) for part in demo.objects]
    for index, (part, parent) in enumerate(zip(demo.objects, demo.parents, strict=True)):
        (world if parent < 0 else bodies[parent]).append(bodies[index])
        _fill_object(bodies[index], assets, part, index)
    ElementTree.indent(root)
    xml = ElementTree.tostring(root, encoding="unicode")
    model = mujoco.MjModel.from_xml_string(xml)
    return Scene(xml, model, _first_pose(model, reference))


def _first_pose(model: mujoco.MjModel, reference: Reference) -> Floats:
    demo, qpos = reference.demonstration, np.zeros(model.nq)
    hands = np.hstack([np.r_[h.wrist_pos[0], h.wrist_quat[0], h.joints[0]] for h in reference.hands.values()])
    qpos[: len(hands)] = hands
    angles = hinge_angles(demo)[0]
    for k, part in enumerate(demo.objects):
        pose = [angles[k]] if part.hinge else np.r_[demo.object_pos[0, k], demo.object_quat[0, k]]
        qpos[model.jnt_qposadr[model.body(part.name).jntadr[0]] :][: len(pose)] = pose
    return qpos


def _add(parent: Element, tag: str, **attributes: str | ArrayLike) -> Element:
    text = {
        name: value if isinstance(value, str) else " ".join(f"{number:.10g}" for number in np.ravel(value))
        for name, value in attributes.items()
    }
    return ElementTree.SubElement(parent, tag, text)


def _add_inertial(body: Element, mass: float, center: Floats, inertia: Floats) -> None:
    _add(body, "inertial", pos=center, mass=mass, fullinertia=inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]])


def _add_table(world: Element, table: Table) -> None:
    _add(
        world,
        "geom",
        name="table",
        type="box",
        pos=np.r_[table.center, table.height - table.thickness / 2],
        size=np.r_[table.half_size, table.thickness / 2],
        euler=(0, 0, table.yaw),
        friction=TABLE_FRICTION,
        priority=2,
        group=TABLE_GROUP,
        rgba=(0.62, 0.56, 0.5, 1),
    )


def _add_hand(world: Element, actuators: Element, hand: HandModel, first_bit: int) -> None:
    side, palm = hand.side, _add(world, "body", name=palm_name(hand.side))
    for letter, axis in zip("xyz", np.eye(3), strict=True):
        name = f"{side}/wrist_{letter}"
        _add(palm, "joint", name=name, type="slide", axis=axis, armature=WRIST_ARMATURE_KG)
        limit = (-WRIST_FORCE_N, WRIST_FORCE_N)
        _add(actuators, "position", name=name, joint=name, kp=WRIST_KP, kv=WRIST_KV, forcerange=limit)
    name = f"{side}/wrist_turn"
    _add(palm, "joint", name=name, type="ball", armature=WRIST_TURN_ARMATURE)
    drive = {"kp": WRIST_TURN_KP, "kv": WRIST_TURN_KV}
    _add(actuators, "orientation", name=name, joint=name, input="quat", forcerange=(0, WRIST_TORQUE_NM), **drive)
    links = [palm]
    for j, name in enumerate(hand.joint_names):
        link_name = f"{side}/{hand.link_names[j + 1]}"
        links.append(
            _add(links[hand.parent[j]], "body", name=link_name, pos=hand.origin_pos[j], quat=hand.origin_quat[j])
        )
        span, limit = hand.joint_range[j], (-hand.max_torque[j], hand.max_torque[j])
        _add(links[-1], "joint", name=name, axis=hand.axis[j], range=span, armature=hand.armature[j])
        _add(
            actuators, "position", name=name, joint=name, kp=hand.kp[j], kv=hand.kv[j], ctrlrange=span, forcerange=limit
        )
    for link, mass, center, inertia in zip(links, hand.mass, hand.center_of_mass, hand.inertia, strict=True):
        _add_inertial(link, mass, center, inertia)
    fingers, own_bits = hand.link_finger, (2**_BITS_PER_HAND - 1) << first_bit
    for link, ends, radius in zip(hand.capsule_link, hand.capsule_ends, hand.capsule_radius, strict=True):
        bit, palm_bit = 1 << (first_bit + 1 + fingers[link]), 1 << first_bit
        meets = (2 ** (1 + 2 * _BITS_PER_HAND) - 1) & ~(own_bits if bit == palm_bit else bit)
        if link not in hand.keypoint_link[4::4]:
            meets &= ~palm_bit  # only a fingertip can reach its own palm; the other links grow out of it
        shape: dict[str, ArrayLike] = {"type": "capsule", "fromto": ends, "size": radius, "rgba": (0.78, 0.8, 0.84, 1)}
        _add(links[link], "geom", **shape, contype=bit, conaffinity=meets, friction=HAND_FRICTION, group=HAND_GROUP)


def _fill_object(body: Element, assets: Element, part: Part, index: int) -> None:
    if part.hinge:
        hinge = part.hinge
        # Stiff friction, or a lid would creep shut under its own weight.
        stiff: dict[str, ArrayLike] = {"solimpfriction": (0.999, 0.999, 0.001), "armature": 2e-5}
        _add(body, "joint", axis=hinge.axis, range=hinge.range, frictionloss=hinge.friction_nm, **stiff)
    else:
        _add(body, "freejoint")
    pieces = convex_pieces(part.vertices, part.faces)
    _add_inertial(body, part.mass_kg, part.center_of_mass, part.mass_kg * _inertia_per_kg(pieces))
    for number, piece in enumerate(pieces):
        name = f"object{index}/{number}"
        _add(assets, "mesh", name=name, vertex=piece.round(6))
        surface: dict[str, ArrayLike] = {"friction": OBJECT_FRICTION, "condim": 4, "priority": 1}
        colour = OBJECT_COLOURS[index % len(OBJECT_COLOURS)]
        _add(body, "geom", type="mesh", mesh=name, **surface, group=OBJECT_GROUP, rgba=colour)


def _inertia_per_kg(pieces: Sequence[Floats]) -> Floats:
    solid = reduce(add, map(trimesh.convex.convex_hull, pieces))
    return np.asarray(solid.moment_inertia / solid.volume)
