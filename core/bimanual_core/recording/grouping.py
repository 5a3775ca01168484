"""Groups the frames of several cameras into sets, by timestamp."""

from collections.abc import Sequence
from itertools import compress, pairwise

import numpy as np

from bimanual_core.arrays import Floats, Ints

SAME_RATE = 0.02
STICKY = 0.65
"""A frame goes to the set after its camera's last while it is within this many periods of it.

Otherwise a camera that runs half a period out of phase would put two frames in one set, and none in the next.
"""


def frame_period(stamps: Floats) -> float:
    """The mean interval, leaving out gaps. Containers round their timestamps, so the median alone would be biased."""
    steps = np.diff(stamps)
    usual = np.quantile(steps, 0.5, method="lower")
    return float(steps[np.abs(steps - usual) <= usual / 2].mean())


def common_period(stamps: Sequence[Floats]) -> float:
    """That of the median camera, and of the slower of two."""
    return float(np.quantile([frame_period(each) for each in stamps if len(each) > 1], 0.5, method="higher"))


def group(stamps: Sequence[Floats], period: float) -> tuple[Floats, Ints]:
    """The times of the sets, and for each set and camera the frame that is nearest in time, or -1.

    The sets follow one camera's own stamps, so a clock that drifts from the nominal rate loses nothing.
    """
    in_step = [len(each) < 2 or abs(frame_period(each) / period - 1) <= SAME_RATE for each in stamps]
    ticks = _ticks(max(compress(stamps, in_step), key=len), period, stamps)
    numbers = np.full((len(ticks), len(stamps)), -1)
    for camera, each in enumerate(stamps):
        rows = np.searchsorted((ticks[1:] + ticks[:-1]) / 2, each)
        for number in range(1, len(each) if in_step[camera] else 0):
            following = min(rows[number - 1] + 1, len(ticks) - 1)
            if abs(each[number] - ticks[following]) < STICKY * period:
                rows[number] = following
        by_distance = np.argsort(np.abs(each - ticks[rows]), kind="stable")
        filled, nearest = np.unique(rows[by_distance], return_index=True)
        numbers[filled, camera] = by_distance[nearest]
    used = np.flatnonzero((numbers >= 0).any(1))
    return ticks[used[0] : used[-1] + 1], numbers[used[0] : used[-1] + 1]


def _ticks(leader: Floats, period: float, stamps: Sequence[Floats]) -> Floats:
    """One time a period, through the leader's gaps and on to the first and last frame of any camera."""
    kept = [leader[0]]
    for stamp in leader[1:]:
        if stamp - kept[-1] > 0.6 * period:
            kept.append(stamp)
    inside = [np.linspace(a, b, max(1, round((b - a) / period)), endpoint=False) for a, b in pairwise(kept)]
    every = np.concatenate(stamps)
    before = np.arange(-round((kept[0] - every.min()) / period), 0)
    after = np.arange(round((every.max() - kept[-1]) / period) + 1)
    return np.concatenate([kept[0] + period * before, *inside, kept[-1] + period * after])
