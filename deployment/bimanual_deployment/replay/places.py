"""Whether the objects stand where a run starts, by the live trackers' poses (docs/replay.md)."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial import KDTree

from bimanual_core.arrays import Floats
from bimanual_core.cells.frames import frame, from_quat, moved
from bimanual_core.demonstration import Demonstration
from bimanual_core.errors import InputError
from bimanual_core.resting import assemblies
from bimanual_deployment.replay.refusals import Refusal

TOLERANCE_M = 0.01
"""Twice a tracker's error, and half the arms' clearance."""
FRESH_S = 1.0
AUTO, NONE, TABLE_FRAME = "auto", "none", "table"
_SPACING_M, _MOST_SAMPLES, _DIRECTIONS = 0.002, 100_000, 200
_UPRIGHT_COS = 0.95


class Seen(NamedTuple):
    age_s: float
    frame: str
    pos: Floats
    quat: Floats


class Place:
    """Of one whole object. Comparing is quick, since it also happens between two ticks of the replay."""

    def __init__(self, demo: Demonstration, parts: Sequence[int]) -> None:
        poses = [frame(demo.object_pos[0, k], from_quat(demo.object_quat[0, k])) for k in parts]
        self.name, self._wanted, root = demo.objects[parts[0]].name, poses[0], demo.objects[parts[0]]
        own = np.linalg.inv(self._wanted) @ poses
        vertices = np.vstack([moved(pose, demo.objects[k].vertices) for pose, k in zip(own, parts, strict=True)])
        directions = np.random.default_rng(0).normal(size=(_DIRECTIONS, 3))
        self._corners = vertices[np.unique([(vertices @ direction).argmax() for direction in directions])]
        self._middle = (vertices.min(0) + vertices.max(0)) / 2
        self._surface: KDTree | None = None
        if len(parts) == 1:  # A closed laptop looks the same when turned round, and opens the other way.
            mesh = trimesh.Trimesh(root.vertices, root.faces, process=False)
            count = min(round(mesh.area / _SPACING_M**2), _MOST_SAMPLES)
            self._surface = KDTree(np.vstack([vertices, trimesh.sample.sample_surface(mesh, count, seed=0)[0]]))

    def correction(self, seen: Floats) -> str | None:
        """What to do with an object at this pose in the cell, unless it is in place."""
        if self._fits(seen, TOLERANCE_M):
            return None
        shift = moved(self._wanted, self._middle) - moved(seen, self._middle)
        advice = "move it by {:+.0f} mm in x, {:+.0f} mm in y and {:+.0f} mm in z".format(*(1000 * shift).round() + 0.0)
        if self._fits(frame(seen[:3, 3] + shift, seen[:3, :3]), TOLERANCE_M / 2):
            return advice
        turn = self._wanted[:3, :3] @ seen[:3, :3].T
        if turn[2, 2] < _UPRIGHT_COS:
            return f"{advice}, and stand and turn it as start says"
        return f"{advice}, and turn it by {np.degrees(np.arctan2(turn[1, 0], turn[0, 0])):+.0f}° about z"

    def _fits(self, seen: Floats, tolerance: float) -> bool:
        """By the surface, so that a symmetric object may stand in any pose that comes to the same."""
        corners = moved(np.linalg.inv(self._wanted) @ seen, self._corners)
        strays = corners[np.linalg.norm(corners - self._corners, axis=1) > tolerance]
        if self._surface is None or not len(strays):
            return not len(strays)
        return bool(np.isfinite(self._surface.query(strays, distance_upper_bound=tolerance)[0]).all())


def named_trackers(demo: Demonstration, trackers: str) -> list[str] | None:
    """One for each whole object, or None for `auto`."""
    objects = _names(demo)
    if trackers in (AUTO, NONE):
        return None if trackers == AUTO else [NONE] * len(objects)
    names = [name.strip() for name in trackers.split(",")]
    if len(names) != len(objects) or not all(re.fullmatch("[A-Za-z](_?[A-Za-z0-9])*", name) for name in names):
        remedy = f"Give auto, none, or the rig file's name (or none) for each of {','.join(objects)}"
        raise InputError("trackers", f"it is {trackers!r}", remedy)
    return names


class PlaceCheck:
    """A Conductor's Check. `newest` gives a tracker's last pose, however old."""

    def __init__(
        self, demo: Demonstration, table_height: float, trackers: str, newest: Callable[[str], Seen | None]
    ) -> None:
        self._demo, self._table, self._newest = demo, np.array([0, 0, table_height]), newest
        self._named = named_trackers(demo, trackers)
        self.watched: list[tuple[str, Place]] = []

    def pair(self, running: Collection[str]) -> str:
        """Before each replay. Says what is checked. A tracker that was once paired is missed when it dies."""
        objects = _names(self._demo)
        names = self._named or _paired(objects, sorted(running))
        if running:
            self._named = names
        pairs = zip(names, assemblies(self._demo), strict=True)
        self.watched = self.watched or [(name, Place(self._demo, parts)) for name, parts in pairs if name != NONE]
        notes = [f"The tracker {name} checks the place of {place.name}." for name, place in self.watched]
        if unwatched := [each for each, name in zip(objects, names, strict=True) if name == NONE]:
            notes.append(f"No tracker checks the place of {', '.join(unwatched)}: check it yourself.")
        return "\n".join(notes)

    def __call__(self, may_be_hidden: bool) -> str | None:
        problems = (self._problem(name, place, may_be_hidden) for name, place in self.watched)
        return ". ".join(filter(None, problems)) or None

    def _problem(self, tracker: str, place: Place, may_be_hidden: bool) -> str | None:
        seen = self._newest(tracker)
        if seen is None or not (may_be_hidden or abs(seen.age_s) <= FRESH_S):
            return f"The tracker {tracker} does not see {place.name}"
        if seen.frame != TABLE_FRAME or not (np.isfinite(seen.pos).all() and abs(seen.quat @ seen.quat - 1) < 0.01):
            return f"The tracker {tracker} gives no valid pose in the frame {TABLE_FRAME}"
        correction = place.correction(frame(seen.pos + self._table, from_quat(seen.quat)))
        return correction and f"{place.name} is not in its place: {correction}"


def _names(demo: Demonstration) -> list[str]:
    return [demo.objects[parts[0]].name for parts in assemblies(demo)]


def _paired(objects: list[str], running: list[str]) -> list[str]:
    if not running:
        return [NONE] * len(objects)
    if set(objects) <= set(running):
        return objects
    if len(objects) == len(running) == 1:
        return running
    raise Refusal(
        f"The run has {', '.join(objects)}, and the trackers are {', '.join(running)}. "
        "Launch with trackers:=NAME,..., one name (or none) for each object in that order"
    )
