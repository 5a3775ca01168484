"""The targets that reach a device: the stream's while it flows, and a smooth stop when it does not."""

from collections.abc import Sequence
from math import exp

from bimanual_deployment.guard.commands import Stream
from bimanual_deployment.guard.limits import Limits

COAST_S = 0.012
"""An arm keeps its speed for this long without a new command. Then it brakes, before any fault is declared."""
REJOIN_PER_S = 10.0
SETTLE_LAGS = 3
"""An arm trails its target, and still moves when that has stopped. After this many lags 5% of that speed is left."""
_REJOINED = 1e-7


class HandMotion:
    """A hand takes each target as it comes, and keeps the last: that holds whatever it grips."""

    moving, settling, off_path_rad = False, False, 0.0

    def __init__(self, standing: Sequence[float]) -> None:
        self.targets = standing

    def follow(self, stream: Stream, moment: float, seconds: float) -> None:
        self.targets = stream.command.targets

    def brake(self, seconds: float) -> None:
        pass


class ArmMotion:
    """An arm's target is read off the stream by the clock, so that two loops' beat does not reach its speed."""

    def __init__(self, limits: Limits, standing: Sequence[float]) -> None:
        self._limits = limits
        self.targets = standing
        self._speeds = [0.0] * len(standing)
        self._on_stream, self._offsets = False, list[tuple[float, float]]()
        self._together_s, self._braking_s, self._settling_s = 0.0, 0.0, 0.0
        self._slowest_stop_s = max(v / a for v, a in zip(limits.speed, limits.acceleration, strict=True))

    @property
    def moving(self) -> bool:
        return any(self._speeds)

    @property
    def settling(self) -> bool:
        return self._settling_s > 0

    @property
    def off_path_rad(self) -> float:
        """What braking for late commands has put between the targets and the stream."""
        return max(abs(offset) for offset, _ in self._offsets) if self._offsets else 0.0

    def follow(self, stream: Stream, moment: float, seconds: float) -> None:
        ahead = max(-COAST_S, min(moment - stream.command.heartbeat, COAST_S))
        speeds = stream.speeds
        targets = [target + speed * ahead for target, speed in zip(stream.command.targets, speeds, strict=True)]
        if not self._on_stream or seconds > COAST_S:
            step, mine = min(seconds, COAST_S), zip(self.targets, self._speeds, targets, speeds, strict=True)
            self._offsets = [(at + own * step - target, own - speed) for at, own, target, speed in mine]
        elif self._offsets:
            self._offsets = _decayed(self._offsets, seconds)
        if self._offsets:
            targets = [target + offset for target, (offset, _) in zip(targets, self._offsets, strict=True)]
            speeds = [speed + offset for speed, (_, offset) in zip(speeds, self._offsets, strict=True)]
        self._move(targets, speeds)
        self._on_stream, self._together_s = True, min(stream.command.braking_s, self._slowest_stop_s)

    def brake(self, seconds: float) -> None:
        """In a straight line through joint space, with no joint over its acceleration limit."""
        if self._on_stream:
            own = max(abs(v) / a for v, a in zip(self._speeds, self._limits.acceleration, strict=True))
            self._on_stream, self._braking_s = False, max(own, self._together_s)
            self._settling_s = SETTLE_LAGS * max(self._limits.lag_s) if self.moving else 0.0
        if not self.moving:
            self._settling_s -= seconds
        step = min(seconds, COAST_S, self._braking_s)
        kept = 1 - step / self._braking_s if self._braking_s else 0.0
        targets = [at + speed * step * (1 + kept) / 2 for at, speed in zip(self.targets, self._speeds, strict=True)]
        self._move(targets, [speed * kept for speed in self._speeds])
        self._braking_s -= step

    def _move(self, targets: list[float], speeds: list[float]) -> None:
        ranges = zip(targets, self._limits.low, self._limits.high, strict=True)
        self.targets = [low if target < low else min(target, high) for target, low, high in ranges]
        self._speeds = speeds


def _decayed(offsets: list[tuple[float, float]], seconds: float) -> list[tuple[float, float]]:
    """Critically damped: the way back onto the stream has no step in position or speed."""
    if all(abs(offset) + abs(speed) < _REJOINED for offset, speed in offsets):
        return []
    fade, decayed = exp(-REJOIN_PER_S * seconds), []
    for offset, speed in offsets:
        drift = (speed + REJOIN_PER_S * offset) * seconds
        decayed.append(((offset + drift) * fade, (speed - REJOIN_PER_S * drift) * fade))
    return decayed
