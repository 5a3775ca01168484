"""A resolved cell as JSON data for a run's folder, and the comparison of two cells."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bimanual_core.cell import Arms, Cell, Device, Obstacle
from bimanual_core.cells.arm import capsule_indices, mount_rows, mounts_from_rows
from bimanual_core.cells.frames import tidy
from bimanual_core.cells.hand_entry import OWN_PYTHON
from bimanual_core.demonstration import SIDES, Table
from bimanual_core.hands.description import hand_from_dict, hand_to_dict
from bimanual_core.hands.rows import linkage_fields, linkage_rows, numbers
from bimanual_core.reading import check_version, parsing

FORMAT, VERSION = "bimanual-cell", 1
_PER_JOINT = ("max_acceleration", "home")
_ASPECTS = {
    "joints": ("joint_names", "parent"),
    "kinematics": ("origin_pos", "origin_quat", "axis"),
    "limits": ("joint_range", "max_torque", "max_speed"),
    "gains": ("kp", "kv", "armature"),
    "masses": ("mass", "center_of_mass", "inertia"),
    "collision shapes": ("capsule_link", "capsule_ends", "capsule_radius"),
}


def cell_to_dict(cell: Cell) -> dict[str, Any]:
    """Plain JSON types. Runs get shared, so addresses and the XHand worker's command are left out."""
    arms, table = cell.arms, cell.table
    return {
        "format": FORMAT,
        "version": VERSION,
        "name": cell.name,
        "arms": {
            "name": arms.name,
            **linkage_rows(arms, _PER_JOINT),
            "capsule_pairs": arms.capsule_pairs.tolist(),
            "hand_pairs": {side: capsules.tolist() for side, capsules in arms.hand_pairs.items()},
            "mounts": mount_rows(arms.mounts, arms.link_names),
        },
        "hands": {side: hand_to_dict(hand) for side, hand in cell.hands.items()},
        "hand_lag_s": dict(cell.hand_lag_s),
        "table": _plain(vars(table)),
        "obstacles": [_plain(vars(box)) for box in cell.obstacles],
        "devices": [
            _plain({key: value for key, value in vars(device).items() if key != "address"} | {"settings": _set(device)})
            for device in cell.devices
        ],
        "object_mass_kg": dict(cell.object_mass_kg),
    }


def cell_from_dict(content: Mapping[str, Any], source: Path | str = "cell") -> Cell:
    """The inverse of `cell_to_dict`. Errors name `source`."""
    check_version(Path(source), content, VERSION)
    with parsing(Path(source), "a stored cell"):
        table = content["table"]
        cell = Cell(
            name=str(content["name"]),
            arms=_arms(content["arms"]),
            hands={side: hand_from_dict(content["hands"][side], source) for side in SIDES},
            hand_lag_s={side: _number(content["hand_lag_s"], side) for side in SIDES},
            table=Table(
                _number(table, "height"),
                numbers([table], "center", 2)[0],
                numbers([table], "half_size", 2)[0],
                _number(table, "yaw"),
                _number(table, "thickness"),
            ),
            obstacles=tuple(
                Obstacle(
                    box["name"],
                    *numbers([box], "center", 3),
                    *numbers([box], "half_size", 3),
                    *numbers([box], "quat", 4),
                )
                for box in content["obstacles"]
            ),
            devices=tuple(map(_device, content["devices"])),
            object_mass_kg={name: _number(content["object_mass_kg"], name) for name in content["object_mass_kg"]},
        )
        if sorted(name for device in cell.devices for name in device.joint_names) != sorted(cell.joint_names):
            raise ValueError("every joint must belong to one device")
        return cell


def fingerprint(cell: Cell) -> str:
    """A digest of all that shapes a motion or its verdict: not names, addresses, object masses or guard thresholds."""
    return hashlib.sha256(json.dumps(_aspects(cell), sort_keys=True).encode()).hexdigest()[:16]


def differences(first: Cell, second: Cell) -> list[str]:
    """What differs, such as "the left hand's mount". Empty exactly when the fingerprints are equal."""
    ours, theirs = _aspects(first), _aspects(second)
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def _aspects(cell: Cell) -> dict[str, Any]:
    arms, aspects = cell.arms, dict[str, Any]()
    for owner, part in {"the arms'": arms, **{f"the {side} hand's": hand for side, hand in cell.hands.items()}}.items():
        aspects |= {f"{owner} {name}": [getattr(part, field) for field in fields] for name, fields in _ASPECTS.items()}
    aspects["the arms' limits"].append(arms.max_acceleration)
    aspects["the arms' collision shapes"] += [arms.capsule_pairs, arms.hand_pairs]
    aspects |= {"the home pose": arms.home, "the table": vars(cell.table)}
    aspects["the obstacles"] = sorted(_plain([[box.center, box.half_size, box.quat] for box in cell.obstacles], True))
    for side in SIDES:
        aspects |= {
            f"the {side} hand's mount": vars(arms.mounts[side]),
            f"the {side} hand's lag": cell.hand_lag_s[side],
        }
    for device in cell.devices:
        aspects |= {f"the {device.name.replace('_', ' ')}'s {key}": value for key, value in _set(device).items()}
    return dict(_plain(aspects, rounded=True))


def _set(device: Device) -> dict[str, Any]:
    return {key: value for key, value in device.settings.items() if key != "python"}


def _plain(value: Any, rounded: bool = False) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item, rounded) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, rounded) for item in value]
    if value is None or isinstance(value, str):
        return value
    return (tidy(value) if rounded else np.asarray(value)).tolist()


def _arms(content: Mapping[str, Any]) -> Arms:
    fields = linkage_fields(content, _PER_JOINT)
    pairs = capsule_indices(content["capsule_pairs"], fields).reshape(-1, 2)
    hand_pairs = {side: capsule_indices(content["hand_pairs"][side], fields) for side in SIDES}
    mounts = mounts_from_rows({side: content["mounts"][side] for side in SIDES}, fields["link_names"])
    return Arms(**fields, capsule_pairs=pairs, hand_pairs=hand_pairs, mounts=mounts)


def _device(row: Mapping[str, Any]) -> Device:
    settings = {key: tuple(value) if isinstance(value, list) else value for key, value in row["settings"].items()}
    if row["driver"] == "xhand":
        settings["python"] = OWN_PYTHON  # never a command from a file that someone else made
    force = None if row["max_force_n"] is None else _number(row, "max_force_n")
    error = _number(row, "max_tracking_error")
    return Device(row["name"], row["driver"], tuple(row["joint_names"]), None, settings, error, force)


def _number(row: Mapping[str, Any], key: str) -> float:
    return float(numbers([row], key)[0])
