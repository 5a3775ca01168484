"""Chooses where on the table a task goes, and the posture in which each arm takes it up.

Candidates are scored by following the task's key frames with inverse kinematics, outwards from its busiest moment.
The best few of many random ones are then improved by small random steps.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cell import Cell
from bimanual_core.cholesky import factorize, solve
from bimanual_core.compiled import kernel
from bimanual_core.demonstration import Demonstration
from bimanual_core.footprints import footprints
from bimanual_core.resting import REST_HEIGHT_M, hull_corners, rotation_matrices
from bimanual_sim.arms.goals import Goals, Solver, linearize
from bimanual_sim.arms.kinematics import add_joint, branch

KEY_SHIFT_M, KEY_TURN_RAD, KEY_MOST_S = 0.09, 0.4, 1.0
"""A hand at work moves at most this much from one key frame to the next."""
SLOWEST = 2.4
"""Joint motion that is too fast at this slow-down costs."""
EDGE_M = 0.04
"""What an object stands on is this far inside the table's edge."""
RANDOM_CANDIDATES = 500
ROUNDS = ((12, 15, 1.0), (5, 30, 0.6), (2, 50, 0.3))
"""How many candidates are kept, the steps that each then takes, and their size."""
EASY_AND_HARD = (3.0, 25.0)
STEP = np.array([0.08, 0.08, 0.3])


class Placement(NamedTuple):
    cost: float
    place: Floats
    """Where the clip's centre goes (x, y), and its turn about that."""
    angles: Floats
    """(key frames, A)"""
    branches: Floats


class Keys(NamedTuple):
    frames: Ints
    times: Floats
    weight: Floats
    first: int
    """The key frame to start from."""


def place_task(
    solver: Solver, goals: Goals, demo: Demonstration, cell: Cell, free_qpos: Ints, rng: np.random.Generator
) -> list[tuple[Floats, Floats, Floats]]:
    """The best placements, each as world_from_clip, the arms' (T, A) rough path and their branches."""
    keys, rig, table = _key_frames(goals, demo.fps), solver.rig, cell.table
    sparse, room = goals.at(keys.frames), _Room(demo, cell, keys.frames)

    def attempt(place: Floats, seed: Floats, bound: float) -> Placement:
        frame, angles = room.transform(place), np.tile(seed, (len(keys.frames), 1))
        if (cost := room.cost(frame)) < bound:
            cost += _follow(solver, moved(sparse, frame, free_qpos), keys, angles, bound - cost)
        return Placement(cost, place, angles, solver.branches.copy())

    def posture(angles: Floats, arms: Ints) -> Floats:
        """Each of these arms takes a random posture, or one that serves a good candidate."""
        for arm in arms:
            drawn = rig.home + rng.uniform(-np.pi, np.pi, len(angles)) * rng.choice([0.15, 0.5, 1.0])
            if np.isfinite((model := best[rng.integers(len(best))]).cost) and rng.random() < 0.4:
                drawn = model.angles[keys.first]
            angles = np.where(arm, drawn.clip(*rig.joint_range.T), angles)
        return angles

    best = [Placement(np.inf, np.zeros(3), rig.home[None], solver.branches)] * ROUNDS[0][0]
    for _ in range(RANDOM_CANDIDATES * len(rig.own)):
        spot = Rotation.from_euler("z", table.yaw).as_matrix()[:2, :2] @ rng.uniform(-table.half_size, table.half_size)
        place = np.r_[table.center + spot, rng.uniform(-np.pi, np.pi)]
        best = sorted([*best, attempt(place, posture(rig.home, rig.own), best[-1].cost)], key=_cost)[:-1]
    for kept, steps, size in ROUNDS:
        best = best[:kept]
        # A task that already fits well needs less search.
        for _ in range(round(steps * np.interp(best[0].cost, EASY_AND_HARD, (0.5, 2.5)))):
            for i, parent in enumerate(best):
                seed, jump = parent.angles[keys.first], rng.random() < 0.55 * size
                seed = posture(seed, rng.choice(rig.own, 1)) if jump else seed
                child = attempt(parent.place + size * STEP * rng.standard_normal(3) * rng.random(), seed, parent.cost)
                best[i] = min(parent, child, key=_cost)
        best.sort(key=_cost)
    return [(room.transform(found.place), _between(keys, found.angles, demo.frames), found.branches) for found in best]


