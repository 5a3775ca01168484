"""From recordings of a board to a rig: the cameras, then the table, then the arms."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bimanual_calibration import joint_file
from bimanual_calibration.board import Board
from bimanual_calibration.cameras import CameraFit, fit_cameras
from bimanual_calibration.hand_eye import MIN_POSES, BaseFit, Carried, fit_base
from bimanual_calibration.robot import Robot
from bimanual_calibration.sightings import MAX_SETS, Progress, Sightings, find_sightings, joined, spread
from bimanual_calibration.table import world_from_table
from bimanual_core.arrays import Floats, Ints
from bimanual_core.cameras import Rig
from bimanual_core.errors import InputError
from bimanual_core.recording import Recording

_MAX_TABLE_SETS = 40


@dataclass(frozen=True, eq=False)
class Solution:
    rig: Rig
    board: Board
    fit: CameraFit
    bases: Mapping[str, BaseFit]
    problems: tuple[str, ...]
    """Why the rig must not be used. None for a good one."""


def solve(
    waved: Recording,
    board: Board,
    table: Recording | None = None,
    robot: Robot | None = None,
    held: Mapping[str, Recording] | None = None,
    threads: int = 1,
    progress: Progress = lambda *_: None,
) -> Solution:
    """`held` has a recording for each side whose hand holds the board. The lenses of `waved.rig`, if any, are kept.

    The sightings of all the recordings are adjusted together.
    """
    held = held or {}
    recordings = {"waved": waved, **({"table": table} if table else {}), **held}
    _check(recordings, board)
    rows = {key: spread(len(each.times), MAX_SETS) for key, each in recordings.items()}
    if table:
        rows["table"] = spread(len(table.times), _MAX_TABLE_SETS)
    links: dict[str, Floats] = {}
    for side, recording in held.items():
        assert robot is not None
        rows[side], links[side] = _listed_poses(recording, robot, side)
    spans, parts, start = dict[str, range](), list[Sightings](), 0
    for key, recording in recordings.items():
        part = find_sightings(recording, board, rows[key], threads, progress)
        numbers = np.array([waved.names.index(name) for name in recording.names])
        parts.append(replace(part, camera=numbers[part.camera], row=part.row + start))
        spans[key] = range(start, start := start + len(rows[key]))
    progress("adjusting the cameras", None)
    given = waved.rig.cameras if waved.rig else None
    fit = fit_cameras(waved.names, waved.sizes, joined(parts), board, waved.path, given)
    problems = [text for key, each in recordings.items() for text in fit.problems(spans[key], each.path)]
    problems += fit.open_lenses()
    if problems or not table:
        return Solution(Rig(fit.bundle.cameras), board, fit, {}, tuple(problems))

    on_table = fit.sightings[np.isin(fit.sightings.row, spans["table"])]
    to_table = np.linalg.inv(world_from_table(fit.bundle, on_table, board, table.path))
    bases: dict[str, BaseFit] = {}
    if robot and held:
        hands = {side: _carried(fit, spans[side], links[side], held[side].path) for side in held}
        for name in dict.fromkeys(map(robot.base_of, held)):
            bases[name] = fit_base([hand for side, hand in hands.items() if robot.base_of(side) == name], board)
            problems += bases[name].problems(name, board)
        to_table = robot.alignment({name: to_table @ base.world_from_base for name, base in bases.items()}) @ to_table
    poses = {name: to_table @ base.world_from_base for name, base in bases.items()}
    if robot and not problems:
        problems += robot.problems(poses)
    from_table = np.linalg.inv(to_table)
    from_table[3] = 0, 0, 0, 1
    cameras = tuple(replace(each, camera_from_world=each.camera_from_world @ from_table) for each in fit.bundle.cameras)
    return Solution(Rig(cameras, True, poses), board, fit, bases, tuple(problems))


def _check(recordings: Mapping[str, Recording], board: Board) -> None:
    sizes = dict(zip(recordings["waved"].names, recordings["waved"].sizes, strict=True))
    for recording in recordings.values():
        for name, size in zip(recording.names, recording.sizes, strict=True):
            if sizes.get(name) != size:
                cause = f"{recordings['waved'].path} has no camera {name} of {size[0]}x{size[1]}"
                raise InputError(recording.path, cause, "Give a camera the same name and size in every recording")
    if "table" in recordings and not board.thickness:
        remedy = "Measure it, and add thickness in metres (thickness_cm in caliscope's file)"
        raise InputError(board.source, "the table's height depends on the board's thickness, which it lacks", remedy)
    if len(board.turns) > 1 and set(recordings) - {"waved", "table"}:
        cause = f"a {board} looks the same when turned, so a hand's grip on it is ambiguous"
        raise InputError(board.source, cause, "Use a ChArUco board, or one with an odd and an even side")


def _listed_poses(recording: Recording, robot: Robot, side: str) -> tuple[Ints, Floats]:
    """Rows of the recording, and base_from_link in each. A pose that is held for many frames counts once."""
    path = recording.path / joint_file.NAME if recording.path.is_dir() else recording.path.with_suffix(".csv")
    rows, angles = joint_file.read_joints(path, robot.cell.arms, side, len(recording.times))
    starts = np.flatnonzero(np.abs(np.diff(angles, axis=0, prepend=np.inf)).max(1, initial=0) > 0.002)
    if len(starts) < MIN_POSES:
        raise InputError(path, f"it has {len(starts)} poses of the {side} arm", f"Record at least {MIN_POSES}")
    middles = ((starts + np.r_[starts[1:], len(rows)] - 1) // 2)[spread(len(starts), MAX_SETS)]
    return rows[middles], robot.base_from_link(side, angles[middles])


def _carried(fit: CameraFit, span: range, base_from_link: Floats, source: Path) -> Carried:
    """Poses that only one camera saw are far less exact, and are used only if the others are too few."""
    views = np.bincount(fit.sightings.row, 1 - fit.missed, span.stop)[span]
    used = np.flatnonzero(views >= (2 if (views >= 2).sum() >= MIN_POSES else 1))
    if len(used) < MIN_POSES:
        raise InputError(source, f"the board is seen in {len(used)} poses", f"Show it in at least {MIN_POSES}")
    return Carried(base_from_link[used], fit.bundle.world_from_board[span.start + used])
