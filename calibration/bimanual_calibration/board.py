"""The printed board, and its file: ours, or caliscope's charuco.toml or chessboard.toml."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import cv2
import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cameras.rig_dict import SEE_DOCS
from bimanual_core.cameras.toml_rigs import read_toml
from bimanual_core.cells.section import Section, Span
from bimanual_core.errors import InputError

DICTIONARIES = {name: getattr(cv2.aruco, name) for name in dir(cv2.aruco) if name.startswith("DICT_")}
MAX_SQUARES = 40
_KEYS = ("kind", "columns", "rows", "square", "marker", "dictionary", "inverted", "legacy_pattern", "thickness")
_CALISCOPE_KEYS = (
    *("columns", "rows", "board_height", "board_width", "dictionary", "units", "aruco_scale"),
    *("square_size_override_cm", "inverted", "legacy_pattern", "thickness_cm"),
)
_SQUARE_CM = Span(0.2, 50, "centimetres")


@dataclass(frozen=True)
class Board:
    """Seen from its front, x runs right and y down from the centre of the pattern, so z points into the board."""

    columns: int
    rows: int
    """Of squares."""
    square: float
    dictionary: str | None = None
    """OpenCV's name for a ChArUco board's markers. None for a checkerboard."""
    marker: float = 0.0
    inverted: bool = False
    legacy_pattern: bool = False
    thickness: float = 0.0
    source: Path | str = "the board"

    def __str__(self) -> str:
        kind = f"ChArUco board ({self.dictionary})" if self.dictionary else "checkerboard"
        return f"{kind} of {self.columns} x {self.rows} squares"

    @property
    def corners(self) -> Floats:
        """(N, 3) the inner corners, row by row."""
        y, x = np.mgrid[1 : self.rows, 1 : self.columns].reshape(2, -1)
        return np.asarray(self.square * np.stack([x - self.columns / 2, y - self.rows / 2, 0 * x], -1))

    @property
    def outline(self) -> Floats:
        """(4, 3) the outermost of the inner corners."""
        return self.corners[[0, self.columns - 2, -1, 1 - self.columns]]

    @property
    def turns(self) -> list[tuple[Floats, Ints]]:
        """The turns (4, 4) after which the board may look the same, each with where it takes every corner."""
        if self.dictionary or (self.columns + self.rows) % 2:
            quarters = [0]
        else:
            quarters = [0, 1, 2, 3] if self.columns == self.rows else [0, 2]
        quarter = np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        grid = np.arange(len(self.corners)).reshape(self.rows - 1, -1)
        return [(np.linalg.matrix_power(quarter, k), np.rot90(grid, k).ravel()) for k in quarters]

    def charuco(self) -> cv2.aruco.CharucoBoard:
        markers = cv2.aruco.getPredefinedDictionary(DICTIONARIES[str(self.dictionary)])
        board = cv2.aruco.CharucoBoard((self.columns, self.rows), self.square, self.marker, markers)
        board.setLegacyPattern(self.legacy_pattern)
        return board


class _Entry(Section):
    def refuse(self, key: str, cause: str, remedy: str = SEE_DOCS) -> NoReturn:
        super().refuse(key, cause, remedy)

    def count(self, key: str, added: int = 0) -> int:
        if (value := self.number(key, Span(3 - added, MAX_SQUARES - added, "squares"))) % 1:
            self.refuse(key, "must be a whole number")
        return int(value) + added

    def flag(self, key: str) -> bool:
        if not isinstance(value := self.content.get(key, False), bool):
            self.refuse(key, "must be true or false, without quotes")
        return value


def load_board(path: Path | str) -> Board:
    path = Path(path)
    entry = _Entry(read_toml(path), path)
    if "square_size_cm" in entry:
        entry.only("columns", "rows", "square_size_cm")
        square = entry.number("square_size_cm", _SQUARE_CM) / 100
        board = Board(entry.count("columns", 1), entry.count("rows", 1), square, source=path)
    else:
        fields = _caliscope(entry) if "board_width" in entry else _own(entry)
        fields |= {key: entry.flag(key) for key in ("inverted", "legacy_pattern")}
        board = Board(entry.count("columns"), entry.count("rows"), **fields, source=path)
    if min(board.columns, board.rows) < 4 and (not board.dictionary or len(board.corners) < 6):
        raise InputError(path, f"a {board} has too few corners", "Use one of at least 4 x 4 squares")
    if board.dictionary:
        held = len(cv2.aruco.getPredefinedDictionary(DICTIONARIES[board.dictionary]).bytesList)
        if (needed := board.columns * board.rows // 2) > held:
            entry.refuse("dictionary", f"has {held} markers, and the board needs {needed}", "Name a larger one")
    return board


def _own(entry: _Entry) -> dict[str, Any]:
    kind = entry.only(*_KEYS).choice("kind", ("charuco", "checkerboard"))
    square = entry.number("square", Span(0.002, 0.5, "metres"))
    fields = {"square": square, "thickness": entry.number("thickness", Span(0, 0.05, "metres"), 0.0)}
    if kind == "checkerboard":
        entry.only("kind", "columns", "rows", "square", "thickness")
        return fields
    marker = entry.number("marker", Span(0.3 * square, 0.95 * square, "metres"))
    return fields | {"marker": marker, "dictionary": entry.choice("dictionary", DICTIONARIES)}


def _caliscope(entry: _Entry) -> dict[str, Any]:
    entry.only(*_CALISCOPE_KEYS)
    if entry.content.get("square_size_override_cm") not in (None, "null", 0):
        square = entry.number("square_size_override_cm", _SQUARE_CM) / 100
    else:
        unit = 0.0254 if entry.choice("units", ("inch", "cm"), "inch") == "inch" else 0.01
        sides = (("board_width", "columns"), ("board_height", "rows"))
        square = unit * min(entry.number(side, Span(1, 500)) / entry.count(count) for side, count in sides)
    return {
        "square": square,
        "marker": square * entry.number("aruco_scale", Span(0.3, 0.95), 0.75),
        "dictionary": entry.choice("dictionary", DICTIONARIES, "DICT_4X4_50"),
        "thickness": entry.number("thickness_cm", Span(0, 5, "centimetres"), 0.0) / 100,
    }
