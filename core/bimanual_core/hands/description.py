"""The description file of a hand: JSON, with one line for each link, joint, capsule and keypoint."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.errors import InputError
from bimanual_core.hand import HandModel

FORMAT, VERSION = "bimanual-hand", 1
DATA = Path(__file__).parent / "data"
BUILT_IN = ("wuji", "xhand")
SIDES = ("left", "right")
FINGERS = ("thumb", "index", "middle", "ring", "little")
KEYPOINTS = (
    "wrist",
    *(f"thumb_{point}" for point in ("cmc", "mcp", "ip", "tip")),
    *(f"{finger}_{point}" for finger in FINGERS[1:] for point in ("mcp", "pip", "dip", "tip")),
)
DRIVE = ("max_torque", "max_speed", "kp", "kv", "armature")
_REMEDY = "Write the description again with `bimanual add-hand`"


def load_hand(name_or_path: str | Path, side: str) -> HandModel:
    """A built-in hand by name, or the hand in a description file."""
    path = DATA / f"{name_or_path}.json" if name_or_path in BUILT_IN else Path(name_or_path)
    if not path.is_file():
        raise InputError(path, "no such hand", f"Use {', '.join(BUILT_IN)} or a file from `bimanual add-hand`")
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(path, f"not a hand description ({error})", _REMEDY) from error
    if not isinstance(content, dict) or content.get("format") != FORMAT or not isinstance(content.get("hands"), dict):
        raise InputError(path, "not a hand description", _REMEDY)
    if side not in content["hands"]:
        held = " and ".join(content["hands"])
        raise InputError(path, f"it describes no {side} hand, only {held}", "Add that side to the keypoint map")
    return hand_from_dict(content["hands"][side], path)


def save_hands(hands: Iterable[HandModel], path: Path, notes: str = "") -> None:
    """Write the sides of one hand, atomically. `notes` tells a reader where its figures come from."""
    text = _layout({"format": FORMAT, "notes": notes, "hands": {hand.side: hand_to_dict(hand) for hand in hands}})
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_text(text + "\n", encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def hand_to_dict(hand: HandModel) -> dict[str, Any]:
    """The hand as plain JSON types, without loss."""
    links = hand.link_names
    return {
        "version": VERSION,
        "name": hand.name,
        "side": hand.side,
        "links": [
            {"name": name, "mass": float(mass), "center_of_mass": center.tolist(), "inertia": inertia.tolist()}
            for name, mass, center, inertia in zip(links, hand.mass, hand.center_of_mass, hand.inertia, strict=True)
        ],
        "joints": [
            {
                "name": name,
                "parent": links[hand.parent[j]],
                "pos": hand.origin_pos[j].tolist(),
                "quat": hand.origin_quat[j].tolist(),
                "axis": hand.axis[j].tolist(),
                "range": hand.joint_range[j].tolist(),
                **{key: float(getattr(hand, key)[j]) for key in DRIVE},
            }
            for j, name in enumerate(hand.joint_names)
        ],
        "capsules": [
            {"link": links[link], "ends": ends.tolist(), "radius": float(radius)}
            for link, ends, radius in zip(hand.capsule_link, hand.capsule_ends, hand.capsule_radius, strict=True)
        ],
        "keypoints": {
            name: {"link": links[link], "offset": offset.tolist()}
            for name, link, offset in zip(KEYPOINTS, hand.keypoint_link, hand.keypoint_offset, strict=True)
        },
    }


def hand_from_dict(content: Mapping[str, Any], source: Path | str = "hand description") -> HandModel:
    """The inverse of `hand_to_dict`. Errors name `source`."""
    try:
        if content["version"] != VERSION:
            raise InputError(source, f"its hand format is version {content['version']}, not {VERSION}", _REMEDY)
        return _parse(content)
    except KeyError as error:
        raise InputError(source, f"the hand lacks {error}", _REMEDY) from error
    except (TypeError, ValueError) as error:
        raise InputError(source, f"the hand is malformed: {error}", _REMEDY) from error


def _parse(content: Mapping[str, Any]) -> HandModel:
    links, joints, capsules = content["links"], content["joints"], content["capsules"]
    keypoints = [content["keypoints"][name] for name in KEYPOINTS]
    index = {link["name"]: i for i, link in enumerate(links)}

    def numbers(rows: list[Any], key: str, *shape: int) -> Floats:
        values = np.array([row[key] for row in rows], dtype=float)
        if values.shape != (len(rows), *shape) or not np.isfinite(values).all():
            raise ValueError(f"every '{key}' must be finite and of shape {shape}")
        return values

    def indices(rows: list[Any], key: str) -> Ints:
        return np.array([index[row[key]] for row in rows], dtype=np.int64)

    parent = indices(joints, "parent")
    if len(index) != len(joints) + 1 or (parent > np.arange(len(joints))).any():
        raise ValueError("links must be the palm and then one for each joint, parents first")
    return HandModel(
        name=content["name"],
        side=content["side"],
        link_names=tuple(index),
        joint_names=tuple(joint["name"] for joint in joints),
        parent=parent,
        origin_pos=numbers(joints, "pos", 3),
        origin_quat=numbers(joints, "quat", 4),
        axis=numbers(joints, "axis", 3),
        joint_range=numbers(joints, "range", 2),
        **{key: numbers(joints, key) for key in DRIVE},
        mass=numbers(links, "mass"),
        center_of_mass=numbers(links, "center_of_mass", 3),
        inertia=numbers(links, "inertia", 3, 3),
        capsule_link=indices(capsules, "link"),
        capsule_ends=numbers(capsules, "ends", 2, 3),
        capsule_radius=numbers(capsules, "radius"),
        keypoint_link=indices(keypoints, "link"),
        keypoint_offset=numbers(keypoints, "offset", 3),
    )


def _layout(value: object, depth: int = 0) -> str:
    """JSON that is indented down to the rows, so that a change to one joint is one line of a diff."""
    if depth == 4 or not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        brackets, rows = "{}", [f"{json.dumps(key)}: {_layout(item, depth + 1)}" for key, item in value.items()]
    else:
        brackets, rows = "[]", [_layout(item, depth + 1) for item in value]
    indent = "\n" + " " * depth
    return brackets[0] + ",".join(f"{indent} {row}" for row in rows) + indent + brackets[1]
