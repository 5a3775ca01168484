"""Whole-cell targets over time, and the one clock that plays them to every device."""

from collections.abc import Sequence
from math import ceil, exp
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from bimanual_core.arrays import Bools, Floats
from bimanual_core.cell import Cell
from bimanual_deployment.guard.limits import limits_of

APPROACH, TASK, RETREAT = "approach", "task", "retreat"
RAMP_S = 0.25
"""From full speed to a standstill, where the arms' limits allow it."""
PACE_LAG_S = 0.15
CONTACT_MARGIN_S = 0.5
"""A real finger may meet an object this much earlier, or leave it this much later, than the simulated one."""


class Track:
    def __init__(
        self,
        name: str,
        cell: Cell,
        targets: Floats,
        timestep: float,
        blocked: Bools,
        speed: float = 1.0,
        lead: Floats | None = None,
    ) -> None:
        """`blocked` is (S, J) or (J,). `speed` is the share of the rows' own pace at which they are played.

        `lead` (S, J) is how far the targets run ahead of the verified motion, to make up for lag at their own pace.
        """
        self._lead = np.zeros_like(targets) if lead is None else lead
        self._lead_steps = np.diff(self._lead, axis=0, append=self._lead[-1:])
        self.name, self.targets, self.timestep, self.speed = name, targets, timestep, speed
        self.seconds = (len(targets) - 1) * timestep
        self._steps = np.diff(targets, axis=0, append=targets[-1:])
        self._limit = cell.arms.max_acceleration
        speeds = self._steps[:, : len(self._limit)] / timestep
        self._braking_s = (np.abs(speeds) / self._limit).max(1).tolist()
        # A change of rate lasts across rows, so each row must allow for its neighbours.
        growth = np.diff(speeds, axis=0, prepend=0) / timestep
        gaining = growth * np.sign(speeds + np.roll(speeds, 1, axis=0))
        self._speeds, self._gaining, self._losing = (
            maximum_filter1d(values, 5, axis=0) for values in (np.abs(speeds) + 1e-9, gaining, -gaining)
        )
        blocked = np.broadcast_to(blocked, targets.shape)
        columns = [limits_of(cell, device).columns for device in cell.devices]
        self._blocked = np.stack([blocked[:, own] @ 2.0 ** np.arange(len(own)) for own in columns], axis=1)

    def write(self, time: float, rate: float, targets: Floats, blocked: Floats, pace: float = 1.0) -> float:
        """Fills in the targets and each device's blocked joints. Returns the time that the arms need to stop.

        A slower servo lags less, so only the share `pace` of the lead is kept. The whole would take it off the path.
        """
        place = time / self.timestep
        row = int(place)
        np.add(self.targets[row], self._steps[row] * (place - row), out=targets)
        if pace < 1:
            targets -= (1 - pace) * (self._lead[row] + self._lead_steps[row] * (place - row))
        blocked[:] = self._blocked[row]
        return float(self._braking_s[row] * rate)

    def rate_change(self, time: float, rate: float, faster: bool) -> float:
        """How quickly the rate may change here, with what the path's own acceleration leaves of the limits."""
        row = int(time / self.timestep)
        spare = self._limit - rate * (self._gaining if faster else self._losing)[row]
        return max(0.0, min(1 / RAMP_S, float((spare / self._speeds[row]).min())))


class Plan(NamedTuple):
    tracks: Sequence[Track]
    """Each starts, at rest, where the one before ends."""
    rehearsal: bool
    """Whether the table is clear of objects."""
    instructions: str
    ending: str


class Playhead:
    """Advances by the clock, never by counting ticks."""

    def __init__(self, track: Track, rate: float) -> None:
        """A track starts at rest, so it can start at any rate."""
        self.track, self.time, self.rate = track, 0.0, rate
        self.pace = rate
        """The rate, smoothed so that what it scales has no step in speed."""

    @property
    def ended(self) -> bool:
        return self.time >= self.track.seconds

    def advance(self, seconds: float, wanted_rate: float) -> None:
        pieces = 1 if self.rate == wanted_rate else max(1, ceil(2 * seconds / self.track.timestep))
        for _ in range(pieces):
            before, step = self.rate, seconds / pieces
            if before != wanted_rate:
                most = step * self.track.rate_change(self.time, before, wanted_rate > before)
                self.rate = min(max(wanted_rate, before - most), before + most)
            self.time = min(self.time + step * (before + self.rate) / 2, self.track.seconds)
        self.pace = self.rate + (self.pace - self.rate) * exp(-seconds / PACE_LAG_S)


def blocked_fingers(cell: Cell, targets: Floats, states: Floats, timestep: float) -> Bools:
    """(S, J) the fingers that, in the verified run, something keeps from where their servos would take them."""
    blocked = np.zeros(targets.shape, bool)
    for limits in (limits_of(cell, device) for device in cell.devices):
        if not limits.is_arm:
            kept = np.array([exp(-timestep / lag) for lag in limits.lag_s])
            sent = targets[:, limits.columns]
            free = sent.copy()
            for row in range(1, len(sent)):
                free[row] = sent[row] + (free[row - 1] - sent[row]) * kept
            blocked[:, limits.columns] = np.abs(states[:, limits.columns] - free) > limits.device.max_tracking_error / 4
    window = 2 * round(CONTACT_MARGIN_S / timestep) + 1
    return np.asarray(maximum_filter1d(whole_fingers(cell, blocked), window, axis=0))


def whole_fingers(cell: Cell, joints: Bools) -> Bools:
    """(..., J) every joint of each finger that has one of these, and none of the arms'."""
    spread, first = np.zeros_like(joints), len(cell.arms.joint_names)
    for hand in cell.hands.values():
        fingers = np.array(hand.link_finger[1:])
        own = slice(first, first + len(fingers))
        spread[..., own] = joints[..., own] @ (fingers[:, None] == fingers)
        first += len(fingers)
    return spread
