"""A device with no physics: each joint follows its target with the servo's lag, and nothing is in its way."""

import time
from collections.abc import Callable

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell, Device
from bimanual_deployment.drivers.contract import Reading
from bimanual_deployment.guard.limits import limits_of
from bimanual_deployment.guard.servos import lagged

ARM_PERIOD_S, HAND_PERIOD_S = 0.002, 0.01


class MockLink:
    def __init__(self, device: Device, cell: Cell, clock: Callable[[], float] = time.monotonic) -> None:
        limits = limits_of(cell, device)
        self.period_s = ARM_PERIOD_S if limits.is_arm else HAND_PERIOD_S
        self._clock, self._stamp, self._lags = clock, clock(), limits.lag_s
        self.position = self._target = cell.home[limits.columns].tolist()

    def read(self) -> Reading:
        before, self._stamp = self._stamp, self._clock()
        self.position = lagged(self.position, self._target, self._lags, self._stamp - before)
        return Reading(np.array(self.position), self._stamp)

    def send(self, target: Floats) -> None:
        self._target = target.tolist()

    def stop(self) -> None:
        pass

    def close(self) -> None:
        pass
