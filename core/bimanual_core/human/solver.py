"""The compiled Levenberg-Marquardt solve behind `fitting.fit_pose`."""

from typing import NamedTuple

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cholesky import factorize, solve
from bimanual_core.compiled import allocating_kernel, kernel
from bimanual_core.human.kinematics import POSE_SIZE, forward
from bimanual_core.spatial import (
    add_scaled,
    clamp,
    compose,
    cross,
    dot,
    from_rotvec,
    store,
    subtract,
    turn_between,
    vector,
)

_SETTLED = 1e-3
"""A fall in cost, which is in squared standard deviations, too small to go on for."""


class Problem(NamedTuple):
    rest: Floats
    axes: Floats
    limits: Floats
    origins: Floats
    """(N, 21, 3) N sightings of each keypoint, each a line through its origin."""
    directions: Floats
    """(N, 21, 3) unit vectors. A zero vector makes the sighting a point."""
    weights: Floats
    """(N, 21) inverse variances in 1/m². Zero for no sighting."""
    outlier_m: float
    """The scale of the Cauchy loss."""
    prior_angles: Floats
    prior_information: Floats
    """(45, 45)"""


@allocating_kernel
def minimize(problem: Problem, pose: Floats, iterations: int) -> float:
    """Improves the pose in place, and returns its cost."""
    size = POSE_SIZE
    hessian, gradient = np.empty((size, size)), np.empty(size)
    next_hessian, next_gradient = np.empty((size, size)), np.empty(size)
    factor, step, trial = np.empty((size, size)), np.empty(size), np.empty(size)
    cost, damping = linearize(problem, pose, hessian, gradient), 1e-3
    for _ in range(iterations):
        for i in range(size):
            for j in range(i + 1):
                factor[i, j] = hessian[i, j]
            factor[i, i] += damping * hessian[i, i] + 1e-6
            step[i] = -gradient[i]
            if i >= 6 and (pose[i] <= problem.limits[i - 6, 0] if step[i] < 0 else pose[i] >= problem.limits[i - 6, 1]):
                factor[i, i] += 1e12  # held at its limit
        factorize(factor)
        solve(factor, step)
        _advance(pose, step, problem.limits, trial)
        next_cost = linearize(problem, trial, next_hessian, next_gradient)
        if not next_cost <= cost:
            damping *= 10
            continue
        fall, cost, damping = cost - next_cost, next_cost, damping / 5
        hessian, next_hessian, gradient, next_gradient = next_hessian, hessian, next_gradient, gradient
        for i in range(size):
            pose[i] = trial[i]
        if fall < _SETTLED:
            break
    return cost


@kernel
def _advance(pose: Floats, step: Floats, limits: Floats, result: Floats) -> None:
    store(result, 0, add_scaled(vector(pose, 0), vector(step, 0), 1.0))
    turn = compose(from_rotvec(vector(step, 3)), from_rotvec(vector(pose, 3)))
    store(result, 3, turn_between((1.0, 0.0, 0.0, 0.0), turn))
    for i in range(6, POSE_SIZE):
        result[i] = clamp(pose[i] + step[i], limits[i - 6, 0], limits[i - 6, 1])


@allocating_kernel
def linearize(problem: Problem, pose: Floats, hessian: Floats, gradient: Floats) -> float:
    """Returns the cost, and fills half its gradient and the lower triangle of half its Gauss-Newton Hessian."""
    keypoints, quats, axes = np.empty((21, 3)), np.empty((16, 4)), np.empty((45, 3))
    forward(problem.rest, problem.axes, pose, keypoints, quats, axes)
    hessian.fill(0.0)
    gradient.fill(0.0)
    cost = 0.0
    for i in range(45):
        for j in range(45):
            hessian[6 + i, 6 + j] = problem.prior_information[i, j]
            gradient[6 + i] += problem.prior_information[i, j] * (pose[6 + j] - problem.prior_angles[j])
        cost += gradient[6 + i] * (pose[6 + i] - problem.prior_angles[i])

    information, pull, basis = np.empty((3, 3)), np.empty(3), np.eye(3)
    moves, columns = np.empty((15, 3)), np.empty(15, np.int64)
    for k in range(21):
        point = vector(keypoints[k], 0)
        cost += _gather(problem, k, keypoints[k], information, pull)
        for i in range(3):
            columns[i], columns[3 + i] = i, 3 + i
            store(moves[i], 0, vector(basis[i], 0))
            store(moves[3 + i], 0, cross(vector(basis[i], 0), subtract(point, vector(keypoints[0], 0))))
        finger, joints = divmod(max(k - 1, 0), 4)
        for i in range(3 * joints):
            pivot = vector(keypoints[1 + 4 * finger + i // 3], 0)
            columns[6 + i] = 6 + 9 * finger + i
            store(moves[6 + i], 0, cross(vector(axes[9 * finger + i], 0), subtract(point, pivot)))
        for i in range(6 + 3 * joints):
            move = vector(moves[i], 0)
            gradient[columns[i]] += dot(move, vector(pull, 0))
            force = (
                dot(vector(information[0], 0), move),
                dot(vector(information[1], 0), move),
                dot(vector(information[2], 0), move),
            )
            for j in range(i + 1):
                hessian[columns[i], columns[j]] += dot(force, vector(moves[j], 0))
    return cost


@kernel
def _gather(problem: Problem, k: int, point: Floats, information: Floats, pull: Floats) -> float:
    """Sums one keypoint's sightings, reweighted by the robust loss, into one quadratic. Returns their cost."""
    information.fill(0.0)
    pull.fill(0.0)
    cost, scale_squared = 0.0, problem.outlier_m**2
    for n in range(len(problem.weights)):
        if problem.weights[n, k] > 0:
            direction = vector(problem.directions[n, k], 0)
            offset = subtract(vector(point, 0), vector(problem.origins[n, k], 0))
            miss = add_scaled(offset, direction, -dot(offset, direction))
            ratio = dot(miss, miss) / scale_squared
            cost += problem.weights[n, k] * scale_squared * np.log1p(ratio)
            weight = problem.weights[n, k] / (1 + ratio)
            for i in range(3):
                pull[i] += weight * miss[i]
                for j in range(3):
                    information[i, j] += weight * ((i == j) - direction[i] * direction[j])
    return cost
