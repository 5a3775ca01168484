"""Works out which board some images do show, when it is not the one in the board file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from bimanual_calibration.board import DICTIONARIES, MAX_SQUARES, Board
from bimanual_calibration.detection import Detector, find_grid
from bimanual_core.arrays import Floats, Ints
from bimanual_core.errors import InputError
from bimanual_core.video import Image

# A smaller dictionary is the start of its family's largest.
_FAMILIES = (
    *(f"DICT_{bits}X{bits}_1000" for bits in range(4, 8)),
    *(f"DICT_APRILTAG_{name}" for name in ("16h5", "25h9", "36h10", "36h11")),
    *("DICT_ARUCO_ORIGINAL", "DICT_ARUCO_MIP_36h12"),
)
_MIN_MARKERS = 6


def refuse_another_charuco(board: Board, images: Sequence[Image]) -> None:
    seen = _charuco_in(images, board)
    if seen is None:
        return
    if str(board.dictionary)[:8] == str(seen.dictionary)[:8] and "X" in str(seen.dictionary):
        seen = replace(seen, dictionary=board.dictionary)
    keys = ("columns", "rows", "dictionary", "inverted", "legacy_pattern")
    changes = {key: getattr(seen, key) for key in keys if getattr(seen, key) != getattr(board, key)}
    lines = (f'{k} = "{v}"' if isinstance(v, str) else f"{k} = {v}".lower() for k, v in changes.items())
    cause = f"it describes a {board}, and the cameras see {'an inverted' if seen.inverted else 'a'} {seen}"
    raise InputError(board.source, cause, f"Set {', '.join(lines)}" if board.dictionary else "Describe that board")


def refuse_another_checkerboard(board: Board, images: Sequence[Image]) -> None:
    grids = [find_grid(images[index], (3, 3)) for index in range(0, len(images), 1 + len(images) // 5)]
    sizes = Counter((max(grid.shape[:2]) + 1, min(grid.shape[:2]) + 1) for grid in grids if grid is not None)
    for (columns, rows), count in sizes.most_common(1):
        # A smaller grid may be the right board, partly hidden.
        if count > 1 and (board.dictionary or columns * rows > board.columns * board.rows):
            cause = f"it describes a {board}, and the cameras see a {Board(columns, rows, board.square)}"
            raise InputError(board.source, cause, "Correct it: count squares, not inner corners")


def _charuco_in(images: Sequence[Image], like: Board) -> Board | None:
    """The board that the markers suggest, if it explains more than `like`, which may just be partly hidden."""
    dictionaries = [cv2.aruco.getPredefinedDictionary(DICTIONARIES[name]) for name in _FAMILIES]
    detector, found = cv2.aruco.ArucoDetector(dictionaries), []
    for image in images:
        for inverted in (False, True):
            corners, ids, _, families = detector.detectMarkersMultiDict(~image if inverted else image)
            if ids is not None and len(ids) >= _MIN_MARKERS:
                family = int(np.bincount(families.ravel()).argmax())
                own = families.ravel() == family
                centers = np.reshape(corners, (-1, 4, 2)).mean(1, dtype=float)
                found.append((ids.ravel()[own].astype(np.int64), centers[own], _FAMILIES[family], inverted, image))
    if not found:
        return None
    ids, centers, dictionary, inverted, image = max(found, key=lambda each: len(each[0]))
    if len(ids) < _MIN_MARKERS:
        return None
    layouts = [(columns, shift) for columns in range(3, MAX_SQUARES + 1) for shift in (0, 1)]
    columns, shift = min(layouts, key=lambda layout: _misfit(_squares(ids, *layout), centers))
    rows = int(_squares(ids, columns, shift)[:, 1].max()) + 1
    if not 3 <= rows <= MAX_SQUARES:
        return None
    seen = Board(columns, rows, like.square, dictionary, like.marker or 0.75 * like.square, inverted, bool(shift))
    return seen if _corners_found(seen, image) > _corners_found(like, image) else None


def _corners_found(board: Board, image: Image) -> int:
    hit = Detector(board)(image)
    return int(np.isfinite(hit[0][:, 0]).sum()) if hit else 0


def _squares(ids: Ints, columns: int, shift: int) -> Floats:
    """Column and row of each marker. Markers are numbered along the rows, on every other square."""
    y, x = np.divmod(np.arange(2 * ids.max() + 4), columns)
    return np.asarray(np.stack([x, y], -1)[(x + y + shift) % 2 == 1][ids], float)


def _misfit(squares: Floats, centers: Floats) -> float:
    homography = cv2.findHomography(squares, centers)[0]
    if homography is None:
        return np.inf
    return float(np.abs(cv2.perspectiveTransform(squares[None], homography)[0] - centers).mean())
