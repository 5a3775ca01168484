"""Ties a calibration to a robot cell: the bases that its file gives, and the file with the measured ones."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats, Frozen
from bimanual_core.cell import Cell
from bimanual_core.cells import BUILT_IN_CELLS, cell_file
from bimanual_core.cells.frames import Z, frame, from_rpy, link_frames, moved, to_rpy, turn
from bimanual_core.cells.section import Section
from bimanual_core.cells.yaml_file import read_yaml
from bimanual_core.errors import InputError

MAX_SHIFT_M, MAX_TURN_RAD = 0.1, np.radians(10)
_LANDMARKS = 0.1 * np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])


@dataclass(frozen=True, eq=False)
class Robot(Frozen):
    source: str | Path
    cell: Cell
    cell_from_base: Mapping[str, Floats]
    """As the file has them, by "left" and "right", or "body"."""

    def base_of(self, side: str) -> str:
        return side if side in self.cell_from_base else "body"

    def base_from_link(self, side: str, angles: Floats) -> Floats:
        frames = link_frames(self.cell.arms, angles)[:, self.cell.arms.mounts[side].link]
        return np.asarray(np.linalg.inv(self.cell_from_base[self.base_of(side)]) @ frames)

    def alignment(self, table_from_base: Mapping[str, Floats]) -> Floats:
        """The slide and turn of the table's frame that best gives it the cell's x and y, going by the bases."""
        measured, listed = (
            np.concatenate([moved(bases[name], _LANDMARKS) for name in table_from_base]) @ [1, 1j, 0]
            for bases in (table_from_base, self.cell_from_base)
        )
        angle = np.angle(np.vdot(measured - measured.mean(), listed - listed.mean()))
        shift = listed.mean() - np.exp(1j * angle) * measured.mean()
        return frame(np.array([shift.real, shift.imag, 0]), turn(Z, angle))

    def in_cell(self, table_from_base: Floats) -> Floats:
        """For a table frame that is aligned."""
        return np.asarray(frame(self.cell.table.height * Z, np.eye(3)) @ table_from_base)

    def problems(self, table_from_base: Mapping[str, Floats]) -> Iterator[str]:
        """The table's edges and the obstacles are not measured, so they only hold near the listed bases."""
        for name, base in table_from_base.items():
            change = np.linalg.inv(self.cell_from_base[name]) @ self.in_cell(base)
            shift, angle = np.linalg.norm(change[:3, 3]), Rotation.from_matrix(change[:3, :3]).magnitude()
            if shift > MAX_SHIFT_M or angle > MAX_TURN_RAD:
                yield (
                    f"The base of arm {name} is {1000 * shift:.0f} mm and {np.degrees(angle):.0f} degrees from where "
                    f"{self.source} has it. Check that the sides are not swapped, and the bases and table there."
                )

    def cell_text(self, table_from_base: Mapping[str, Floats], folder: Path) -> str:
        """A cell file for `folder` that changes only the bases."""
        extends = self.source
        if extends not in BUILT_IN_CELLS:
            extends = os.path.join(".", os.path.relpath(Path(extends).resolve(), folder.resolve()))
        poses = {name: self.in_cell(base) for name, base in table_from_base.items()}
        arms = {
            name: {"base": {"pos": pose[:3, 3].round(5).tolist(), "rpy": to_rpy(pose[:3, :3]).round(6).tolist()}}
            for name, pose in poses.items()
        }
        content = {"version": cell_file.VERSION, "extends": extends, "arms": arms}
        return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True)


def load_robot(source: str | Path) -> Robot:
    cell, bases = cell_file.load_cell(source), {}
    # A Cell has its bases folded into the first joints, so they come from the file, which has just been checked.
    for name, arm in cell_file._content(cell_file._file_of(source), ())["arms"].items():
        if arm is not None:
            rpy = np.array(arm["base"].get("rpy") or [0, 0, 0], float)
            bases[name] = frame(np.array(arm["base"]["pos"], float), from_rpy(rpy))
    return Robot(source, cell, bases)


def extended_files(source: str | Path) -> Iterator[Path]:
    """A valid cell file, and those that it extends."""
    while source not in BUILT_IN_CELLS:
        yield (path := Path(source)).resolve()
        spec = Section(read_yaml(path), path)
        if "extends" not in spec:
            return
        source = spec.name_or_path("extends", BUILT_IN_CELLS)


def check_only_bases(path: Path) -> None:
    """A cell file is replaced only if it holds nothing but what `Robot.cell_text` writes."""
    if path.exists():
        spec = Section(read_yaml(path), path)
        arms = spec.section("arms")
        if set(spec.content) - {"version", "extends", "arms"} or any(
            set(arms.section(name).content) != {"base"} for name in arms.content
        ):
            remedy = "Move them to the file that --cell names, or give -o another name"
            raise InputError(path, "it holds settings besides the bases, which would be overwritten", remedy)
