"""`bimanual calibrate`: recordings of a board to a rig file, a report and, with arms, a cell file."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bimanual.cores import usable_cores
from bimanual.progress import Progress
from bimanual_calibration.board import load_board
from bimanual_calibration.report import report_page
from bimanual_calibration.robot import check_only_bases, extended_files, load_robot
from bimanual_calibration.solve import Solution, solve
from bimanual_core.atomic import check_replaceable, staged_file
from bimanual_core.cameras import Rig, load_rig, save_rig
from bimanual_core.cameras.camera_info import FOLDER_KIND, save_camera_info
from bimanual_core.cells import load_cell
from bimanual_core.errors import InputError
from bimanual_core.recording import open_recording

_LOW_COVERAGE = 0.3


@dataclass(frozen=True)
class Calibration:
    """A calibration that was attempted. One with problems leaves only its report."""

    solution: Solution
    report: Path
    files: tuple[Path, ...]
    """The rig, the cell file if arms were measured, and the exports."""
    notes: tuple[str, ...]

    @property
    def rig(self) -> Rig:
        return self.solution.rig

    @property
    def problems(self) -> tuple[str, ...]:
        return self.solution.problems

    def results(self) -> Iterator[tuple[dict[str, Any], str]]:
        """A JSON record and a line of text for each camera."""
        shared = {"calibrated": not self.problems, "on_table": self.rig.on_table, "report": str(self.report)}
        for index, camera in enumerate(self.rig.cameras):
            figures, position = self.solution.fit.figures(index), (camera.position.round(5) + 0.0).tolist()
            text = f"{camera.name}: at ({', '.join(f'{value:z.3f}' for value in position)}) m, "
            text += "median error {median_px:.2f} px in {frames} frames, {coverage:.0%} covered".format(**figures)
            yield {"camera": camera.name, "position": position, **figures, **shared}, text

    def summary(self) -> str:
        lines = [
            f"arm {name}: base known to {1000 * fit.error_m:.1f} mm and {np.degrees(fit.error_rad):.2f}°"
            for name, fit in self.solution.bases.items()
        ]
        verdict = "FAILED, so no rig was written. See" if self.problems else "Wrote"
        return "; ".join([*lines, f"{verdict} {', '.join(map(str, (*self.files, self.report)))}"])


def calibrate(
    folder: Path | str,
    board: Path | str,
    output: Path | str,
    *,
    intrinsics: Path | str | None = None,
    table: Path | str | None = None,
    cell: Path | str | None = None,
    left: Path | str | None = None,
    right: Path | str | None = None,
    export: Sequence[Path | str] = (),
    quiet: bool = False,
) -> Calibration:
    """Calibrates the cameras that recorded `folder`. `table`, `left` and `right` are further recordings."""
    output, sides = Path(output), {side: path for side, path in (("left", left), ("right", right)) if path}
    exports = [Path(path) for path in ([export] if isinstance(export, Path | str) else export)]
    if (sides or cell) and not (sides and cell and table):
        remedy = "Give --cell, --table, and --left or --right or both"
        raise InputError(folder, "an option for measuring the arms is missing", remedy)
    if output.is_dir():
        raise InputError(output, "it is a folder", "Name the rig's file, such as rig.json")
    pattern, robot = load_board(board), load_robot(cell) if cell else None
    cell_path = output.with_suffix(".cell.yaml")
    _check_outputs(
        [output, *exports, *[cell_path] * bool(cell)], [Path(board), *(extended_files(cell) if cell else ())]
    )
    if cell:
        check_only_bases(cell_path)
    for path in exports:
        if _is_folder(path):
            check_replaceable(path, FOLDER_KIND)
    waved = open_recording(folder, load_rig(intrinsics, poses=False) if intrinsics else None, calibrated=False)
    lying = open_recording(table, calibrated=False) if table else None
    held = {side: open_recording(path, calibrated=False) for side, path in sides.items()}
    with closing(Progress("calibrate", quiet=quiet)) as progress:
        solution = solve(waved, pattern, lying, robot, held, usable_cores(), progress)

    notes = [f"{each.path}: {note}" for each in (waved, lying, *held.values()) if each for note in each.notes]
    sparse = [name for k, name in enumerate(waved.names) if solution.fit.figures(k)["coverage"] < _LOW_COVERAGE]
    if sparse and not intrinsics:
        notes.append(
            f"The board covered under {_LOW_COVERAGE:.0%} of the image of {', '.join(sparse)}, so the distortion "
            "elsewhere is a guess. Carry it into the corners, or give --intrinsics."
        )
    files = []
    if not solution.problems:
        save_rig(solution.rig, output)
        files.append(output)
        if robot:
            _write(cell_path, robot.cell_text(solution.rig.arm_bases, cell_path.parent))
            files.append(cell_path)
            try:
                load_cell(cell_path)
            except InputError as error:
                notes.append(f"With the measured bases, the cell is refused until it is corrected. {error}")
        for path in exports:
            (save_camera_info if _is_folder(path) else save_rig)(solution.rig, path)
            files.append(path)
    report = output.with_suffix(".failed.html" if solution.problems else ".report.html")
    _write(report, report_page(output.name, solution, notes))
    return Calibration(solution, report, tuple(files), tuple(notes))


def _is_folder(path: Path) -> bool:
    return path.is_dir() or not path.suffix


def _check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for output, other in itertools.product(outputs, inputs):
        if output.resolve() == other.resolve():
            raise InputError(output, "it is an input, and would be overwritten", "Give -o another name")


def _write(path: Path, text: str) -> None:
    with staged_file(path) as file:
        file.write(text.encode(errors="replace"))
