"""The short way between a pose next to things and open space, on which nothing gets dangerously nearer."""

import numpy as np
from scipy.optimize import nnls

from bimanual_core.arrays import Floats
from bimanual_core.demonstration import SIDES
from bimanual_deployment.approach.room import CUSHION_M, GAP_M, NoPathError, Room
from bimanual_deployment.approach.shortcuts import shorten

CLOSEST_HAND_M = 0.005
GIVE_M = 0.001
"""How much a gap that is too narrow from the start may narrow further: a finger slides off a curved surface."""
FINE_STRIDE_M = 0.002
PUSH_M, FINGER_STEP_RAD, LONGEST_STEP_M, MOST_STEPS = 0.003, 0.04, 0.02, 150
HEADINGS = ((0.0, 0.0), (0.7, 0.7), (1.0, 0.0), (0.0, 1.0))
"""How much a hand is drawn backwards and upwards, on each attempt. Pushes alone cancel out between two walls."""
HARD, SOFT = 1e5, 30.0


def near_floors(room: Room, pose: Floats) -> Floats:
    """The least gaps while the robot backs away from a pose."""
    gaps, least = room.gaps(pose), np.where(room.is_arm_pair, GAP_M, CLOSEST_HAND_M)
    return np.where(room.is_arm_pair & (gaps >= GAP_M), GAP_M, np.minimum(least, gaps - GIVE_M))


def back_away(room: Room, pose: Floats, fingers_of: Floats) -> Floats:
    """Waypoints from a pose to one with every gap wide, and with the fingers of another pose."""
    arms, floors = len(room.cell.arms.joint_names), near_floors(room, pose)
    shaped = np.r_[pose[:arms], fingers_of[arms:]]
    if room.is_clear(shaped, room.roomy) and room.blocked_at(np.array([pose, shaped]), floors) is None:
        return np.array([pose, shaped])
    for heading in HEADINGS:
        path = _descend(room, pose, shaped, floors, heading)
        if room.gaps(path[-1]).min() >= GAP_M and np.array_equal(path[-1, arms:], shaped[arms:]):
            return shorten(room, path, floors, FINE_STRIDE_M)
    stuck = np.r_[path[-1, :arms], shaped[arms:]]
    raise NoPathError(f"The robot has no room to back away: {room.tightest(stuck, GAP_M)}. Make room there.")


def _descend(room: Room, pose: Floats, shaped: Floats, floors: Floats, heading: tuple[float, float]) -> Floats:
    # A finger joint stays between where it is and where it is going.
    count, (low, high) = len(room.cell.arms.joint_names), room.span(pose, shaped, 1.0).T
    path = [pose]
    for _ in range(MOST_STEPS):
        here = path[-1]
        ready = np.r_[here[:count], shaped[count:]]
        if room.is_clear(ready, room.roomy) and room.blocked_at(np.array([here, ready]), floors, FINE_STRIDE_M) is None:
            return np.array([*path, ready])
        left = ready - here
        wish = left * min(1.0, FINGER_STEP_RAD / (np.abs(left).max() + 1e-12))
        step = _step(room, here, wish, floors, heading, low - here, high - here)
        step *= min(1.0, LONGEST_STEP_M / (room.travel(step) + 1e-12))
        tries = (np.clip(here + share * step, low, high) for share in (1.0, 0.5, 0.25, 0.1))
        there = next((p for p in tries if room.blocked_at(np.array([here, p]), floors, FINE_STRIDE_M) is None), None)
        if there is None or room.travel(there - here) < 1e-6:
            break
        path.append(there)
    # A gap that the robot's build keeps just over the limit never gains the cushion.
    path[-1] = np.where(np.abs(path[-1] - shaped) < 1e-6, shaped, path[-1])
    return np.array(path)


def _step(
    room: Room, pose: Floats, wish: Floats, floors: Floats, heading: tuple[float, float], low: Floats, high: Floats
) -> Floats:
    """The change nearest to the wish that keeps the floors and the ranges, and widens narrow gaps as far as it can."""
    pairs, gaps, slopes = room.slopes(pose)
    wanted, unit = room.roomy[pairs] + CUSHION_M, np.eye(len(pose))
    # The nearest things push hardest, or many far shapes would outvote one that touches.
    push = np.minimum(wanted - gaps, PUSH_M), SOFT / (1 + np.maximum(gaps, 0) / CLOSEST_HAND_M) ** 2
    # Each entry asks that its rows times the change be at least its bounds, with a weight.
    asks: list[tuple[Floats, Floats, Floats | float]] = [(unit, low, HARD), (-unit, -high, HARD), (slopes, *push)]
    asks.append((slopes, np.minimum(floors[pairs] + GIVE_M - gaps, GIVE_M / 4), HARD))
    for side in SIDES:
        if any(heading) and np.isin(pairs[gaps < wanted - CUSHION_M], room.hand_pairs(side)).any():
            ahead, jacobian = room.palm(side)
            drawn = heading[1] * np.array([0, 0, 1.0]) - heading[0] * ahead
            asks.append((drawn[None] @ jacobian, np.array([PUSH_M]), 10 * SOFT))
    # In metres, so that a wrist gives way before a torso.
    scale = np.maximum(room.levers.max(0), 0.05)
    rows = np.concatenate([ask[0] for ask in asks]) / scale
    short = np.concatenate([ask[1] for ask in asks]) - rows @ (wish * scale)
    weights = np.sqrt(np.concatenate([np.broadcast_to(ask[2], len(ask[1])) for ask in asks]))
    # The dual of this penalised least squares problem is a non-negative one.
    forces = nnls(np.r_[rows.T, np.diag(1 / weights)], np.r_[np.zeros(len(pose)), weights * short])[0]
    return np.asarray(np.clip(wish + rows.T @ forces / scale, low, high))
