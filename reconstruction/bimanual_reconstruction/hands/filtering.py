"""A constant-velocity Kalman filter for each keypoint, with an optional backward pass."""

import numpy as np

from bimanual_core.arrays import Floats

MEASUREMENT_M, ACCELERATION_M_S2 = 0.01, 0.12
"""The paper's standard deviations."""
_UNKNOWN = 100.0


def kalman(times: Floats, points: Floats, deviation_m: Floats | float, acceleration: float, smooth: bool) -> Floats:
    """Estimates (T, N, 3) from points (T, N, 3). Where one is NaN, there is only the prediction."""
    frames, count = points.shape[:2]
    known = np.asarray(np.isfinite(points).all(2))
    variances = np.broadcast_to(np.square(deviation_m), known.shape)
    # The three coordinates share one covariance of position and velocity.
    states, covariances = np.zeros((frames, count, 2, 3)), np.zeros((frames, count, 2, 2))
    state, covariance = np.zeros((count, 2, 3)), np.tile(_UNKNOWN * np.eye(2), (count, 1, 1))
    state[:, 0] = np.nan_to_num(points[known.argmax(0), np.arange(count)])

    def predict(state: Floats, covariance: Floats, step: float) -> tuple[Floats, Floats, Floats]:
        move, kick = np.array([[1, step], [0, 1]]), acceleration * np.array([step**2 / 2, step])
        return move @ state, move @ covariance @ move.T + np.outer(kick, kick), move

    for t, step in enumerate(np.diff(times, prepend=times[0])):
        state, covariance, _ = predict(state, covariance, step)
        gain = np.where(known[t, :, None], covariance[:, :, 0] / (covariance[:, 0, :1] + variances[t, :, None]), 0)
        states[t] = state = state + gain[..., None] * np.nan_to_num(points[t] - state[:, 0])[:, None]
        covariances[t] = covariance = covariance - gain[..., None] * covariance[:, :1]
    for t in range(frames - 2, -1, -1) if smooth else ():
        state, covariance, move = predict(states[t], covariances[t], times[t + 1] - times[t])
        states[t] += np.linalg.solve(covariance, move @ covariances[t]).mT @ (states[t + 1] - state)
    return np.where(known[..., None].any(0), states[:, :, 0], np.nan)
