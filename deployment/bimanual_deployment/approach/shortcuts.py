"""Takes the needless motion out of a clear path."""

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_deployment.approach.room import STRIDE_M, Room


def shorten(room: Room, path: Floats, floors: Floats, stride: float) -> Floats:
    """Leave out the waypoints that a straight line can skip."""
    kept = [0]
    while kept[-1] < len(path) - 1:
        here, ahead = kept[-1], len(path) - 1
        while ahead > here + 1 and room.blocked_at(path[[here, ahead]], floors, stride) is not None:
            ahead -= 1 + (ahead - here) // 8
        kept.append(ahead)
    return path[kept]


def tighten(room: Room, path: Floats, floors: Floats) -> Floats:
    """Draw each corner towards the line between its neighbours, joint by joint: a sampler swings joints for nothing."""
    path, scale = shorten(room, path, floors, STRIDE_M), room.levers.max(0)
    for share in (1.0, 0.5, 0.5):
        for corner in range(1, len(path) - 1):
            three = path[corner - 1 : corner + 2]
            before, after = np.linalg.norm(np.diff(three, axis=0) * scale, axis=1)
            pull = three[0] + (three[2] - three[0]) * before / (before + after) - three[1]
            for joint in np.argsort(-np.abs(pull))[: np.count_nonzero(np.abs(pull) > 0.03)]:
                trial = three.copy()
                trial[1, joint] += share * pull[joint]
                if room.blocked_at(trial, floors) is None:
                    three[1] = trial[1]
        path = shorten(room, path, floors, STRIDE_M)
    return path
