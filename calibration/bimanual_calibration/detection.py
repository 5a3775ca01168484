"""Finds a board's corners in an image."""

import cv2
import numpy as np

from bimanual_calibration.board import Board
from bimanual_core.arrays import Floats
from bimanual_core.video import Image

MIN_CORNERS = 6
_SEARCH_WIDTH = 1280
_PRECISE = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 40, 0.005)


class Detector:
    """For one thread."""

    def __init__(self, board: Board) -> None:
        self._board, self._plane = board, board.corners[:, :2] / board.square
        self._charuco = cv2.aruco.CharucoDetector(board.charuco()) if board.dictionary else None

    def __call__(self, gray: Image) -> tuple[Floats, bool] | None:
        """Pixels (N, 2), with NaN for hidden corners, and whether this is the mirrored back of the board."""
        if self._charuco is None:
            pixels = self._checkerboard(gray)
            return None if pixels is None else (self._refined(gray, pixels, 0.3), False)
        image = ~gray if self._board.inverted else gray
        for back in (False, True):
            corners, ids, _, _ = self._charuco.detectBoard(cv2.flip(image, 1) if back else image)
            if ids is not None and len(ids) >= MIN_CORNERS:
                pixels = np.full_like(self._plane, np.nan)
                pixels[ids.ravel().astype(int)] = corners.reshape(-1, 2)
                if back:
                    pixels[:, 0] = gray.shape[1] - 1 - pixels[:, 0]
                if self._is_flat_grid(pixels):
                    return self._refined(gray, pixels, (1 - self._board.marker / self._board.square) / 2), back
        return None

    def _checkerboard(self, gray: Image) -> Floats | None:
        grid = find_grid(gray, (self._board.columns - 1, self._board.rows - 1))
        if grid is None or sorted(grid.shape[:2]) != sorted((self._board.columns - 1, self._board.rows - 1)):
            return None
        if len(grid) != self._board.rows - 1:
            grid = grid.swapaxes(0, 1)
        if np.linalg.det([grid[0, -1] - grid[0, 0], grid[-1, 0] - grid[0, 0]]) < 0:
            grid = grid[:, ::-1]
        # Where a half turn swaps the colours, starting at a dark square numbers the corners alike in every view.
        x, y = np.rint((grid[1:, 1:] + grid[:-1, :-1]) / 2).astype(int).transpose(2, 0, 1)
        like_first = np.indices(x.shape).sum(0) % 2 == 0
        if gray[y, x][like_first].mean() > gray[y, x][~like_first].mean():
            grid = grid[::-1, ::-1]
        return grid.reshape(-1, 2)

    def _is_flat_grid(self, pixels: Floats) -> bool:
        """Corners along one line give no pose, and those of another board's layout fit no plane."""
        seen = np.isfinite(pixels[:, 0])
        plane, found = self._plane[seen], pixels[seen]
        if any(len(plane) - np.unique(axis, return_counts=True)[1].max() < 2 for axis in plane.T):
            return False
        homography = cv2.findHomography(plane, found)[0]
        if homography is None:
            return False
        misses = np.linalg.norm(cv2.perspectiveTransform(plane[None], homography)[0] - found, axis=1)
        return bool(np.median(misses) < 0.15 * np.median(_spacing(found)))

    def _refined(self, gray: Image, pixels: Floats, clear: float) -> Floats:
        """`clear` is the share of a square round each corner that holds no other edge."""
        seen = np.isfinite(pixels[:, 0])
        reach = int(np.clip(round(clear * np.median(_spacing(pixels[seen]))), 2, 12))
        start = np.clip(pixels[seen], 0, np.array(gray.shape[::-1]) - 1).astype(np.float32)
        pixels = pixels.copy()
        pixels[seen] = cv2.cornerSubPix(gray, start, (reach, reach), (-1, -1), _PRECISE).reshape(-1, 2)
        return pixels


def find_grid(gray: Image, least: tuple[int, int]) -> Floats | None:
    """All the inner corners (rows, columns, 2) of a checkerboard that has at least so many."""
    scale = min(1.0, _SEARCH_WIDTH / max(gray.shape))
    small = cv2.resize(gray, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    found, corners, meta = cv2.findChessboardCornersSBWithMeta(small, least, cv2.CALIB_CB_LARGER)
    return (corners.astype(float).reshape(*meta.shape, 2) + 0.5) / scale - 0.5 if found else None


def _spacing(pixels: Floats) -> Floats:
    """From each corner to the nearest."""
    return np.sort(np.linalg.norm(pixels[:, None] - pixels, axis=-1), axis=1)[:, 1]
