"""The checks on commands: a stream of targets is followed only while each could come from a sound replay."""

from collections.abc import Sequence
from math import isfinite

from bimanual_deployment.guard.limits import (
    ACCELERATION_MARGIN,
    RANGE_MARGIN_RAD,
    ROW_S,
    SPEED_MARGIN,
    Limits,
    Violation,
)
from bimanual_deployment.messages import Command

_ROUNDING_RAD = 1e-6


def check_complete(limits: Limits, command: Command) -> None:
    if command.missing:
        raise Violation("missing joint", f"a command leaves out {command.missing}")
    if not isfinite(sum(command.targets) + command.heartbeat + command.stream + command.braking_s + command.blocked):
        pairs = zip(limits.device.joint_names, command.targets, strict=True)
        name = next((name for name, target in pairs if not isfinite(target)), "a signal")
        raise Violation("not a number", f"the command for {name} is not finite")


class Stream:
    """The newest command that passed, and the speeds that led to it."""

    def __init__(self, limits: Limits, first: Command, standing: Sequence[float]) -> None:
        self._limits, self._step_s = limits, 0.0
        self._names = limits.device.joint_names
        self._check_range(first.targets)
        for name, target, angle in zip(self._names, first.targets, standing, strict=True):
            if abs(target - angle) > limits.start_rad:
                raise Violation("jump", f"the first target of {name} is {abs(target - angle):.3f} rad from the robot")
        self.command, self.speeds = first, [0.0] * len(standing)

    def advance(self, command: Command) -> None:
        """Rates are by the sender's clock, so that no delay on the way can fake or hide a jump."""
        limits, step = self._limits, command.heartbeat - self.command.heartbeat
        self._check_range(command.targets)
        speeds = [(new - old) / step for new, old in zip(command.targets, self.command.targets, strict=True)]
        for name, speed, limit in zip(self._names, speeds, limits.speed, strict=True):
            if (abs(speed) - SPEED_MARGIN * limit) * step > _ROUNDING_RAD:
                detail = f"{name} is sent {abs(speed) * step:.3f} rad in {1000 * step:.0f} ms, over {limit:.2f} rad/s"
                raise Violation("jump", detail)
        window = (step + self._step_s) / 2 + ROW_S
        for name, speed, before, limit in zip(self._names, speeds, self.speeds, limits.acceleration, strict=False):
            if abs(speed - before) > ACCELERATION_MARGIN * limit * window:
                raise Violation("limit", f"{name} is sent {abs(speed - before) / window:.0f} rad/s², over {limit:.0f}")
        self.command, self.speeds, self._step_s = command, speeds, step

    def _check_range(self, targets: Sequence[float]) -> None:
        for name, target, low, high in zip(self._names, targets, self._limits.low, self._limits.high, strict=True):
            if not low - RANGE_MARGIN_RAD <= target <= high + RANGE_MARGIN_RAD:
                raise Violation("limit", f"{name} is sent to {target:.3f} rad, outside {low:.3f} to {high:.3f}")