def moved(goals: Goals, frame: Floats, free_qpos: Ints) -> Goals:
    """The goals after an upright transform. `free_qpos` is where each free object's coordinates start."""
    qpos = goals.qpos.copy()
    columns = free_qpos[:, None] + np.arange(7)
    qpos[:, columns] = moved_poses(qpos[:, columns], frame)
    return goals._replace(wrist=moved_poses(goals.wrist, frame), qpos=qpos)


def moved_poses(poses: Floats, frame: Floats) -> Floats:
    """(..., 7) positions and quaternions after an upright transform."""
    half = np.arctan2(frame[1, 0], frame[0, 0]) / 2
    c, s = np.cos(half), np.sin(half)
    turn = np.array([[c, 0, 0, -s], [0, c, -s, 0], [0, s, c, 0], [s, 0, 0, c]])
    return np.concatenate([poses[..., :3] @ frame[:3, :3].T + frame[:3, 3], poses[..., 3:] @ turn.T], -1)


def _cost(placement: Placement) -> float:
    return placement.cost


class _Room:
    """Whether the objects stand on the table and stay out of it and of the obstacles."""

    def __init__(self, demo: Demonstration, cell: Cell, frames: Ints) -> None:
        prints, table = footprints(demo), cell.table
        self.center = np.r_[prints.stance.mean(0), demo.table_height]
        self.table, self.table_turn = table, Rotation.from_euler("z", table.yaw).as_matrix()
        self.stance, self.feet = (_outline(points) for points in (prints.stance, prints.feet))
        swept = []
        for k, part in enumerate(demo.objects):
            corners = hull_corners(part)
            corners = corners[np.unique((corners @ _DIRECTIONS.T).argmax(0))]
            turns = rotation_matrices(demo.object_quat[frames, k]).swapaxes(1, 2)
            swept.append((corners @ turns + demo.object_pos[frames, k, None]).reshape(-1, 3))
        self.swept = np.vstack(swept)
        depth = demo.table_height - self.swept[:, 2]
        self.sunk = self.swept[(depth > 2 * REST_HEIGHT_M) & (depth < table.thickness + 0.05)]
        self.boxes = [(box.center, rotation_matrices(box.quat), box.half_size) for box in cell.obstacles]

    def transform(self, place: Floats) -> Floats:
        frame, c, s = np.eye(4), np.cos(place[2]), np.sin(place[2])
        frame[:2, :2] = [[c, -s], [s, c]]
        frame[:3, 3] = np.r_[place[:2], self.table.height] - frame[:3, :3] @ self.center
        return frame

    def cost(self, frame: Floats) -> float:
        def inside(points: Floats) -> Floats:
            local = (points[:, :2] @ frame[:2, :2].T + frame[:2, 3] - self.table.center) @ self.table_turn[:2, :2]
            return np.asarray((self.table.half_size - np.abs(local)).min(1))

        cost = (max(EDGE_M - inside(self.stance).min(), 0) / 0.001) ** 2 + (min(inside(self.feet).min(), 0) / 0.03) ** 2
        cost += ((inside(self.sunk).max(initial=-0.01) + 0.01) / 0.02) ** 2
        swept = self.swept @ frame[:3, :3].T + frame[:3, 3]
        for center, turn, size in self.boxes:
            cost += (max((size + 0.04 - np.abs((swept - center) @ turn)).min(1).max(), 0) / 0.005) ** 2
        return float(cost)


