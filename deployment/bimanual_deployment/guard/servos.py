"""The checks on what a device measures, against a model of its servos' lag."""

from collections.abc import Sequence
from math import exp

from bimanual_deployment.guard.limits import STUCK_S, Limits, Violation


def lagged(angles: Sequence[float], targets: Sequence[float], lags: Sequence[float], seconds: float) -> list[float]:
    """Where first-order servos are after this long."""
    return [to + (at - to) * exp(-seconds / lag) for at, to, lag in zip(angles, targets, lags, strict=True)]


class ServoWatch:
    def __init__(self, limits: Limits, now: float, standing: Sequence[float]) -> None:
        self._limits, self._expected = limits, list(standing)
        self._stood_at, self._stood_since = list(standing), [now] * len(standing)

    def expect(self, sent: Sequence[float], seconds: float) -> None:
        self._expected = lagged(self._expected, sent, self._limits.lag_s, seconds)

    def check(self, now: float, sent: Sequence[float], measured: Sequence[float], age: float, blocked: int) -> None:
        """`age` is how far behind `now` the measurement may be."""
        device, lags = self._limits.device, self._limits.lag_s
        allowed = device.max_tracking_error
        for j, expected in enumerate(self._expected):
            error = abs(measured[j] - expected)
            if error > allowed / 2:
                error -= age * abs(sent[j] - expected) / lags[j]
            if error <= allowed / 2 or blocked >> j & 1:
                self._stood_at[j], self._stood_since[j] = measured[j], now
            elif error > allowed:
                detail = f"{device.joint_names[j]} is {error:.3f} rad off its path, over {allowed:.3f}"
                raise Violation("tracking error", detail)
            elif abs(measured[j] - self._stood_at[j]) > allowed / 20:
                self._stood_at[j], self._stood_since[j] = measured[j], now
            elif now - self._stood_since[j] > STUCK_S:
                detail = f"{device.joint_names[j]} has stood {error:.3f} rad short of its target for {STUCK_S} s"
                raise Violation("stuck joint", detail)
