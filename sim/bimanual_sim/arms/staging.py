"""Fits a Reference to a cell: cuts idle time, places the task, finds the arms' path and slows the motion."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cell import Cell
from bimanual_core.demonstration import Demonstration, Table
from bimanual_core.distance_field import DistanceFields
from bimanual_core.execution import Failure
from bimanual_core.hands.anatomy import open_pose
from bimanual_core.reference import HandMotion, Reference
from bimanual_sim.arms.clearance import ARM_GAP_M, Gauge, role_gaps
from bimanual_sim.arms.goals import SETTLING_S, Goals, Solver, reference_goals
from bimanual_sim.arms.kinematics import Rig, new_sums, scene_rig
from bimanual_sim.arms.path import TIME_SCALES, Path, fastest_path, fit_path
from bimanual_sim.arms.placement import moved, moved_poses, place_task
from bimanual_sim.arms.scene import cell_scene
from bimanual_sim.contacts import skin_gaps
from bimanual_sim.retargeting import Objective, retarget

LEAD_IN_S, LEAD_OUT_S = 0.9, 0.6
"""Of the clip, kept before the first action and after the last."""
TOUCH_M, MOVED_M, TURNED_RAD = 0.025, 0.005, 0.05
OUT_OF_REACH = (0.08, 1.0)
"""The shift and the turn of a hand at work from which planning is pointless."""
TOP_M = 0.12
SWEEP_SAMPLES, POSTURES = 20, 12
PATH_STRIDE = 2
"""Frames from one knot of the arms' path to the next."""


@dataclass(frozen=True)
class Staged:
    reference: Reference
    """Cut, placed in the cell and on the robot's clock."""
    world_from_clip: Floats
    clip_start: float
    time_scale: float
    angles: CubicSpline
    """Of the arms' moving joints, by the robot's clock."""
    refusal: Failure | None
    """Why the arms cannot do this task."""


def stage(
    reference: Reference, cell: Cell, fields: DistanceFields, objective: Objective, seed: int, least_scale: float = 1.0
) -> Staged:
    skin = skin_gaps(reference.demonstration, fields).min((2, 3))
    frames, knots = _busy_frames(reference.demonstration, skin), slice(None, None, PATH_STRIDE)
    cut = _opened(_cut(reference, frames))
    demo, fps = cut.demonstration, cut.demonstration.fps / PATH_STRIDE
    model = cell_scene(cell, demo, demo.hands).model
    gauge, rig = Gauge(model, cell, demo.objects, fields), scene_rig(model, cell, demo.hands)
    solver = Solver(gauge.world, rig, gauge.pairs, fields, gauge.near, new_sums(rig), np.zeros(len(demo.hands)))
    free_qpos = np.array(
        [model.jnt_qposadr[model.body(part.name).jntadr[0]] for part in demo.objects if not part.hinge]
    )
    goals, options = reference_goals(model, cut, skin[frames]), []
    for frame, rough, branches in place_task(solver, goals, demo, cell, free_qpos, np.random.default_rng(seed)):
        # The hands are fitted again, since the cell's table may be where the clip's was not.
        table = _table_in_clip(cell.table, frame)
        cut = _opened(_cut(retarget(reference.demonstration, table, reference.models, fields, objective), frames))
        placed = moved(reference_goals(model, cut, skin[frames]).at(knots), frame, free_qpos)
        kept, start = solver._replace(branches=branches), _unwound(rough[knots], rig, gauge, placed.qpos[0])
        options.append((fit_path(kept, placed, fps, start, TIME_SCALES[0]), frame, cut, placed, kept))
    slow, frame, cut, placed, solver = min(options, key=lambda option: option[0].cost)
    path = fastest_path(solver, placed, fps, slow, least_scale)
    times = np.arange(len(path.angles)) * path.time_scale / fps
    return Staged(
        reference=_placed(cut, cell, frame, path.time_scale),
        world_from_clip=frame,
        clip_start=frames[0] / demo.fps,
        time_scale=path.time_scale,
        angles=CubicSpline(times, path.angles, bc_type="clamped"),
        refusal=_out_of_reach(path, placed, times, list(demo.hands)),
    )


def _table_in_clip(table: Table, world_from_clip: Floats) -> Table:
    """Only its top, as the arms' path steers idle hands round the rest."""
    x, y, height, _ = np.linalg.solve(world_from_clip, [*table.center, table.height, 1])
    yaw = table.yaw - np.arctan2(world_from_clip[1, 0], world_from_clip[0, 0])
    return Table(height, np.array([x, y]), table.half_size, yaw, min(table.thickness, TOP_M))


