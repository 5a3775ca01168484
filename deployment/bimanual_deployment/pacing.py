"""A loop at a fixed rate that counts what it misses."""

import time
from collections.abc import Callable

from bimanual_deployment.messages import Load


class Pacer:
    """Ticks lie on a grid of the monotonic clock, so that loops in different processes keep their order."""

    def __init__(
        self,
        period_s: float,
        phase_s: float = 0.0,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        self._period_s, self._phase_s, self._clock, self._sleep = period_s, phase_s, clock, sleep
        self._slot, self._slot_before, self._woke = 0, 0, 0.0
        self._ticks, self._missed, self._longest_gap_s = 0, 0, 0.0

    @property
    def load(self) -> Load:
        return Load(self._ticks, self._missed, self._longest_gap_s)

    def wait(self) -> None:
        """Sleeps until the next tick. A late tick is never made up for."""
        now = self._clock()
        due = max(self._slot_at(now), self._slot) + 1
        self._sleep(due * self._period_s + self._phase_s - now)
        now = self._clock()
        slot = max(due, self._slot_at(now))
        if self._ticks:
            self._missed += slot - self._slot - 1
            self._longest_gap_s = max(self._longest_gap_s, now - self._woke)
        self._slot_before, self._slot, self._woke, self._ticks = self._slot, slot, now, self._ticks + 1

    def passed(self, period_s: float) -> bool:
        """Whether a slower job is due in this tick."""
        every = round(period_s / self._period_s)
        return self._slot // every != self._slot_before // every

    def _slot_at(self, now: float) -> int:
        return int((now - self._phase_s) / self._period_s)
