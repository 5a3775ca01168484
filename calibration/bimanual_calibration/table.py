"""The table's frame, from the board lying on it."""

from pathlib import Path

import numpy as np

from bimanual_calibration.board import Board
from bimanual_calibration.bundle import Bundle
from bimanual_calibration.sightings import Sightings
from bimanual_core.arrays import Floats
from bimanual_core.cells.frames import frame, moved
from bimanual_core.errors import InputError

_ON_PLANE_M, _PLANE_SLOPE = 0.003, 0.01


def world_from_table(bundle: Bundle, sightings: Sightings, board: Board, source: Path) -> Floats:
    """The origin is under the centre of the board where it first lies, and x runs along its rows.

    Frames in which the board is being carried are left out, as are those of one camera where others have several.
    """
    rows, first, views = np.unique(sightings.row, return_index=True, return_counts=True)
    rows, first = (each[views >= min(2, views.max())] for each in (rows, first))
    poses = bundle.world_from_board[rows]
    faces = moved(poses[:, None], board.outline + sightings.points[first, :1] * [0, 0, 1])
    offsets = faces - faces.mean(1)[:, None, None]
    heights = np.abs(np.einsum("abck,ak->abc", offsets, poses[:, :3, 2]))
    flat = (heights < _ON_PLANE_M + _PLANE_SLOPE * np.linalg.norm(offsets, axis=-1)).all(-1)
    lying = flat[flat.sum(1).argmax()]
    if lying.mean() <= 0.5:
        cause = f"the board lies in one plane in only {lying.sum()} of {len(rows)} frames"
        raise InputError(source, cause, "Record it lying flat on the table")
    points = faces[lying].reshape(-1, 3)
    center = points.mean(0)
    up = np.linalg.svd(points - center, full_matrices=False)[2][2]
    up *= np.sign(up @ (bundle.cameras[sightings.camera[first[lying][0]]].position - center))
    across = np.cross(up, poses[lying][0, :3, 0])
    across /= np.linalg.norm(across)
    origin = faces[lying][0].mean(0)
    origin -= up * (up @ (origin - center) + board.thickness)
    return frame(origin, np.stack([np.cross(across, up), across, up], 1))