def _busy_frames(demo: Demonstration, skin: Floats) -> Ints:
    """Those to keep. The last is repeated where that makes a whole number of knots."""

    def astir(end: int) -> Ints:
        shift = np.linalg.norm(demo.object_pos - demo.object_pos[end], axis=2)
        turn = 2 * np.linalg.norm(demo.object_quat - demo.object_quat[end], axis=2)
        return np.flatnonzero(((shift > MOVED_M) | (turn > TURNED_RAD)).any(1) | (skin < TOUCH_M).any(1))

    first = max(astir(0).min(initial=demo.frames) - round(LEAD_IN_S * demo.fps), 0)
    last = min(astir(-1).max(initial=0) + round(LEAD_OUT_S * demo.fps), demo.frames - 1)
    first, last = (first, last) if first < last else (0, demo.frames - 1)
    return np.arange(first, last + (first - last) % PATH_STRIDE + 1).clip(max=demo.frames - 1)


def _cut(reference: Reference, frames: Ints) -> Reference:
    demo = reference.demonstration
    humans = {side: points[frames] for side, points in demo.hands.items()}
    demo = replace(demo, hands=humans, object_pos=demo.object_pos[frames], object_quat=demo.object_quat[frames])
    hands = {
        side: HandMotion(*(rows[frames] for rows in vars(hand).values())) for side, hand in reference.hands.items()
    }
    return replace(reference, demonstration=demo, hands=hands)


def _opened(reference: Reference) -> Reference:
    """Hands start open: that is how an approach leaves them, and where a scene's filters start."""
    demo, hands = reference.demonstration, {}
    share = 0.5 - 0.5 * np.cos(np.pi * np.minimum(np.arange(demo.frames) / (SETTLING_S * demo.fps), 1))[:, None]
    for side, hand in reference.hands.items():
        hands[side] = replace(hand, joints=share * hand.joints + (1 - share) * open_pose(reference.models[side]))
    return replace(reference, hands=hands)


def _placed(reference: Reference, cell: Cell, frame: Floats, time_scale: float) -> Reference:
    demo, hands = reference.demonstration, {}
    objects = moved_poses(np.concatenate([demo.object_pos, demo.object_quat], -1), frame)
    demo = replace(
        demo,
        fps=demo.fps / time_scale,
        hands={side: points @ frame[:3, :3].T + frame[:3, 3] for side, points in demo.hands.items()},
        object_pos=objects[..., :3],
        object_quat=objects[..., 3:],
        table_height=cell.table.height,
    )
    for side, hand in reference.hands.items():
        wrist = moved_poses(np.c_[hand.wrist_pos, hand.wrist_quat], frame)
        hands[side] = replace(hand, wrist_pos=wrist[:, :3], wrist_quat=wrist[:, 3:])
    return Reference(demo, cell.table, reference.models, hands)


def _unwound(angles: Floats, rig: Rig, gauge: Gauge, qpos: Floats) -> Floats:
    """A joint that can turn more than once takes the turn that an approach from home reaches most easily.

    A way is as hard as its narrowest place: the share of the arm's postures in which it meets itself there.
    """
    angles, turns, rows = angles.copy(), 2 * np.pi * np.array([0, -1, 1]), gauge.pairs.rows
    postures = np.random.default_rng(0).uniform(-1.5, 1.5, (POSTURES, len(rig.dof))) + rig.home
    first, second = rig.moves[rows[:, 1]], rig.moves[rows[:, 4]]
    for a in np.flatnonzero(np.ptp(rig.joint_range, axis=1) > 2 * np.pi + 0.1):
        poses = np.tile(qpos, (len(turns), SWEEP_SAMPLES, POSTURES, 1))
        poses[..., rig.dof] = postures
        poses[..., rig.dof[a]] = np.linspace(rig.home[a], angles[0, a] + turns, SWEEP_SAMPLES).T[..., None]
        across = (first & second).any(1) & (first[:, a] != second[:, a])
        pairs = gauge.measure(poses.reshape(-1, len(qpos)), role_gaps(ARM_GAP_M, -np.inf), 0.0, across)[1]
        narrowest = (pairs >= 0).reshape(poses.shape[:3]).mean(2).max(1)
        low, high = rig.joint_range[a] + [0.3, -0.3]
        beyond = np.maximum(low - angles[:, a].min() - turns, angles[:, a].max() + turns - high).clip(0)
        angles[:, a] += turns[(100 * beyond + 20 * narrowest + np.abs(angles[0, a] + turns - rig.home[a])).argmin()]
    return angles


def _out_of_reach(path: Path, goals: Goals, times: Floats, sides: list[str]) -> Failure | None:
    excess = (path.error / OUT_OF_REACH).max(2) * (goals.engaged > 0.9)
    knot, hand = np.unravel_index(excess.argmax(), excess.shape)
    if excess[knot, hand] <= 1:
        return None
    shift, turn = path.error[knot, hand]
    off = f"at best {100 * shift:.0f} cm and {np.degrees(turn):.0f}° off"
    cause = f"out of the arm's reach wherever the task is put ({off})"
    return Failure(float(times[knot]), f"{sides[hand]} hand", cause)
