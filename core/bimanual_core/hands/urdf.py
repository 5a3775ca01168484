"""Reads the part of a URDF that hangs on the palm, with fixed links merged into the links that carry them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats
from bimanual_core.errors import InputError

_REMEDY = "Correct the URDF"


@dataclass(frozen=True)
class Joint:
    """A revolute joint. The link that it turns has its index plus one."""

    name: str
    parent: int
    parent_from_joint: Floats
    axis: Floats
    lower: float
    upper: float
    effort: float
    velocity: float


@dataclass(frozen=True)
class Part:
    """A link of the URDF, and where it sits on a rigid link of the hand."""

    element: Element
    link: int
    link_from_part: Floats


@dataclass
class HandUrdf:
    """Links in depth-first order from the palm, as in `HandModel`."""

    path: Path
    link_names: list[str]
    joints: list[Joint] = field(default_factory=list)
    parts: dict[str, Part] = field(default_factory=dict)

    def skeleton(self) -> dict[str, Any]:
        """The fields of a Linkage that a URDF gives."""
        joints = self.joints
        origins = np.array([joint.parent_from_joint for joint in joints])
        mass, center, inertia = map(np.array, zip(*map(self.inertial, range(len(self.link_names))), strict=True))
        return {
            "link_names": tuple(self.link_names),
            "joint_names": tuple(joint.name for joint in joints),
            "parent": np.array([joint.parent for joint in joints]),
            "origin_pos": origins[:, :3, 3],
            "origin_quat": Rotation.from_matrix(origins[:, :3, :3]).as_quat(canonical=True, scalar_first=True),
            "axis": np.array([joint.axis for joint in joints]),
            "joint_range": np.array([(joint.lower, joint.upper) for joint in joints]),
            "max_torque": np.array([joint.effort for joint in joints]),
            "max_speed": np.array([joint.velocity for joint in joints]),
            "mass": mass,
            "center_of_mass": center,
            "inertia": inertia,
        }

    def inertial(self, link: int) -> tuple[float, Floats, Floats]:
        """Mass, centre of mass and inertia of a link with everything fixed to it."""
        masses, centers, inertia = [], [], np.zeros((3, 3))
        for name, part in self.parts.items():
            if part.link == link and (inertial := part.element.find("inertial")) is not None:
                frame = part.link_from_part @ self._origin(inertial, name)
                masses.append(self._numbers(inertial.find("mass"), "value", 1, name)[0])
                centers.append(frame[:3, 3])
                keys = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")
                own = np.reshape([self._numbers(inertial.find("inertia"), key, 1, name) for key in keys], (3, 3))
                inertia += frame[:3, :3] @ _balanced(own) @ frame[:3, :3].T
        if sum(masses) <= 0:
            return 0.0, np.zeros(3), inertia
        center = np.average(centers, axis=0, weights=masses)
        for mass, arm in zip(masses, np.array(centers) - center, strict=True):
            inertia += mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        return float(sum(masses)), center, inertia

    def shapes(self, kind: str) -> dict[int, trimesh.Trimesh]:
        """Each link's "collision" or "visual" surface in its own frame. A link without that kind gives the other."""
        shapes = {}
        for link in range(len(self.link_names)):
            for tag in (kind, "visual" if kind == "collision" else "collision"):
                names = [name for name, part in self.parts.items() if part.link == link]
                pieces = [piece for name in names for piece in self.pieces(name, tag)]
                if pieces:
                    shapes[link] = trimesh.Trimesh(
                        *trimesh.util.append_faces([p.vertices for p in pieces], [p.faces for p in pieces]),
                        process=False,
                    )
                    break
        return shapes

    def pieces(self, name: str, tag: str) -> list[trimesh.Trimesh]:
        """The "collision" or "visual" shapes of one of the URDF's links, in the frame of the link that carries it."""
        part = self.parts[name]
        return [
            self._geometry(element, name).apply_transform(part.link_from_part @ self._origin(element, name))
            for element in part.element.findall(tag)
        ]

    def attach(self, robot: Element, name: str, link: int, link_from_part: Floats) -> None:
        """Add the URDF's link `name`, and all that is mounted on it."""
        element = next((item for item in robot.findall("link") if item.get("name") == name), None)
        if element is None:
            valid = ", ".join(str(item.get("name")) for item in robot.findall("link"))
            raise InputError(self.path, f"it has no link '{name}'", f"Its links are {valid}")
        if name in self.parts:
            raise InputError(self.path, f"link '{name}' is the child of two joints", _REMEDY)
        self.parts[name] = Part(element, link, link_from_part)
        for joint in robot.findall("joint"):
            if link_of(joint, "parent") != name:
                continue
            child, frame = link_of(joint, "child"), link_from_part @ self._origin(joint, joint.get("name", ""))
            if joint.get("type") == "fixed":
                self.attach(robot, child, link, frame)
            else:
                self.joints.append(self._revolute(joint, link, frame))
                self.link_names.append(child)
                self.attach(robot, child, len(self.joints), np.eye(4))

    def axis(self, joint: Element) -> Floats:
        name = joint.get("name", "")
        axis = self._numbers(joint.find("axis"), "xyz", 3, name, "1 0 0")
        if not axis.any():
            raise InputError(self.path, f"the axis of joint '{name}' is zero", _REMEDY)
        return axis / np.linalg.norm(axis)

    def _revolute(self, joint: Element, parent: int, frame: Floats) -> Joint:
        name, limit = joint.get("name", ""), joint.find("limit")
        if joint.get("type") != "revolute":
            cause = f"joint '{name}' is {joint.get('type')}, and only revolute and fixed joints are supported"
            raise InputError(self.path, cause, "Make it revolute with limits, or fixed")
        if joint.find("mimic") is not None:
            cause = f"joint '{name}' mimics another, and coupled joints are not supported"
            raise InputError(self.path, cause, "Remove <mimic> if the joint has its own motor, or else make it fixed")
        axis = self.axis(joint)
        if limit is None:
            raise InputError(self.path, f"joint '{name}' has no <limit>", "Give its range, effort and velocity")
        limits = (float(self._numbers(limit, key, 1, name, "0")[0]) for key in ("lower", "upper", "effort", "velocity"))
        return Joint(name, parent, frame, axis, *limits)

    def _geometry(self, element: Element, name: str) -> trimesh.Trimesh:
        shape = element.find("geometry/*")
        if shape is None or shape.tag not in ("mesh", "box", "sphere", "cylinder", "capsule"):
            raise InputError(self.path, f"link '{name}' has a shape of no known kind", "Use a mesh or a primitive")
        mesh: trimesh.Trimesh
        if shape.tag == "mesh":
            mesh = _load_mesh(self._mesh_file(shape.get("filename", "")))
            mesh.apply_transform(np.diag([*self._numbers(shape, "scale", 3, name, "1 1 1"), 1]))
        elif shape.tag == "box":
            mesh = trimesh.creation.box(self._numbers(shape, "size", 3, name))
        elif shape.tag == "sphere":
            mesh = trimesh.creation.icosphere(radius=self._numbers(shape, "radius", 1, name)[0])
        else:
            radius, length = (self._numbers(shape, key, 1, name)[0] for key in ("radius", "length"))
            mesh = getattr(trimesh.creation, shape.tag)(radius=radius, height=length)
        return mesh

    def _mesh_file(self, filename: str) -> Path:
        folder = self.path.resolve().parent
        if filename.startswith("package://"):
            # Without ROS's index, the package is a folder above the URDF, or beside one of those.
            package, _, inside = filename.removeprefix("package://").partition("/")
            candidates = [path for up in (folder, *folder.parents) for path in (up / package / inside, up / inside)]
        else:
            candidates = [folder / filename.removeprefix("file://")]
        for candidate in candidates:
            if candidate.is_file():
                return candidate
        raise InputError(
            self.path, f"the mesh '{filename}' is missing", "Keep the URDF in its package, with its meshes"
        )

    def _origin(self, element: Element, name: str) -> Floats:
        frame, origin = np.eye(4), element.find("origin")
        frame[:3, :3] = Rotation.from_euler("xyz", self._numbers(origin, "rpy", 3, name, "0 0 0")).as_matrix()
        frame[:3, 3] = self._numbers(origin, "xyz", 3, name, "0 0 0")
        return frame

    def _numbers(self, element: Element | None, key: str, count: int, owner: str, default: str = "") -> Floats:
        text = default if element is None else element.get(key, default)
        try:
            values = np.array(text.split(), dtype=float)
        except ValueError:
            values = np.empty(0)
        if len(values) != count or not np.isfinite(values).all():
            cause = f"'{key}' of '{owner}' is '{text}', not {count} number{'s' * (count > 1)}"
            raise InputError(self.path, cause, f"{_REMEDY}, or expand it first if it is a xacro file")
        return values


