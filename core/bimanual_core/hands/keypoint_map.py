"""The keypoint map: the short TOML file that says which parts of a URDF are the palm and the fingertips."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.errors import InputError
from bimanual_core.hands.description import FINGERS, KEYPOINTS, SIDES

_KEYS = ("name", "notes", "urdf", "mjcf", "palm", "palm_capsules", "fingertips", "keypoints", "gains")
_GAINS = ("kp", "kv", "armature")
_REMEDY = "See the keypoint map in docs/hands.md"


@dataclass(frozen=True)
class Point:
    """A point on a URDF link."""

    link: str
    offset: Floats | None


@dataclass(frozen=True)
class KeypointMap:
    """The map as it applies to one side."""

    path: Path
    name: str
    notes: str
    side: str
    urdf: Path
    mjcf: Path | None
    palm: str
    palm_capsules: int
    points: dict[str, Point]
    """By keypoint name: the five tips, and any others that the user places."""
    gains: dict[str, dict[str, float]]
    """By pattern of joint names. Later patterns override earlier ones."""


def read_keypoint_map(path: Path, root: Path) -> list[KeypointMap]:
    """One map for each side that has a URDF. The file's paths are relative to `root`."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(path, f"cannot be read as TOML ({error})", _REMEDY) from error
    try:
        _table(content, "the map", _KEYS, required=("urdf", "palm", "fingertips"))
        if not _table(content["urdf"], "urdf", SIDES):
            raise ValueError("urdf names neither a left nor a right file")
        return [_parse(_for_side(content, side), side, path, root) for side in SIDES if side in content["urdf"]]
    except (TypeError, ValueError) as error:
        raise InputError(path, str(error), _REMEDY) from error


def _for_side(value: Any, side: str) -> Any:
    """Fill in `{side}`, and pick from tables of a left and a right value."""
    if isinstance(value, str):
        return value.replace("{side}", side)
    if not isinstance(value, dict):
        return value
    if value and set(value) <= set(SIDES):
        if side not in value:
            raise ValueError(f"{value} has no value for the {side} hand")
        return _for_side(value[side], side)
    return {_for_side(key, side): _for_side(item, side) for key, item in value.items()}


def _parse(content: dict[str, Any], side: str, path: Path, root: Path) -> KeypointMap:
    tips = _table(content["fingertips"], "fingertips", FINGERS, required=FINGERS)
    others = _table(content.get("keypoints", {}), "keypoints", [name for name in KEYPOINTS if "tip" not in name])
    points = {f"{finger}_tip": entry for finger, entry in tips.items()} | others
    gains = _table(content.get("gains", {}), "gains")
    for pattern, entry in gains.items():
        for key, value in _table(entry, f"gains.{pattern}", _GAINS).items():
            if not _is_number(value) or value < 0:
                raise ValueError(f"gains.{pattern}.{key} must be a number of at least 0, not {value!r}")
    palm_capsules = content.get("palm_capsules", 6)
    if not isinstance(palm_capsules, int) or not 1 <= palm_capsules <= 16:
        raise ValueError(f"palm_capsules must be a whole number from 1 to 16, not {palm_capsules!r}")
    return KeypointMap(
        path=path,
        name=_text(content.get("name", path.stem), "name"),
        notes=_text(content.get("notes", ""), "notes"),
        side=side,
        urdf=root / _text(content["urdf"], "urdf"),
        mjcf=root / _text(content["mjcf"], "mjcf") if "mjcf" in content else None,
        palm=_text(content["palm"], "palm"),
        palm_capsules=palm_capsules,
        points={name: _point(entry, name) for name, entry in points.items()},
        gains=gains,
    )


def _point(entry: object, name: str) -> Point:
    if isinstance(entry, str):
        return Point(entry, None)
    table = _table(entry, name, ("link", "offset"), required=("link",))
    offset = table.get("offset")
    if offset is not None and not (isinstance(offset, list) and len(offset) == 3 and all(map(_is_number, offset))):
        raise ValueError(f"the offset of {name} must be three numbers, not {offset!r}")
    return Point(_text(table["link"], f"the link of {name}"), None if offset is None else np.array(offset, float))


def _table(value: object, name: str, keys: Collection[str] = (), required: Collection[str] = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise TypeError(f"{name} must be a table{' of ' if keys else ''}{', '.join(keys)}, not {value!r}")
    if keys and (unknown := [key for key in value if key not in keys]):
        raise ValueError(f"{name} has the unknown key '{unknown[0]}' (valid: {', '.join(keys)})")
    if missing := [key for key in required if key not in value]:
        raise ValueError(f"{name} lacks {', '.join(missing)}")
    return value


def _text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {value!r}")
    return value


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and bool(np.isfinite(value))
