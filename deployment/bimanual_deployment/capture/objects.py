"""The objects of a rig file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cells.frames import frame, from_rpy
from bimanual_core.cells.section import METRES, RADIANS, Section, Span
from bimanual_deployment.capture.markers import DICTIONARIES, Markers, dictionary, marker_corners

_PIXELS, _SIDE = Span(0, 16384, "pixels"), Span(0.002, 1, "metres")


class TableObject(NamedTuple):
    name: str
    markers: Markers | None
    scan: Path | None
    box: Floats | None
    """Left, top, right and bottom, around the place where it stands before a take."""
    camera: str
    """Whose pixels those are."""

    @property
    def tracked(self) -> bool:
        return bool(self.markers or self.scan)

    @property
    def prompt(self) -> str | None:
        """The box as `bimanual reconstruct --object` takes it."""
        return None if self.box is None else "{}:{:g},{:g},{:g},{:g}".format(self.camera, *self.box)


def read_objects(top: Section, live: Sequence[str]) -> tuple[TableObject, ...]:
    listed = top.section("objects")
    objects = tuple(_object(name, listed, live) for name in listed.content)
    used = [(each.markers.dictionary, marker) for each in objects if each.markers for marker in each.markers.corners]
    if len(set(used)) < len(used):
        top.refuse("objects", "has one marker on two objects", "Give each marker its own id")
    return objects


def _object(name: str, listed: Section, live: Sequence[str]) -> TableObject:
    if not re.fullmatch("[A-Za-z](_?[A-Za-z0-9]){0,60}", name):
        listed.refuse(name, "cannot be part of a topic's name", "Use letters, digits and single underscores")
    entry = listed.section(name).only("dictionary", "markers", "scan", "box", "camera")
    markers = _markers(entry) if "markers" in entry else None
    box = entry.numbers("box", 4, _PIXELS) if "box" in entry or not markers else None
    if box is not None and (box[2:] <= box[:2]).any():
        entry.refuse("box", "is not a top left corner and then a bottom right one")
    scan = entry.path("scan").absolute() if "scan" in entry else None
    if scan and not scan.is_file():
        entry.refuse("scan", "names no file", "Give a mesh in metres, relative to this file")
    return TableObject(name, markers, scan, box, entry.choice("camera", live, live[0]))


def _markers(entry: Section) -> Markers:
    family, listed, corners = entry.choice("dictionary", DICTIONARIES, "4x4_50"), entry.section("markers"), {}
    ids = len(dictionary(family).bytesList)
    for key in listed.content:
        if not re.fullmatch("[0-9]{1,6}", key) or int(key) >= ids or int(key) in corners:
            listed.refuse(key, f"is repeated, or is not an id of {family}", f"Use 0 to {ids - 1}, each once")
        marker = listed.section(key).only("side", "pos", "rpy")
        pose = frame(marker.numbers("pos", 3, METRES), from_rpy(marker.numbers("rpy", 3, RADIANS, np.zeros(3))))
        corners[int(key)] = marker_corners(marker.number("side", _SIDE), pose)
    if not corners:
        entry.refuse("markers", "lists no marker")
    return Markers(family, corners)
