"""From waypoints to timed targets: a minimum-jerk stroke for each straight line, overlapped to round the corners."""

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_deployment.approach.room import Room

PEAK_SPEED, PEAK_ACCELERATION = 15 / 8, 10 / np.sqrt(3)
"""Of a minimum-jerk stroke of unit length and duration."""
FINGER_ACCELERATION = 40.0
"""In rad/s². Hands publish no limit."""
SHORTEST_STROKE_S = 0.3
OVERLAPS = (0.6, 0.4, 0.2)
"""Shares of the shorter of two strokes, tried in turn. With none, the robot stops on the corner."""


def timed(room: Room, path: Floats, floors: Floats, timestep: float, speed: float, top_speed: float = np.inf) -> Floats:
    """Rows a timestep apart, from rest to rest. `top_speed` bounds the speed that the arms give any point, in m/s."""
    arms = room.cell.arms
    is_arm = np.arange(path.shape[1]) < len(arms.joint_names)
    max_speed = speed * room.cell.of_joints("max_speed")
    max_acceleration = speed * np.r_[arms.max_acceleration, np.full((~is_arm).sum(), FINGER_ACCELERATION)]
    rows, tail = path[:1], 0
    for end, change in zip(path[1:], np.diff(path, axis=0), strict=True):
        if not change.any():
            continue
        seconds = max(
            PEAK_SPEED * max((np.abs(change) / max_speed).max(), room.travel(change * is_arm) / top_speed),
            np.sqrt(PEAK_ACCELERATION * (np.abs(change) / max_acceleration).max()),
            SHORTEST_STROKE_S,
        )
        steps = int(np.ceil(seconds / timestep))
        share = np.arange(1, steps + 1)[:, None] / steps
        stroke = share**3 * (10 - 15 * share + 6 * share**2) * change
        for overlap in (*(int(part * min(tail, steps)) for part in OVERLAPS), 0):
            first = len(rows) - overlap
            joined = np.r_[rows[:first], rows[first:] + stroke[:overlap], rows[-1] + stroke[overlap:]]
            corner = joined[max(first - 2, 0) : len(rows) + 2]
            if not overlap or (
                (np.abs(np.diff(corner, axis=0)) <= max_speed * timestep).all()
                and (np.abs(np.diff(corner, 2, axis=0)) <= max_acceleration * timestep**2).all()
                and room.blocked_at(corner, floors) is None
            ):
                break
        rows, tail = joined, steps - overlap
        rows[-1] = end
    return rows
