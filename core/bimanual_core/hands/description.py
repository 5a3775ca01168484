"""The description file of a hand: JSON, with one line for each link, joint, capsule and keypoint."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bimanual_core.errors import InputError
from bimanual_core.hand import HandModel
from bimanual_core.hands.rows import layout, link_indices, linkage_fields, linkage_rows, numbers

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
    text = layout({"format": FORMAT, "notes": notes, "hands": {hand.side: hand_to_dict(hand) for hand in hands}}, 4)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_text(text + "\n", encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def hand_to_dict(hand: HandModel) -> dict[str, Any]:
    """The hand as plain JSON types, without loss."""
    return {
        "version": VERSION,
        "name": hand.name,
        "side": hand.side,
        **linkage_rows(hand),
        "keypoints": {
            name: {"link": hand.link_names[link], "offset": offset.tolist()}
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
    fields = linkage_fields(content)
    keypoints = [content["keypoints"][name] for name in KEYPOINTS]
    return HandModel(
        **fields,
        side=content["side"],
        keypoint_link=link_indices(keypoints, "link", fields["link_names"]),
        keypoint_offset=numbers(keypoints, "offset", 3),
    )
