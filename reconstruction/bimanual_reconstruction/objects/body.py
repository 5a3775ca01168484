"""An object as the trackers see it: rigid parts on hinges, light enough to draw many times a frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import igl
import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.clip_meta import ObjectEntry, read_meta
from bimanual_core.clip_parts import load_part
from bimanual_core.demonstration import Part
from bimanual_core.errors import InputError
from bimanual_core.hinges import lineage
from bimanual_reconstruction.views import moved

MOST_FACES = 3000


@dataclass(frozen=True, eq=False)
class Pose:
    world_from_object: Floats
    """(4, 4) of the free part."""
    angles: Floats
    """One for each hinge, in the order of the parts."""


class Body:
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts, names = tuple(parts), [part.name for part in parts]
        self.parents = [names.index(part.hinge.parent) if part.hinge else -1 for part in parts]
        self.hinged = [k for k, part in enumerate(parts) if part.hinge]
        self.axes = np.array([part.hinge.axis for part in parts if part.hinge]).reshape(-1, 3)
        self.limits = np.array([part.hinge.range for part in parts if part.hinge]).reshape(-1, 2)
        self.root = self.parents.index(-1)
        self._lines = [lineage(self.parents, k) for k in range(len(parts))]
        meshes = [lighter(part.vertices, part.faces, MOST_FACES) for part in parts]
        self._vertices = [vertices for vertices, _ in meshes]
        starts = np.cumsum([0, *map(len, self._vertices)])
        self.faces = np.vstack([faces + start for (_, faces), start in zip(meshes, starts, strict=False)])
        self.face_parts = np.repeat(np.arange(len(parts)), [len(faces) for _, faces in meshes])
        self.part_radii = np.array([np.ptp(vertices, axis=0).max() / 2 for vertices in self._vertices])
        corners = np.vstack(self._vertices)
        self.center: Floats = (corners.min(0) + corners.max(0)) / 2
        self.radius = float(np.linalg.norm(corners - self.center, axis=1).max())

    def placements(self, pose: Pose) -> Floats:
        """(K, 4, 4) world_from_part."""
        placed = np.tile(pose.world_from_object, (len(self.parts), 1, 1))
        turns = dict(zip(self.hinged, map(turn_by, self.axes * pose.angles[:, None]), strict=True))
        for k, line in enumerate(self._lines):
            for link in line[-2::-1]:
                placed[k, :3, :3] = placed[k, :3, :3] @ turns[link]
        return placed

    def vertices(self, pose: Pose) -> Floats:
        return np.vstack([moved(*each) for each in zip(self.placements(pose), self._vertices, strict=True)])

    def middle(self, pose: Pose) -> Floats:
        return moved(pose.world_from_object, self.center)

    def twists(self, pose: Pose) -> Floats:
        """(K, 6, 6 + H) how each part turns about the body's middle, and shifts, for each entry of a step."""
        twists = np.tile(np.eye(6, 6 + len(self.hinged)), (len(self.parts), 1, 1))
        placed, lever = self.placements(pose), self.middle(pose) - pose.world_from_object[:3, 3]
        for h, hinged in enumerate(self.hinged):
            axis = placed[hinged, :3, :3] @ self.axes[h]
            twists[[hinged in line for line in self._lines], :, 6 + h] = np.r_[axis, np.cross(axis, lever)]
        return twists

    def stepped(self, pose: Pose, step: Floats) -> Pose:
        """Turned about its middle by step[:3], shifted by step[3:6], and with its hinges turned by the rest."""
        placed = np.eye(4)
        placed[:3, :3] = turn_by(step[:3]) @ pose.world_from_object[:3, :3]
        placed[:3, 3] = self.middle(pose) + step[3:6] - placed[:3, :3] @ self.center
        return Pose(placed, np.clip(pose.angles + step[6:], *self.limits.T))

    def step_between(self, start: Pose, end: Pose) -> Floats:
        turn = cv2.Rodrigues(end.world_from_object[:3, :3] @ start.world_from_object[:3, :3].T)[0]
        return np.concatenate([turn.ravel(), self.middle(end) - self.middle(start), end.angles - start.angles])


def turn_by(rotation_vector: Floats) -> Floats:
    return np.asarray(cv2.Rodrigues(np.array(rotation_vector))[0])


def lighter(vertices: Floats, faces: Ints, most: int) -> tuple[Floats, Ints]:
    """A mesh with at most about that many faces, or the same one where its edges do not allow that."""
    if (
        len(faces) > most
        and np.unique(np.sort(faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0, return_counts=True)[1].max() <= 2
    ):
        fewer = igl.qslim(np.array(vertices, order="F"), np.array(faces, np.int32, order="F"), most)
        if len(fewer[1]):
            vertices, faces = fewer[:2]
    return np.array(vertices, order="C"), np.array(faces, np.int64, order="C")


def load_scan(path: Path, name: str = "object") -> tuple[Part, ...]:
    """A mesh file, or a meta.json that describes the parts of one hinged object."""
    if path.suffix.lower() != ".json":
        return (load_part(ObjectEntry(name, path.name), path),)
    entries = read_meta(path).objects
    if len(free := [entry.name for entry in entries if not entry.hinge]) > 1:
        cause = f"it describes {len(free)} separate objects ({', '.join(free):.200}), and a scan is of one"
        raise InputError(path, cause, "Give each object its own box and its own mesh")
    return tuple(load_part(entry, path) for entry in entries)
