"""The cell file: YAML that places arms, hands, a table and obstacles, and names the devices."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from bimanual_core.cell import Cell, Obstacle
from bimanual_core.cells.arm import DATA
from bimanual_core.cells.arm_entry import read_arm
from bimanual_core.cells.assemble import assemble
from bimanual_core.cells.frames import from_rpy, tidy, to_quat
from bimanual_core.cells.hand_entry import read_hands
from bimanual_core.cells.home import home_gaps
from bimanual_core.cells.section import METRES, RADIANS, Section, Span, nearest
from bimanual_core.cells.yaml_file import read_yaml
from bimanual_core.demonstration import SIDES, Table
from bimanual_core.errors import InputError
from bimanual_core.reading import check_version

VERSION = 1
BUILT_IN_CELLS = ("ur5e-wuji", "ur5e-xhand", "rby1-wuji", "rby1-xhand")
HOME_CLEARANCE_M = 0.02
MAX_OBSTACLES = 64
_KEYS = ("version", "extends", "name", "arms", "hands", "table", "obstacles", "object_mass_kg")
_SIZE = Span(0.001, 10, "metres")


def load_cell(name_or_path: str | Path) -> Cell:
    """A built-in cell by name, or the cell in a cell file."""
    path = _file_of(name_or_path)
    if not path.is_file():
        raise InputError(path, "no such cell", f"{nearest(str(path), BUILT_IN_CELLS)}, or give a cell file's path")
    spec = Section(_content(path, ()), path)
    hands = read_hands(spec.section("hands").only(*SIDES))
    entries = spec.section("arms").only(*SIDES, "body")
    if (slots := sorted(entries)) not in (["left", "right"], ["body"]):
        spec.refuse("arms", f"has {' and '.join(slots) or 'no entry'}", "Give either left and right, or body")
    placed = [read_arm(entries.section(slot), slot, hands) for slot in slots]
    masses = spec.section("object_mass_kg")
    cell = Cell(
        name=spec.text("name", path.stem),
        arms=assemble(placed, hands),
        hands={side: hand.model for side, hand in hands.items()},
        hand_lag_s={side: hand.lag_s for side, hand in hands.items()},
        table=_table(spec.section("table")),
        obstacles=_obstacles(spec),
        devices=(*(arm.device for arm in placed), *(hand.device for hand in hands.values())),
        object_mass_kg={name: masses.number(name, Span(0.001, 10, "kilograms")) for name in masses},
    )
    _check(cell, path)
    return cell


def _file_of(name_or_path: str | Path) -> Path:
    return DATA / f"{name_or_path}.yaml" if name_or_path in BUILT_IN_CELLS else Path(name_or_path)


def _content(path: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    spec = Section(read_yaml(path), path)
    check_version(path, {"version": spec.number("version", Span(-1e9, 1e9), 1)}, VERSION)
    if "extends" not in spec.only(*_KEYS):
        return spec.content
    base, chain = _file_of(spec.name_or_path("extends", BUILT_IN_CELLS)), (*extended_by, path.resolve())
    if base.resolve() in chain:
        spec.refuse("extends", "leads back to this file", "Extend a built-in cell or another file")
    return _merged(_content(base, chain) | {"name": None}, spec.content)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }


def _table(entry: Section) -> Table:
    entry.only("height", "center", "size", "yaw", "thickness")
    height = entry.number("height", Span(-3, 3, "metres"))
    return Table(
        height,
        entry.numbers("center", 2, METRES),
        entry.numbers("size", 2, _SIZE) / 2,
        round(entry.number("yaw", RADIANS, 0.0), 9),
        entry.number("thickness", Span(0.005, 3, "metres"), max(height, 0.04)),
    )


def _obstacles(spec: Section) -> tuple[Obstacle, ...]:
    entries, obstacles = spec.section("obstacles"), []
    if len(entries.content) > MAX_OBSTACLES:
        spec.refuse("obstacles", f"has over {MAX_OBSTACLES} entries", "Cover neighbours with one box")
    for name in entries:
        box = entries.section(name).only("center", "size", "rpy")
        quat = to_quat(from_rpy(box.numbers("rpy", 3, RADIANS, np.zeros(3))))
        obstacles.append(
            Obstacle(name, box.numbers("center", 3, METRES), tidy(box.numbers("size", 3, _SIZE) / 2), quat)
        )
    return tuple(obstacles)


def _check(cell: Cell, path: Path) -> None:
    owners: dict[str, str] = {}
    for device in cell.devices:
        if device.address and (other := owners.setdefault(device.address.casefold(), device.name)) != device.name:
            cause = f"{other} and {device.name} have the same address, {device.address}"
            raise InputError(path, cause, "Give each device its own")
    links = [name for part in (cell.arms, *cell.hands.values()) for name in part.link_names]
    for kind, names in (("link", links), ("joint", cell.joint_names)):
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(
                path, f"two of its parts have a {kind} '{name}'", "Rename one in its URDF, and add it again"
            )
    gap, first, second = min(home_gaps(cell))
    if gap < HOME_CLEARANCE_M:
        state = f"are {1000 * gap:.0f} mm apart" if gap > 0 else "collide"
        remedy = f"Change home, the bases or the obstacles to leave {1000 * HOME_CLEARANCE_M:.0f} mm"
        raise InputError(path, f"in the home pose, {first} and {second} {state}", remedy)
