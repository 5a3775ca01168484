"""Says in plain words how an object was lost."""

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.demonstration import Demonstration
from bimanual_core.execution import Rollout
from bimanual_core.resting import assemblies, lowest_points, rotation_matrices

LIFTED_M = 0.02
MOVED_M = 0.03
TIPPED_RAD = 0.6
EJECTED_M_S = 1.0
"""Upward or sideways speed beyond the demonstration's. Falling is a drop, however fast."""
RECENT_S = 0.3
SPEED_SPAN_S = 0.04


def cause_of_loss(demo: Demonstration, rollout: Rollout, k: int, wanted_pos: Floats, wanted_quat: Floats) -> str:
    """Takes the wanted poses of all parts at each step, ending with the step at which part k was lost."""
    pos, quat = rollout.object_pos[: len(wanted_pos)], rollout.object_quat[: len(wanted_pos)]
    if not (np.isfinite(pos).all() and np.isfinite(quat).all()):
        return "the simulation diverged"
    if demo.objects[k].hinge:
        return "lid did not follow"
    parts = next(parts for parts in assemblies(demo) if parts[0] == k)

    def clearance(pos: Floats, quat: Floats) -> Floats:
        lowest = lowest_points([demo.objects[part] for part in parts], pos[:, parts], quat[:, parts])
        return np.asarray(lowest.min(1) - demo.table_height)

    height, wanted_height = clearance(pos, quat), clearance(wanted_pos, wanted_quat)
    centre, wanted_centre = centres(demo, k, pos, quat), centres(demo, k, wanted_pos, wanted_quat)
    turn, wanted_turn = rotation_matrices(quat[:, k]), rotation_matrices(wanted_quat[:, k])
    tipped = max(turn[-1, 2] @ wanted_turn[-1, 2], turn[-1, 2] @ turn[0, 2]) < np.cos(TIPPED_RAD)
    recent = slice(-max(1, round(RECENT_S / rollout.timestep)), None)
    # Only the latest lift counts: an object can be carried well once and missed the next time.
    lift_start = np.flatnonzero(np.r_[True, wanted_height[1:] < LIFTED_M])[-1]
    if ejected(centre[recent], wanted_centre[recent], rollout.timestep) and not (tipped and height[-1] < LIFTED_M):
        return "thrown"
    if height[lift_start:].max() < LIFTED_M and height[-1] < min(wanted_height[-1], 0) - LIFTED_M:
        return "fell off the table"
    if height[lift_start:].max() < LIFTED_M and tipped:
        return "knocked over"
    if height[lift_start:].max() < LIFTED_M <= wanted_height[-1]:
        return "never lifted" if height.max() < LIFTED_M else "not lifted again"
    if height[lift_start:].max() < LIFTED_M:
        stayed = np.linalg.norm(centre[-1] - centre[0]) < MOVED_M and np.trace(turn[-1] @ turn[0].T) > 2.9
        return "left behind on the table" if stayed else "pushed out of place on the table"
    held = any(np.isin(hand.contact[len(pos) - 1], parts).any() for hand in rollout.hands.values())
    if wanted_centre[-1, 2] - centre[-1, 2] > MOVED_M and not held:
        return "dropped"
    return "slipped in the hand" if wanted_height[-1] >= LIFTED_M else "not set down"


def centres(demo: Demonstration, k: int, pos: Floats, quat: Floats) -> Floats:
    """(S, 3) part k's centre of mass, from the poses of all parts."""
    return np.asarray(pos[:, k] + rotation_matrices(quat[:, k]) @ demo.objects[k].center_of_mass)


def ejected(path: Floats, wanted: Floats, timestep: float) -> bool:
    """Whether an (S, 3) path, but for its falling, is ever EJECTED_M_S faster than the wanted one ever is."""
    span = max(1, round(SPEED_SPAN_S / timestep))
    moves = np.maximum(path[span:] - path[:-span], [-np.inf, -np.inf, 0]), wanted[span:] - wanted[:-span]
    speed, wanted_speed = (np.linalg.norm(move, axis=1).max(initial=0) / (span * timestep) for move in moves)
    return bool(speed > wanted_speed + EJECTED_M_S)
