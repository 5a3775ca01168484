"""Fits the cameras to the sightings, and judges the fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bimanual_calibration.board import Board
from bimanual_calibration.bundle import POSE, Bundle, adjust
from bimanual_calibration.first_guess import check_connected, guess_lens, join_cameras
from bimanual_calibration.sightings import Sightings
from bimanual_core.arrays import Floats, Frozen
from bimanual_core.cameras import Camera

GRID = (16, 10)
"""Coverage is counted in this many cells across and down."""
MAX_MISS_RAD = 0.005
"""A sighting misses when its median error is over this angle: 5 mm at a metre."""
MAX_MISSED, MAX_FOCAL_ERROR = 0.25, 0.03
_LAST_FRAMES, _STALE_MEDIANS = 5, 5


@dataclass(frozen=True, eq=False)
class CameraFit(Frozen):
    bundle: Bundle
    sightings: Sightings
    errors: Floats
    """(S, N) in pixels, NaN for hidden corners."""
    focal_error: Floats
    """(V,) the standard error of each focal length, as a share of it. Zero for lenses that were given."""

    @property
    def missed(self) -> Floats:
        """(S,) 1 for the sightings that disagree with the rest."""
        focal = np.array([camera.matrix[0, 0] for camera in self.bundle.cameras])[self.sightings.camera]
        return np.asarray(np.nanmedian(self.errors, axis=1) > MAX_MISS_RAD * focal, float)

    def cell_errors(self, index: int) -> Floats:
        """(down, across) a camera's mean error in each cell of its image, NaN where it saw no corner."""
        used = self.sightings.seen & (self.sightings.camera == index)[:, None]
        (x, y), (width, height) = self.sightings.pixels[used].T, self.bundle.cameras[index].size
        counts, sums = (
            np.histogram2d(y, x, GRID[::-1], [(0, height), (0, width)], weights=weights)[0]
            for weights in (None, self.errors[used])
        )
        return np.asarray(sums / np.where(counts > 0, counts, np.nan))

    def figures(self, index: int) -> dict[str, float]:
        own = self.sightings.camera == index
        return {
            "frames": int(own.sum()),
            "missed_frames": int(self.missed[own].sum()),
            "median_px": round(float(np.nanmedian(self.errors[own])), 3),
            "rms_px": round(float(np.sqrt(np.nanmean(self.errors[own] ** 2))), 3),
            "coverage": round(float(np.isfinite(self.cell_errors(index)).mean()), 3),
            "focal_error": round(float(self.focal_error[index]), 5),
        }

    def problems(self, rows: range, where: Path) -> Iterator[str]:
        """Of the sightings in those rows, which come from one recording."""
        inside = np.isin(self.sightings.row, rows)
        for index, camera in enumerate(self.bundle.cameras):
            missed = self.missed[inside & (self.sightings.camera == index)]
            if len(missed) > _LAST_FRAMES and missed[-_LAST_FRAMES:].all() and not missed.all():
                yield f"{where}: camera {camera.name} disagrees with the fit in its last frames. It may have moved."
            elif missed.sum() > MAX_MISSED * len(missed):
                yield (
                    f"{where}: camera {camera.name} disagrees with the fit in {missed.sum():.0f} of {len(missed)} "
                    "frames. Check that it did not move, is in step with the others, and has the right lens."
                )

    def open_lenses(self) -> Iterator[str]:
        for camera, error in zip(self.bundle.cameras, self.focal_error, strict=True):
            if not error <= MAX_FOCAL_ERROR:
                yield (
                    f"The focal length of camera {camera.name} is only known to {error:.1%}. "
                    "Bring the board closer and tilt it more, or give --intrinsics."
                )


def fit_cameras(
    names: Sequence[str],
    sizes: Sequence[tuple[int, int]],
    sightings: Sightings,
    board: Board,
    source: Path,
    given: Sequence[Camera] | None = None,
) -> CameraFit:
    """In the first camera's frame. Lenses that are `given` are held."""
    check_connected(names, sightings, not given, source)
    views = enumerate(zip(names, sizes, strict=True))
    cameras = given or [guess_lens(name, size, sightings[sightings.camera == index]) for index, (name, size) in views]
    start, sightings = join_cameras(cameras, sightings, board, int(sightings.row.max()) + 1, source)
    first = adjust(start, sightings, lenses=not given)[0]
    bundle, uncertainty = adjust(*_stale_apart(first, sightings), lenses=not given)
    bundle = Bundle(bundle.cameras, bundle.world_from_board[: len(start.world_from_board)])
    focal_error = np.zeros(len(names)) if given else uncertainty[:, POSE]
    return CameraFit(bundle, sightings, bundle.errors(sightings), focal_error)


def _stale_apart(bundle: Bundle, sightings: Sightings) -> tuple[Bundle, Sightings]:
    """Gives sightings that disagree with their moment a board pose of their own, so that they only inform the lens."""
    errors = np.nanmedian(bundle.errors(sightings), axis=1)
    usual = np.array([np.median(errors[sightings.camera == index]) for index in range(len(bundle.cameras))])
    best = np.full(len(bundle.world_from_board), np.inf)
    np.minimum.at(best, sightings.row, errors)
    stale = (errors > _STALE_MEDIANS * usual[sightings.camera]) & (errors > best[sightings.row])
    rows = np.where(stale, len(best) + np.cumsum(stale) - 1, sightings.row)
    boards = np.concatenate([bundle.world_from_board, bundle.world_from_board[sightings.row[stale]]])
    return Bundle(bundle.cameras, boards), replace(sightings, row=rows)
