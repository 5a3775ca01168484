"""The arms' whole path as one least-squares problem, and the slow-down that brings it within their limits."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

from bimanual_core.arrays import Floats
from bimanual_core.compiled import kernel
from bimanual_core.spatial import add, norm, quaternion, rotate, store, subtract, turn_between, vector
from bimanual_sim.arms.goals import Goals, Solver, linearize

TIME_SCALES = (3.0, 2.5, 2.0, 1.6, 1.3, 1.0)
LAST_RESORTS = (4.0, 6.0)
"""Tried only when the arms are still far too slow at the first of TIME_SCALES."""
SPEED_SHARE, ACCELERATION_SHARE = 0.8, 0.6
"""Of the limits. The rest is left to the planner."""
EXCESS_TOLERANCE = 0.04
"""The share of a limit by which a joint may pass it at a cost of 1."""
HASTE = 1.2
"""How many tolerances further a hand may stray for the sake of a faster replay."""


class Path(NamedTuple):
    angles: Floats
    """(T, A)"""
    time_scale: float
    cost: float
    wrist: Floats
    """(T, H, 7) where it takes the palms."""
    error: Floats
    """(T, H, 2) the shift and the turn that are left."""


def fastest_path(solver: Solver, goals: Goals, fps: float, slow: Path, least_scale: float) -> Path:
    """From a path at the first of TIME_SCALES, the quickest that is hardly worse."""

    def strays(fast: Path, patient: Path, tolerances: float) -> bool:
        return bool((((fast.error - patient.error) / goals.tolerance) * goals.engaged[..., None]).max() > tolerances)

    best = slow
    for scale in TIME_SCALES[1:]:
        if scale < least_scale or strays(path := fit_path(solver, goals, fps, best.angles, scale), slow, HASTE):
            break
        best = path
    for scale in LAST_RESORTS if best is slow else ():
        if not strays(best, path := fit_path(solver, goals, fps, best.angles, scale), 4 * HASTE):
            break
        best = path
    return best


def fit_path(solver: Solver, goals: Goals, fps: float, angles: Floats, time_scale: float, most: int = 25) -> Path:
    """Levenberg-Marquardt from `angles`. The arms are at rest before the first frame and after the last."""
    frames, count = angles.shape
    step_s, rig = time_scale / fps, solver.rig
    limits = SPEED_SHARE * rig.max_speed * step_s, ACCELERATION_SHARE * rig.max_acceleration * step_s**2

    def evaluate(angles: Floats) -> tuple[Path, Floats, Floats]:
        band, descent = np.zeros((frames, count, 2 * count + 1)), np.zeros((frames, count))
        wrist, error = np.empty_like(goals.wrist), np.empty_like(goals.tolerance)
        cost = _frame_terms(solver, goals, angles, band, descent, wrist, error)
        cost += _rate_terms(angles, *limits, band, descent)
        return Path(angles, time_scale, cost / frames, wrist, error), band.reshape(frames * count, -1), descent.ravel()

    (path, band, descent), damping = evaluate(np.array(angles)), 3.0
    for _ in range(most):
        damped = band.copy()
        damped[:, 0] += damping
        change = solveh_banded(damped.T, descent, overwrite_ab=True, lower=True, check_finite=False)
        # A step that crosses a limit is not yet charged for it, so a part of it is often good when the whole is not.
        for share in (1.0, 0.4, 0.12):
            if (trial := evaluate(path.angles + share * change.reshape(frames, count)))[0].cost < path.cost:
                break
        else:
            damping *= 10
            continue
        gain, (path, band, descent) = 1 - trial[0].cost / path.cost, trial
        damping = max(damping / 2, 1.0) if share == 1 else damping * 2
        if gain < 0.01 * share:
            break
    return path


@kernel
def _frame_terms(
    solver: Solver, goals: Goals, angles: Floats, band: Floats, descent: Floats, wrist: Floats, error: Floats
) -> float:
    world, sums, cost = solver.world, solver.sums, 0.0
    for t in range(len(angles)):
        cost += linearize(solver, goals, t, angles[t])
        for a in range(angles.shape[1]):
            descent[t, a] = sums.descent[a]
            for b in range(a + 1):
                band[t, b, a - b] = sums.hessian[a, b]
        for hand, body in enumerate(solver.rig.palm_body):
            position, facing = vector(world.xpos[body], 0), quaternion(world.xquat[body], 0)
            goal, grasp = goals.wrist[t, hand], vector(goals.grasp[t, hand], 0)
            wanted = add(vector(goal, 0), rotate(quaternion(goal, 3), grasp))
            store(wrist[t, hand], 0, position)
            store(wrist[t, hand], 3, facing)
            error[t, hand, 0] = norm(subtract(wanted, add(position, rotate(facing, grasp))))
            error[t, hand, 1] = norm(turn_between(facing, quaternion(goal, 3)))
    return cost


@kernel
def _rate_terms(angles: Floats, most_speed: Floats, most_acceleration: Floats, band: Floats, descent: Floats) -> float:
    """First and second differences cost a little, and much more beyond their limits."""
    frames, count = angles.shape
    cost = 0.0
    for t in range(frames):
        rows = max(t - 1, 0), t, min(t + 1, frames - 1)
        for a in range(count):
            for taps, limit, mild in (
                ((0.0, -1.0, 1.0), most_speed[a], 0.3),
                ((1.0, -2.0, 1.0), most_acceleration[a], 1.0),
            ):
                share = (taps[0] * angles[rows[0], a] + taps[1] * angles[t, a] + taps[2] * angles[rows[2], a]) / limit
                excess = np.sign(share) * max(abs(share) - 1.0, 0.0)
                firm = EXCESS_TOLERANCE**-2 if excess else 0.0
                cost += mild * share**2 + firm * excess**2
                for i in range(3):
                    descent[rows[i], a] -= taps[i] * (mild * share + firm * excess) / limit
                    for j in range(3):
                        if rows[j] >= rows[i]:
                            band[rows[i], a, (rows[j] - rows[i]) * count] += (
                                taps[i] * taps[j] * (mild + firm) / limit**2
                            )
    return cost