_DIRECTIONS = np.indices((3, 3, 3)).reshape(3, -1).T - 1.0


def _outline(points: Floats) -> Floats:
    bearings = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    return np.asarray(points[(points @ [np.cos(bearings), np.sin(bearings)]).argmax(0)])


def _key_frames(goals: Goals, fps: float) -> Keys:
    shift = np.linalg.norm(np.diff(goals.wrist[..., :3], axis=0), axis=2) / KEY_SHIFT_M
    turn = 2 * np.linalg.norm(np.diff(goals.wrist[..., 3:], axis=0), axis=2) / KEY_TURN_RAD
    progress = (np.maximum(shift, turn) * (0.5 + 0.5 * goals.engaged[1:])).max(1).clip(1 / (KEY_MOST_S * fps))
    passed = np.floor(np.r_[0, progress.cumsum()])
    frames = np.unique(np.r_[0, np.flatnonzero(np.diff(passed)) + 1, len(passed) - 1])
    spans = np.gradient(frames)
    busy = -np.log(goals.tolerance[frames, :, 0]).sum(1) - 0.5 * np.abs(np.linspace(-1, 1, len(frames)))
    return Keys(frames, frames / fps, 0.5 * spans / spans.sum() + 0.5 / len(frames), int(busy.argmax()))


def _between(keys: Keys, angles: Floats, frames: int) -> Floats:
    return np.stack([np.interp(np.arange(frames), keys.frames, column) for column in angles.T], 1)


@kernel
def _descend(
    solver: Solver, goals: Goals, key: int, angles: Floats, before: Floats, seconds: float, most: int
) -> float:
    """Gauss-Newton on one frame, which the arms must reach from `before` in about `seconds`."""
    rig, sums, cost = solver.rig, solver.sums, np.inf
    for iteration in range(most):
        cost = linearize(solver, goals, key, angles)
        for a in range(len(angles)):
            change, reach = angles[a] - before[a], rig.max_speed[a] * seconds
            cost += add_joint(sums, a, -change, 1.0 / reach**2)
            if abs(change) > reach:
                cost += add_joint(sums, a, np.sign(change) * reach - change, 1.0 / 0.05**2)
            sums.hessian[a, a] += 1.0 + cost
        factorize(sums.hessian)
        for a in range(len(angles)):
            sums.row[a] = sums.descent[a]
        solve(sums.hessian, sums.descent)
        gain, longest = 0.0, 0.5
        for a in range(len(angles)):
            gain, longest = gain + sums.row[a] * sums.descent[a], max(longest, abs(sums.descent[a]))
        if iteration == most - 1:
            break
        for a in range(len(angles)):
            angles[a] += 0.5 / longest * sums.descent[a]
        if gain < 0.5 + 0.05 * cost and iteration:
            return cost - gain
    return cost


@kernel
def _follow(solver: Solver, goals: Goals, keys: Keys, angles: Floats, bound: float) -> float:
    """Fill `angles` and return the mean cost, or infinity as soon as it is sure to pass `bound`."""
    first, branches = keys.first, solver.branches
    for hand in range(len(branches)):
        branches[hand] = 0.0
    total = keys.weight[first] * _descend(solver, goals, first, angles[first], angles[first], np.inf, 25)
    for hand in range(len(branches)):
        branches[hand] = branch(solver.world, solver.rig, solver.sums, hand)
    for distance in range(1, len(angles)):
        for way in (1, -1):
            key = first + way * distance
            if key >= 0 and key < len(angles):
                if not total < bound:
                    return np.inf
                for a in range(angles.shape[1]):
                    angles[key, a] = angles[key - way, a]
                seconds = SLOWEST * abs(keys.times[key] - keys.times[key - way])
                total += keys.weight[key] * _descend(solver, goals, key, angles[key], angles[key - way], seconds, 6)
    return float(total)