def read_urdf(path: Path, palm: str) -> HandUrdf:
    """The palm and everything on it. An arm or a mount above the palm is left out."""
    urdf = HandUrdf(path, [palm])
    urdf.attach(read_robot(path), palm, 0, np.eye(4))
    return urdf


def read_robot(path: Path) -> Element:
    try:
        return ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise InputError(path, f"cannot be read as a URDF ({error})", "Check the path and the file") from error


def link_of(joint: Element, role: str) -> str:
    element = joint.find(role)
    return "" if element is None else element.get("link", "")


def _load_mesh(path: Path) -> trimesh.Trimesh:
    remedy = "Convert it to STL, OBJ, PLY or GLB"
    try:
        mesh = trimesh.load_mesh(path, process=False)
    except Exception as error:  # each of trimesh's parsers fails in its own way
        raise InputError(path, f"cannot be read as a mesh ({error})", remedy) from error
    if not len(mesh.faces):
        raise InputError(path, "the mesh has no faces", remedy)
    return mesh


def _balanced(inertia: Floats) -> Floats:
    """CAD exports hold inertias that no body can have. Average those, as MuJoCo's `balanceinertia` does."""
    low, middle, high = np.linalg.eigvalsh(inertia)
    return inertia if low > 0 and low + middle >= high else np.eye(3) * (low + middle + high) / 3
