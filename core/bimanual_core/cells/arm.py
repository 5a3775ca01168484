"""An arm's description and its file: one arm, or a body with two, before a cell places it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cell import Mount
from bimanual_core.errors import InputError
from bimanual_core.hands.rows import layout, link_indices, linkage_fields, linkage_rows, numbers
from bimanual_core.linkage import Linkage
from bimanual_core.reading import check_version, parsing, read_json

FORMAT, VERSION = "bimanual-arm", 1
DATA = Path(__file__).parent / "data"
BUILT_IN_ARMS = ("ur5e", "rby1")


@dataclass(frozen=True, eq=False)
class ArmModel(Linkage):
    """Link 0 is the base."""

    max_acceleration: Floats
    flanges: Mapping[str, Mount]
    """Where hands go, with z outwards: "tool" on a single arm, "left" and "right" on a body."""
    close_pairs: Ints
    """(P, 2) capsules on different links that are close by construction, and need not keep apart."""


def load_arm(name_or_path: str | Path) -> ArmModel:
    """A built-in arm by name, or the arm in a description file."""
    path = DATA / f"{name_or_path}.json" if name_or_path in BUILT_IN_ARMS else Path(name_or_path)
    if not path.is_file():
        raise InputError(path, "no such arm", f"Use {', '.join(BUILT_IN_ARMS)} or a file from `bimanual add-arm`")
    content = read_json(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(path, "not an arm description", "Write one with `bimanual add-arm`")
    check_version(path, content, VERSION)
    with parsing(path, "an arm description"):
        fields = linkage_fields(content, ["max_acceleration"])
        flanges = mounts_from_rows(content["flanges"], fields["link_names"])
        close = [(int(first), second) for first, others in content["close_pairs"].items() for second in others]
        arm = ArmModel(**fields, flanges=flanges, close_pairs=capsule_indices(close, fields).reshape(-1, 2))
        positive = np.r_[arm.kp, arm.kv, arm.max_torque, arm.max_speed, arm.max_acceleration, arm.capsule_radius]
        if min(*positive, *arm.mass[1:], *np.diff(arm.joint_range).flat, *(f.link for f in flanges.values())) <= 0:
            raise ValueError("gains, limits, masses and radii must be positive, and flanges on moving links")
        if not np.allclose(np.r_[np.vecdot(arm.axis, arm.axis), np.vecdot(arm.origin_quat, arm.origin_quat)], 1):
            raise ValueError("axes and quaternions must have length 1")
        return arm


def arm_text(arm: ArmModel, notes: str) -> str:
    """The description file. `notes` tells a reader where its figures come from."""
    head = {"format": FORMAT, "version": VERSION, "name": arm.name, "notes": notes}
    first, second = arm.close_pairs.T
    close = {str(capsule): second[first == capsule].tolist() for capsule in np.unique(first)}
    tail = {"flanges": mount_rows(arm.flanges, arm.link_names), "close_pairs": close}
    return layout({**head, **linkage_rows(arm, ["max_acceleration"]), **tail}, 2) + "\n"


def capsule_indices(values: Any, fields: Mapping[str, Any]) -> Ints:
    """Checked against the capsules in `fields`, from `linkage_fields`."""
    if not np.isin(values, np.arange(len(fields["capsule_link"]))).all():
        raise ValueError("a pair names a capsule that does not exist")
    return np.array(values, np.int64)


def mount_rows(mounts: Mapping[str, Mount], link_names: Sequence[str]) -> dict[str, Any]:
    return {
        name: {"link": link_names[mount.link], "pos": mount.pos.tolist(), "quat": mount.quat.tolist()}
        for name, mount in mounts.items()
    }


def mounts_from_rows(rows: Mapping[str, Any], link_names: Sequence[str]) -> dict[str, Mount]:
    return {
        name: Mount(
            int(link_indices([row], "link", link_names)[0]), *numbers([row], "pos", 3), *numbers([row], "quat", 4)
        )
        for name, row in rows.items()
    }
