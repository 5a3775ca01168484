"""A device with no physics: each joint follows its target with the servo's lag, and nothing is in its way."""

import time
from collections.abc import Callable

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell, Device
from bimanual_deployment.drivers.contract import Reading
from bimanual_deployment.guard.limits import limits_of

ARM_PERIOD_S, HAND_PERIOD_S = 0.002, 0.01


class MockLink:
    def __init__(self, device: Device, cell: Cell, clock: Callable[[], float] = time.monotonic) -> None:
        limits = limits_of(cell, device)
        self.period_s = ARM_PERIOD_S if limits.is_arm else HAND_PERIOD_S
        self._clock, self._stamp, self._decay = clock, clock(), -1 / np.array(limits.lag_s)
        self.position = self.target = cell.home[limits.columns]

    def read(self) -> Reading:
        now = self._clock()
        self.position = self.target + (self.position - self.target) * np.exp((now - self._stamp) * self._decay)
        self._stamp = now
        return Reading(self.position, now)

    def send(self, target: Floats) -> None:
        self.target = target

    def stop(self) -> None:
        pass

    def close(self) -> None:
        pass
