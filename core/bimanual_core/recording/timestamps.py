"""Reads timestamps.csv: a row a frame with its camera and time, as caliscope writes it."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.errors import InputError
from bimanual_core.reading import check_file, parsing
from bimanual_core.recording.names import find_name

MAX_MB = 200
COLUMNS = "Give it the columns cam_id and frame_time (seconds), with a row for each frame of each camera"


def read_timestamps(path: Path, names: Sequence[str]) -> list[Floats]:
    """Each camera's times. Its rows, in order of time, are its frames."""
    check_file(path, MAX_MB)
    times: dict[str, list[float]] = {}
    with parsing(path, "a table of timestamps"), path.open(encoding="utf-8-sig", newline="") as file:
        header = [column.strip() for column in next(csv.reader(file), [])]
        camera = "port" if "port" in header else "cam_id"
        if camera not in header or "frame_time" not in header:
            raise InputError(path, f"its columns are {', '.join(header):.200}", COLUMNS)
        for row in csv.DictReader(file, header):
            if any(row.values()):
                times.setdefault(row[camera].strip(), []).append(float(row["frame_time"]))
    stamps = []
    for name in names:
        index = find_name(name, list(times))
        if index is None:
            raise InputError(path, f"it has no row for camera {name}", COLUMNS)
        stamps.append(np.sort(list(times.values())[index]))
        if not np.isfinite(stamps[-1]).all() or (np.diff(stamps[-1]) == 0).any():
            raise InputError(path, f"a time of camera {name} is repeated or is not a number", COLUMNS)
    return stamps
