"""Where each camera saw the board's corners."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import numpy as np

from bimanual_calibration.board import Board
from bimanual_calibration.detection import Detector
from bimanual_calibration.wrong_board import refuse_another_charuco, refuse_another_checkerboard
from bimanual_core.arrays import Bools, Floats, Frozen, Ints
from bimanual_core.errors import InputError
from bimanual_core.recording import Recording
from bimanual_core.video import Image

MAX_SETS = 300
"""Of a longer recording, this many sets of frames are used, evenly spread."""
_PROBED_CAMERAS, _PROBED_SETS = 4, 3
Progress = Callable[[str, float | None], None]


@dataclass(frozen=True, eq=False)
class Sightings(Frozen):
    """S images of the board. Those of one `row` show it at the same moment."""

    camera: Ints
    row: Ints
    points: Floats
    """(S, N, 3) the corners on the face that was seen, in the board's frame."""
    pixels: Floats
    """(S, N, 2), NaN where hidden."""

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: Bools | Ints) -> "Sightings":
        return Sightings(self.camera[chosen], self.row[chosen], self.points[chosen], self.pixels[chosen])

    @property
    def seen(self) -> Bools:
        return np.isfinite(self.pixels[..., 0])


def joined(parts: Sequence[Sightings]) -> Sightings:
    return Sightings(**{field: np.concatenate([getattr(part, field) for part in parts]) for field in vars(parts[0])})


def spread(count: int, most: int) -> Ints:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def find_sightings(
    recording: Recording, board: Board, rows: Ints, threads: int = 1, progress: Progress = lambda *_: None
) -> Sightings:
    """Sightings are numbered by their place in `rows`."""
    if unexplained := _probe(recording, board, rows):
        refuse_another_charuco(board, unexplained)
        if not board.dictionary:
            refuse_another_checkerboard(board, unexplained)
    searched, stop = list[int](), Event()

    def search(camera: int) -> list[tuple[int, int, Floats, Floats]]:
        detect, corners, found = Detector(board), board.corners, []
        for row, image in enumerate(recording.frames(camera, rows, gray=True)):
            if stop.is_set():
                break
            if image is not None and (hit := detect(image)):
                found.append((camera, row, corners + np.array([0, 0, board.thickness * hit[1]]), hit[0]))
            searched.append(row)
            progress(f"finding the board in {recording.path.name}", len(searched) / len(rows) / len(recording.names))
        return found

    with ThreadPoolExecutor(threads) as pool:
        try:
            found = [each for part in pool.map(search, range(len(recording.names))) for each in part]
        finally:
            stop.set()
    if not found:
        if board.dictionary:  # Only now: a ChArUco board that is far away in a few frames looks like a checkerboard.
            refuse_another_checkerboard(board, unexplained)
        remedy = f"Check {board.source}, counting squares and not inner corners, and show the whole board, in focus"
        raise InputError(recording.path, f"no camera sees a {board}", remedy)
    return Sightings(*map(np.array, zip(*found, strict=True)))


def _probe(recording: Recording, board: Board, rows: Ints) -> list[Image]:
    """A few frames, unless one shows the board. They name a wrong one before the whole recording is searched."""
    chosen, detect, images = rows[spread(len(rows), _PROBED_SETS + 2)], Detector(board), []
    for camera in spread(len(recording.names), _PROBED_CAMERAS):
        for image in recording.frames(int(camera), chosen[1:-1] if len(chosen) > 4 else chosen, gray=True):
            if image is not None:
                if (hit := detect(image)) and np.isfinite(hit[0]).mean() > 0.7:
                    return []
                images.append(image)
    return images
