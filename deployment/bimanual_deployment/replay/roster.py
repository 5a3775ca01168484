"""What the replay knows of the other nodes."""

from math import inf

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell
from bimanual_deployment.guard.limits import limits_of
from bimanual_deployment.messages import NO_STREAM, GuardStatus, Hardware, RecorderStatus, Status, addressee

PRESENT_S = 1.0
"""A node counts as running if it has been heard this recently. Guards are far stricter during a motion."""
RECORDER_TIMEOUT_S = 5.0


class Roster:
    def __init__(self, cell: Cell, hardware: Hardware, timeout_s: float) -> None:
        self._cell, self.addressee, self._timeout_s = cell, addressee(cell, hardware), timeout_s
        self._limits = {device.name: limits_of(cell, device) for device in cell.devices}
        self._tolerance = np.empty(len(cell.joint_names))
        for limits in self._limits.values():
            self._tolerance[limits.columns] = limits.start_rad
        self.guards: dict[str, GuardStatus] = {}
        self.speed_scale = 1.0
        self._logging, self._recorder_heard = NO_STREAM, -inf

    def hear(self, status: Status, now: float) -> None:
        if isinstance(status, RecorderStatus):
            self._logging, self._recorder_heard = status.stream, now
        elif isinstance(status, GuardStatus) and status.name in self._limits:
            self.guards[status.name] = status
            if status.speed_scale < 1 or self.speed_scale < 1:
                self.speed_scale = max(0.0, min(1.0, *[guard.speed_scale for guard in self.guards.values()]))

    @property
    def clock(self) -> float | None:
        """The latest time that every guard has reached."""
        return min(guard.stamp for guard in self.guards.values()) if len(self.guards) == len(self._limits) else None

    @property
    def idle(self) -> bool:
        return all(guard.state == "idle" for guard in self.guards.values())

    def unready(self, now: float) -> str | None:
        recent = now - PRESENT_S - self._timeout_s
        for name in self._limits:
            guard = self.guards.get(name)
            if guard is None or guard.stamp < recent:
                return f"the driver of {name} is not running"
            if guard.addressee != self.addressee:
                return f"the driver of {name} runs another cell or another kind of hardware"
            if guard.fault:
                return f"a fault is latched ({guard.fault})"
            if guard.state != "idle" or not guard.measured:
                return f"{name} is not at rest"
            if guard.heartbeat is None or guard.heartbeat < recent:
                return f"no command reaches {name}, so the controller is not active"
        for name, guard in self.guards.items():
            if guard.unheard:
                return f"the driver of {name} does not hear that of {guard.unheard}"
        return "the recorder is not running" if self._recorder_heard < recent else None

    def following(self, stream: float) -> bool:
        return self._logging == stream and all(guard.stream == stream for guard in self.guards.values())

    def dropout(self, now: float, stream: float) -> str | None:
        """The guards notice each other's silence sooner. This is for all of them falling silent together."""
        for name, guard in self.guards.items():
            if now - guard.stamp > 3 * self._timeout_s:
                return f"the driver of {name} has gone silent"
            if guard.stream != stream:
                return f"{name} has stopped following, as if another node were sending commands"
        return "the recorder has gone silent" if now - self._recorder_heard > RECORDER_TIMEOUT_S else None

    def standing(self) -> tuple[Floats, Floats]:
        """The targets that would move nothing, and the measured angles. A gripping hand's targets lead its fingers."""
        held, measured = np.empty((2, len(self._tolerance)))
        for name, limits in self._limits.items():
            guard = self.guards[name]
            measured[limits.columns] = guard.measured
            held[limits.columns] = guard.measured if limits.is_arm or not guard.sent else guard.sent
        return np.clip(held, *self._cell.of_joints("joint_range").T), measured

    def away(self, here: Floats, there: Floats) -> str | None:
        gaps = np.abs(here - there)
        j = int((gaps - self._tolerance).argmax())
        return None if gaps[j] <= self._tolerance[j] else f"{self._cell.joint_names[j]} is {gaps[j]:.3f} rad away"
