"""An arm's description and its file: one arm, or a body with two, before a cell places it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bimanual_core.arrays import Floats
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
        return ArmModel(**fields, flanges=mounts_from_rows(content["flanges"], fields["link_names"]))


def arm_text(arm: ArmModel, notes: str) -> str:
    """The description file. `notes` tells a reader where its figures come from."""
    head = {"format": FORMAT, "version": VERSION, "name": arm.name, "notes": notes}
    flanges = mount_rows(arm.flanges, arm.link_names)
    return layout({**head, **linkage_rows(arm, ["max_acceleration"]), "flanges": flanges}, 2) + "\n"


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
