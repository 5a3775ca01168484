"""A start for bundle adjustment: each lens alone, then the cameras joined one by one through the views they share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from bimanual_calibration.board import Board
from bimanual_calibration.bundle import Bundle, adjust
from bimanual_calibration.sightings import Sightings, spread
from bimanual_core.arrays import Floats, Ints
from bimanual_core.cameras import Camera
from bimanual_core.cells.frames import frame, moved
from bimanual_core.errors import InputError

MIN_SHARED, MIN_FOR_LENS = 3, 6
_FOCAL_WIDTHS = np.geomspace(0.35, 6, 12)
_TRIED = 40


def shared_views(sightings: Sightings, cameras: int) -> Ints:
    """(V, V) at how many moments two cameras both see the board."""
    seen = np.zeros((cameras, sightings.row.max() + 1), np.int64)
    seen[sightings.camera, sightings.row] = 1
    return seen @ seen.T


def check_connected(names: Sequence[str], sightings: Sightings, lenses: bool, source: Path) -> None:
    shared, needed = shared_views(sightings, len(names)), MIN_FOR_LENS if lenses else MIN_SHARED
    if few := [f"{name} ({count})" for name, count in zip(names, shared.diagonal(), strict=True) if count < needed]:
        cause = f"the board is seen in under {needed} frames of camera {', '.join(few)}"
        raise InputError(source, cause, "Show it to every camera, or move that view out of the folder")
    groups = connected_components(shared >= MIN_SHARED)[1]
    if apart := [name for name, group in zip(names, groups, strict=True) if group != np.bincount(groups).argmax()]:
        cause = f"camera {', '.join(apart)} shares under {MIN_SHARED} views of the board with any of the rest"
        raise InputError(source, cause, "Hold the board where that camera and one of the rest both see it")


def guess_lens(name: str, size: tuple[int, int], sightings: Sightings) -> Camera:
    """From one camera's sightings."""

    def alone(camera: Camera, count: int) -> tuple[Bundle, Sightings]:
        some = sightings[spread(len(sightings), count)]
        some = replace(some, camera=0 * some.camera, row=np.arange(len(some)))
        return Bundle((camera,), board_poses([camera], some)), some

    cx, cy = (np.array(size) - 1) / 2
    ideal = [Camera(name, size, np.array([[f, 0, cx], [0, f, cy], [0, 0, 1]])) for f in _FOCAL_WIDTHS * max(size)]
    best = min(ideal, key=lambda camera: float(np.nanmean(Bundle.errors(*alone(camera, 8)))))
    return adjust(*alone(best, _TRIED), lenses=True)[0].cameras[0]


def board_poses(cameras: Sequence[Camera], sightings: Sightings) -> Floats:
    """camera_from_board (S, 4, 4) from each sighting alone."""
    poses = []
    for index, seen in enumerate(sightings.seen):
        camera = cameras[sightings.camera[index]]
        points, pixels = sightings.points[index, seen], sightings.pixels[index, seen]
        _, turn, shift = cv2.solvePnP(points, pixels, camera.matrix, camera.distortion, flags=cv2.SOLVEPNP_SQPNP)
        poses.append(frame(np.ravel(shift), np.asarray(cv2.Rodrigues(turn)[0], float)))
    return np.array(poses)


def join_cameras(
    cameras: Sequence[Camera], sightings: Sightings, board: Board, rows: int, source: Path
) -> tuple[Bundle, Sightings]:
    """In the first camera's frame. The corners of a symmetric board are renumbered to agree between the cameras."""
    local, pixels = board_poses(cameras, sightings), sightings.pixels.copy()
    turns, orders = (np.array(each) for each in zip(*board.turns, strict=True))
    boards, known = np.tile(np.eye(4), (rows, 1, 1)), np.zeros(rows, bool)
    placed = dict[int, Floats]()
    while waiting := [index for index in range(len(cameras)) if index not in placed]:
        index = max(waiting, key=lambda each: known[sightings.row[sightings.camera == each]].sum())
        own = np.flatnonzero(sightings.camera == index)
        shared, fresh = own[known[sightings.row[own]]], own[~known[sightings.row[own]]]
        placed[index] = np.eye(4)
        if len(shared):
            options, targets = local[shared, None] @ turns, boards[sightings.row[shared]]
            if (pose := _agreed_pose(options, targets, board)) is None:
                cause = f"the board looks the same when turned, and camera {cameras[index].name} fits either way"
                raise InputError(source, cause, "Move and tilt it more, or use one with an odd and an even side")
            placed[index], chosen = pose, _distances(pose[None], options, targets, board)[0].argmin(1)
            local[shared] = options[np.arange(len(shared)), chosen]
            pixels[shared] = pixels[shared[:, None], orders[chosen]]
        boards[sightings.row[fresh]], known[sightings.row[fresh]] = np.linalg.inv(placed[index]) @ local[fresh], True
    sightings = replace(sightings, pixels=pixels)
    posed = tuple(replace(camera, camera_from_world=placed[index]) for index, camera in enumerate(cameras))
    return _best_boards(Bundle(posed, boards), sightings, local), sightings


def _agreed_pose(options: Floats, targets: Floats, board: Board) -> Floats | None:
    """The camera_from_world that most of the shared views agree on, unless a very different one does as well."""
    some = spread(len(options), _TRIED)
    candidates = (options[some] @ np.linalg.inv(targets[some, None])).reshape(-1, 4, 4)
    misses = np.median(_distances(candidates, options[some], targets[some], board).min(2), axis=1)
    best = candidates[misses.argmin()]
    far = np.einsum("kij,ij->k", candidates[:, :3, :3], best[:3, :3]) < 2  # turned by over 60 degrees
    return None if options.shape[1] > 1 and (misses[far] < 2 * misses.min() + 0.002).any() else best


def _distances(candidates: Floats, options: Floats, targets: Floats, board: Board) -> Floats:
    """(candidates, sightings, turns) between the board where each camera pose puts it, and where it was seen."""
    expected = moved((candidates[:, None] @ targets)[:, :, None, None], board.outline)
    return np.asarray(np.linalg.norm(expected - moved(options[:, :, None], board.outline), axis=-1).mean(-1))


def _best_boards(bundle: Bundle, sightings: Sightings, local: Floats) -> Bundle:
    """One view of a flat board can be read with the wrong tilt, so each row takes the pose that suits all its views."""

    def misfit(boards: Floats) -> Floats:
        errors = np.nansum(np.log1p(Bundle(bundle.cameras, boards).errors(sightings)), axis=1)
        return np.asarray(np.bincount(sightings.row, errors, len(boards)), float)

    best = bundle.world_from_board
    least = misfit(best)
    for index, camera in enumerate(bundle.cameras):
        own, boards = sightings.camera == index, best.copy()
        boards[sightings.row[own]] = np.linalg.inv(camera.camera_from_world) @ local[own]
        errors = misfit(boards)
        best, least = np.where((errors < least)[:, None, None], boards, best), np.minimum(errors, least)
    return Bundle(bundle.cameras, best)
