"""joints.csv: the arm's angles in each frame in which its hand holds the board."""

import csv
from pathlib import Path

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cell import Arms
from bimanual_core.errors import InputError
from bimanual_core.reading import check_file, parsing

NAME = "joints.csv"
_RANGE_SLACK_RAD = 0.05


def read_joints(path: Path, arms: Arms, side: str, sets: int) -> tuple[Ints, Floats]:
    """Which of a recording's sets of frames have angles, and those angles (K, N). Other chains' joints are at home."""
    check_file(path, 10)
    with parsing(path, "a CSV table"), path.open(encoding="utf-8-sig", newline="") as file:
        header, *lines = ([cell.strip() for cell in line] for line in csv.reader(file) if "".join(line).strip())

    def column(*names: str) -> Floats:
        name = next((name for name in names if name in header), None)
        if name is None or header.count(name) > 1:
            remedy = f"Name its columns, between commas: {', '.join(arms.joint_names[j] for j in arms.chain(side))}"
            raise InputError(path, f"it needs one column named {names[0]}", remedy)
        with parsing(path, "a table of numbers"):
            return np.array([float(line[header.index(name)]) for line in lines])

    if ragged := [number for number, line in enumerate(lines, 2) if len(line) != len(header)]:
        raise InputError(path, f"row {ragged[0]} does not have {len(header)} values", "Write decimals with a point")
    angles = np.tile(arms.home, (len(lines), 1))
    for joint in arms.chain(side):
        name, (low, high) = arms.joint_names[joint], arms.joint_range[joint]
        angles[:, joint] = column(name, name.removeprefix(f"{side}_"))
        inside = np.abs(angles[:, joint] - (low + high) / 2) <= (high - low) / 2 + _RANGE_SLACK_RAD
        if not inside.all():
            cause = f"{name} is {angles[~inside, joint][0]:g}, outside {low:.3g} to {high:.3g}"
            raise InputError(path, cause, "Give angles in radians")
    if "frame" not in header:
        if len(lines) != sets:
            remedy = "Give it a row for each, or a column named frame that counts them from 0"
            raise InputError(path, f"it has {len(lines)} rows for {sets} frames", remedy)
        return np.arange(sets), angles
    frames = column("frame")
    if not np.isin(frames, np.arange(sets)).all() or len(np.unique(frames)) < len(frames):
        raise InputError(path, f"its frames are not different whole numbers from 0 to {sets - 1}", "Correct them")
    order = frames.argsort()
    return frames[order].astype(np.int64), angles[order]
