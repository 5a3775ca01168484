"""A Demonstration: what one or two human hands did to some objects."""

from collections.abc import Mapping
from dataclasses import dataclass

from bimanual_core.arrays import Floats, Frozen, Ints

SIDES = ("left", "right")
FINGERS = ("thumb", "index", "middle", "ring", "little")
FINGERTIPS = [4, 8, 12, 16, 20]
"""Keypoints are in MediaPipe order: the wrist, then four points a finger from knuckle to tip."""


@dataclass(frozen=True, eq=False)
class Hinge(Frozen):
    """Joins a part to its parent, through the origin that both meshes share."""

    parent: str
    axis: Floats
    """Unit vector in the parent's mesh frame. At angle zero the two mesh frames coincide."""
    range: tuple[float, float]
    friction_nm: float


@dataclass(frozen=True, eq=False)
class Part(Frozen):
    """A rigid object, or one rigid part of a hinged object, in its mesh frame."""

    name: str
    vertices: Floats
    faces: Ints
    mass_kg: float
    center_of_mass: Floats
    hinge: Hinge | None = None


@dataclass(frozen=True, eq=False)
class Demonstration(Frozen):
    """Human keypoints and object poses at a fixed frame rate, in metres with z up."""

    name: str
    fps: float
    hands: Mapping[str, Floats]
    """(T, 21, 3) keypoints for "left", "right" or both, in that order."""
    objects: tuple[Part, ...]
    object_pos: Floats
    """(T, K, 3)"""
    object_quat: Floats
    """(T, K, 4) wxyz, mesh frame to world."""
    table_height: float

    @property
    def frames(self) -> int:
        return len(self.object_pos)

    @property
    def seconds(self) -> float:
        return (self.frames - 1) / self.fps

    @property
    def parents(self) -> list[int]:
        """For each object, the index of the part that it is hinged to, or -1 when it is free."""
        names = [part.name for part in self.objects]
        return [names.index(part.hinge.parent) if part.hinge else -1 for part in self.objects]


@dataclass(frozen=True, eq=False)
class Table(Frozen):
    """The support surface: a level rectangular slab."""

    height: float
    center: Floats
    """(2,)"""
    half_size: Floats
    """(2,) along the table's own axes."""
    yaw: float
    thickness: float = 0.04
