"""The schema of a keypoint clip's meta.json."""

import difflib
import math
import unicodedata
from pathlib import Path
from typing import Annotated, Any

import msgspec

from bimanual_core.errors import InputError
from bimanual_core.reading import check_version, read_json

VERSION = 1
MAX_OBJECTS = 16
MAX_HINGE_RAD = 8 * math.pi

# Bounds also keep out NaN and infinity, which Python's JSON allows.
Number = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
Vector = tuple[Number, Number, Number]
Text = Annotated[str, msgspec.Meta(min_length=1, max_length=1000)]


class HingeEntry(msgspec.Struct):
    parent: Text
    axis: Vector
    range: tuple[Number, Number] | None = None
    friction_nm: Annotated[float, msgspec.Meta(ge=0, le=1e3)] | None = None


class ObjectEntry(msgspec.Struct):
    name: Text
    mesh: Text
    mass_kg: Annotated[float, msgspec.Meta(gt=0, le=1e9)] | None = None
    center_of_mass: Vector | None = None
    hinge: HingeEntry | None = None


class ClipMeta(msgspec.Struct):
    fps: Annotated[float, msgspec.Meta(ge=1, le=2000)]
    objects: Annotated[list[ObjectEntry], msgspec.Meta(min_length=1, max_length=MAX_OBJECTS)]
    table_height: Number | None = None


def read_meta(path: Path) -> ClipMeta:
    content = read_json(path)
    check_version(path, content, VERSION)
    try:
        meta = msgspec.convert(content, ClipMeta)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(path, str(error), "Correct it as docs/formats.md describes") from error
    _check_spelling(path, content, ClipMeta)
    names = [entry.name for entry in meta.objects]
    for entry, written in zip(meta.objects, content["objects"], strict=True):
        _check_spelling(path, written, ObjectEntry)
        if names.count(entry.name) > 1:
            raise InputError(path, f"two objects are named {entry.name!r}", "Give each its own name")
        if entry.name == "world" or any(unicodedata.category(letter) in ("Cc", "Cs", "Cn") for letter in entry.name):
            raise InputError(path, f"{entry.name!r} cannot name a body in MuJoCo", "Rename the object")
        if entry.hinge:
            _check_spelling(path, written["hinge"], HingeEntry)
            _check_hinge(path, entry.name, entry.hinge, names)
    parents = {entry.name: entry.hinge.parent for entry in meta.objects if entry.hinge}
    for name in parents:
        ancestor = name
        for _ in parents:
            ancestor = parents.get(ancestor, ancestor)
        if ancestor in parents:
            raise InputError(path, f"the hinges above {name!r} form a loop", "Leave the hinge off the base part")
    return meta


def _check_spelling(path: Path, written: dict[str, Any], schema: type[msgspec.Struct]) -> None:
    """Extra keys are allowed, but a misspelt one would silently give way to a default."""
    absent = [key for key in schema.__struct_fields__ if key not in written]
    for key in sorted(written.keys() - set(schema.__struct_fields__)):
        unitless = [name for name in absent if name.startswith(f"{key.lower()}_")]
        if meant := unitless or difflib.get_close_matches(key.lower(), absent, 1, 0.8):
            raise InputError(path, f"{key!r} is not a known key", f"Write {meant[0]!r}, or remove it")


def _check_hinge(path: Path, name: str, hinge: HingeEntry, names: list[str]) -> None:
    subject = f"the hinge of {name!r}"
    if hinge.parent not in names:
        raise InputError(path, f"{subject} has the unknown parent {hinge.parent!r}", f"Name one of {names}")
    if math.hypot(*hinge.axis) < 1e-9:
        raise InputError(path, f"{subject} has a zero axis", "Give its direction in the parent's mesh frame")
    if hinge.range and hinge.range[0] >= hinge.range[1]:
        raise InputError(path, f"{subject} has the empty range {list(hinge.range)}", "Put the lower limit first")
    if hinge.range and max(map(abs, hinge.range)) > MAX_HINGE_RAD:
        raise InputError(path, f"{subject} has the range {list(hinge.range)}, probably degrees", "Give it in radians")
