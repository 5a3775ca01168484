"""Reads an arm from a URDF. Only the joints that carry a flange move: wheels, a head and the like are held at zero."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

import numpy as np
import trimesh

from bimanual_core.arrays import Floats
from bimanual_core.cells.frames import frame, turn
from bimanual_core.cells.section import nearest
from bimanual_core.errors import InputError
from bimanual_core.hands.urdf import HandUrdf, link_of, read_robot

_MESH_SUFFIXES = (".stl", ".obj", ".ply", ".glb")


@dataclass(frozen=True)
class ArmUrdf:
    tree: HandUrdf
    above: dict[str, list[Element]]
    """For each of the URDF's links, the joints from it down to the base."""
    hinges: list[str]
    """The joints that turn in the URDF, whether or not they are held here."""

    def acceleration(self, joint: int) -> str | None:
        """The limit that some makers add to the format."""
        limit = self.above[self.tree.link_names[joint + 1]][0].find("limit")
        return None if limit is None else limit.get("acceleration")

    def shape(self, link: int, kind: str, sway: dict[str, float]) -> trimesh.Trimesh | None:
        """A link's surface. Parts on the held joints in `sway` are there at zero, and that far each way."""
        pieces = []
        for name in (name for name, part in self.tree.parts.items() if part.link == link):
            own = self.tree.pieces(name, kind) or self.tree.pieces(
                name, "visual" if kind == "collision" else "collision"
            )
            swaying = [joint for joint in self.above[name] if joint.get("name") in sway]
            for signs in product((-1, 0, 1), repeat=len(swaying)):
                motion = np.eye(4)
                for joint, sign in zip(swaying, signs, strict=True):
                    motion = self._turned(joint, sign * sway[joint.attrib["name"]]) @ motion
                pieces += [(piece.convex_hull if swaying else piece).copy().apply_transform(motion) for piece in own]
        if not pieces:
            return None
        joined = trimesh.util.append_faces([piece.vertices for piece in pieces], [piece.faces for piece in pieces])
        return trimesh.Trimesh(*joined)

    def _turned(self, joint: Element, angle: float) -> Floats:
        link_from_joint = self.tree.parts[link_of(joint, "child")].link_from_part
        rotation = turn(self.tree.axis(joint), angle)
        return np.asarray(link_from_joint @ frame(np.zeros(3), rotation) @ np.linalg.inv(link_from_joint))


def read_arm_urdf(
    path: Path, base: str, flanges: Sequence[str], remove: Collection[str], meshes: Path | None
) -> ArmUrdf:
    """Joints are ordered by the first of `flanges` that they carry.

    The links in `remove`, and all that is on them, lose their shapes and masses.
    """
    robot = read_robot(path)
    links = {link.get("name", ""): link for link in robot.findall("link")}
    for name in (base, *flanges, *remove):
        if name not in links:
            raise InputError(path, f"it has no link '{name}'", nearest(name, links))
    above = _joints_above(robot, base, path)
    for name in flanges:
        if not any(joint.get("type") != "fixed" for joint in above.get(name, [])):
            raise InputError(
                path, f"no joint moves '{name}' against '{base}'", "Check the base and the flange in the map"
            )
    revolving = (joint for joint in robot.findall("joint") if joint.get("type") in ("revolute", "continuous"))
    hinges = [joint.get("name", "") for joint in revolving]
    moving = list(dict.fromkeys(joint for name in flanges for joint in above[name]))
    for joint in robot.findall("joint"):
        if joint not in moving:
            joint.set("type", "fixed")
    robot[:] = [*links.values(), *moving, *(joint for joint in robot.findall("joint") if joint not in moving)]
    for name, joints in above.items():
        if any(link_of(joint, "child") in remove for joint in joints):
            links[name][:] = []
    if meshes:
        _find_meshes(robot, meshes)
    tree = HandUrdf(path, [base])
    tree.attach(robot, base, 0, np.eye(4))
    if len({tree.parts[name].link for name in flanges}) < len(flanges):
        raise InputError(path, "both flanges are on the same link", "Name the end of each arm in the map")
    if moved := [name for name in remove if name in tree.link_names]:
        raise InputError(path, f"link '{moved[0]}' moves a hand", "Remove only what the hand replaces")
    return ArmUrdf(tree, above, hinges)


def _joints_above(robot: Element, base: str, path: Path) -> dict[str, list[Element]]:
    above: dict[str, list[Element]] = {base: []}
    waiting = [base]
    while waiting:
        parent = waiting.pop()
        for joint in robot.findall("joint"):
            if link_of(joint, "parent") == parent:
                if (child := link_of(joint, "child")) in above:
                    raise InputError(path, f"link '{child}' is the child of two joints", "Correct the URDF")
                above[child] = [joint, *above[parent]]
                waiting.append(child)
    return above


def _find_meshes(robot: Element, folder: Path) -> None:
    """By name alone, so that a converted copy can stand in for a COLLADA file."""
    files = {file.stem: file for file in sorted(folder.glob("*")) if file.suffix.lower() in _MESH_SUFFIXES}
    for mesh in robot.iter("mesh"):
        if file := files.get(PurePosixPath(mesh.get("filename", "")).stem):
            mesh.set("filename", str(file.resolve()))
