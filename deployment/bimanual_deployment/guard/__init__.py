"""The guard that owns a device's link, so that no command can reach the device around it (docs/safety.md)."""

from collections.abc import Callable, Sequence
from math import inf, isfinite
from typing import Literal

import numpy as np

from bimanual_core.cell import Cell, Device
from bimanual_core.errors import InputError
from bimanual_deployment.drivers.contract import DeviceError, Link, Reading
from bimanual_deployment.guard.commands import Stream, check_complete
from bimanual_deployment.guard.limits import ROW_S, TIMEOUT_S, Violation, limits_of
from bimanual_deployment.guard.motion import COAST_S, ArmMotion, HandMotion
from bimanual_deployment.guard.servos import ServoWatch
from bimanual_deployment.messages import (
    NO_STREAM,
    Command,
    Fault,
    GuardStatus,
    Hardware,
    RecorderStatus,
    ReplayStatus,
    Status,
    addressee,
)

TRANSIT_S = 0.003
"""An arm runs this far behind the replay's clock: about the time that a command takes to arrive."""
_CONTACTS = ("excess force", "tracking error", "stuck joint")
"""After these an arm is not left to catch up with its target, which may lie inside what it has hit."""


def check_timeout(hardware: Hardware, timeout_s: float) -> None:
    if not 0 < timeout_s <= (TIMEOUT_S if hardware == "real" else 60):
        remedy = f"Leave it out. Only mock hardware may wait longer than {TIMEOUT_S} s"
        raise InputError("timeout", f"{timeout_s} s cannot be used with {hardware} hardware", remedy)


class Guard:
    """Call `hear` with the other nodes' statuses, and `tick` once a period. It reads no clock of its own."""

    def __init__(
        self,
        cell: Cell,
        device: Device,
        connect: Callable[[], Link],
        hardware: Hardware,
        now: float,
        timeout_s: float = TIMEOUT_S,
    ) -> None:
        check_timeout(hardware, timeout_s)
        self.name, self._limits, self._connect = device.name, limits_of(cell, device), connect
        self._addressee, self._timeout_s = addressee(cell, hardware), timeout_s
        self._transit_s = ROW_S if hardware == "sim" else TRANSIT_S  # A simulation hears of each step in the next.
        self._peers = {other.name: (-inf, -inf) for other in cell.devices if other is not device}
        """Each other guard's newest tick, and when this one heard of it."""
        self.fault: Fault | None = None
        self.state: Literal["idle", "following", "braking"] = "idle"
        self._stopped_at: float | None = None
        self._heartbeat: float | None = None
        self._now = self._reset_at = self._arrived = self._newest_stream = now
        self._reading, self._measured = Reading(np.empty(0), -inf), list[float]()
        self._sent: Sequence[float] = ()
        self._broken = False
        self._link = connect()
        self.period_s = self._link.period_s

    def hear(self, status: Status, now: float) -> None:
        if isinstance(status, RecorderStatus) or status.name == self.name:
            return
        # A mock driver of the same name must not cover up a real one's silence.
        peer = isinstance(status, GuardStatus) and status.addressee == self._addressee and status.name in self._peers
        if peer and status.stamp > self._peers[status.name][0]:
            self._peers[status.name] = status.stamp, now
        if isinstance(status, ReplayStatus) and self._reset_at < status.reset_at <= now and self.state == "idle":
            self._reset(status.reset_at)
        if status.fault and status.fault.at > self._reset_at:
            self._latch(status.fault, now)

    def tick(self, now: float, command: Command | None) -> None:
        """`command` is the newest that has arrived since the last tick."""
        seconds, self._now = now - self._now, now
        try:
            if self.state != "idle" and seconds > self._timeout_s + self.period_s:
                self._halt()  # The device has long stood still, and a ramp from its old speed would jerk it.
                raise Violation("dead node", f"this driver did not run for {1000 * seconds:.0f} ms")
            self._sense(now, seconds)
            if command:
                self._take(now, command)
            if self.state == "following":
                self._check_silence(now)
        except Violation as violation:
            self.trip(now, violation.kind, violation.detail)
        if self.state != "idle" and seconds > 0:
            self._drive(now, seconds)

    def trip(self, now: float, kind: str, detail: str) -> None:
        self._latch(Fault(now, self.name, kind, detail), now)

    def close(self) -> None:
        self._link.close()

    def status(self) -> GuardStatus:
        stream = self._stream.command.stream if self.state == "following" else NO_STREAM
        return GuardStatus(
            name=self.name,
            stamp=self._now,
            state=self.state,
            fault=self.fault,
            stopped_at=self._stopped_at,
            addressee=self._addressee,
            heartbeat=self._heartbeat,
            unheard=self._unheard(self._now),
            stream=stream,
            measured=self._measured,
            sent=self._sent,
            force_n=self._reading.force_n,
            speed_scale=self._reading.speed_scale,
        )

    def _latch(self, fault: Fault, now: float) -> None:
        if not self.fault:
            self.fault, self._stopped_at = fault, now
        if self.state == "following":
            self.state = "braking"

    def _reset(self, at: float) -> None:
        if self.fault and self.fault.at > at:
            return
        self.fault, self._stopped_at, self._reset_at = None, None, at
        if self._broken:
            try:
                self._link.close()
                # A hand may let go on connecting, and must not snap back to the grip that it was last sent.
                self._link, self._broken, self._sent = self._connect(), False, ()
            except Exception as error:
                self.trip(at + 1e-6, "lost link", f"it could not be opened again: {error}".rstrip("."))

    def _sense(self, now: float, seconds: float) -> None:
        if self._broken:
            return
        try:
            reading = self._link.read()
        except Exception as error:  # An SDK's own exceptions too: the other devices must be told.
            raise self._break("lost link", _described(error)) from error
        if reading.fault:
            raise self._break("device fault", reading.fault)
        measured, device = reading.position.tolist(), self._limits.device
        if len(measured) != len(device.joint_names):
            raise Violation("missing joint", f"the device reports {len(measured)} of {len(device.joint_names)} joints")
        if not isfinite(sum(measured) + reading.force_n + reading.speed_scale):
            raise Violation("not a number", "the device's state is not finite")
        self._reading, self._measured = reading, measured
        if self.state != "following":
            return
        if not (age := now - reading.stamp) <= self._timeout_s:
            raise Violation("stale state", f"the device's state is {1000 * age:.0f} ms old")
        if device.max_force_n is not None and reading.force_n > device.max_force_n:
            raise Violation("excess force", f"{reading.force_n:.0f} N at the wrist, over {device.max_force_n:.0f} N")
        self._servos.expect(self._sent, seconds)
        self._servos.check(now, self._sent, measured, max(age, 0) + self.period_s, int(self._stream.command.blocked))

    def _take(self, now: float, command: Command) -> None:
        if isfinite(command.heartbeat):
            self._heartbeat = command.heartbeat
        if self.state == "following":
            check_complete(self._limits, command)
            if command.heartbeat > now + self._timeout_s:
                raise Violation("dead node", "the heartbeat is on another clock than this driver's")
            if command.stream != self._stream.command.stream or command.addressee != self._addressee:
                self.state = "braking"
            elif command.heartbeat > self._stream.command.heartbeat:
                self._stream.advance(command)
                self._arrived = now
        elif self.state == "idle" and not self.fault and self._opens_a_stream(now, command):
            self._newest_stream = command.stream
            check_complete(self._limits, command)
            self._engage(now, command)

    def _opens_a_stream(self, now: float, command: Command) -> bool:
        """Only a live one for this robot, set going after the last reset. No comparison with NaN holds."""
        new = max(self._newest_stream, self._reset_at) < command.stream <= command.heartbeat
        return new and command.addressee == self._addressee and abs(now - command.heartbeat) <= self._timeout_s

    def _engage(self, now: float, command: Command) -> None:
        limits = self._limits
        if not now - self._reading.stamp <= self._timeout_s:
            raise Violation("stale state", "the device gives no state")
        # A gripping finger stands short of its target, and must go on pressing.
        standing = self._measured if limits.is_arm or not self._sent else self._sent
        self._stream, self._servos = Stream(limits, command, standing), ServoWatch(limits, now, self._measured)
        self._motion = ArmMotion(limits, standing) if limits.is_arm else HandMotion(standing)
        self.state, self._arrived, self._sent = "following", now, standing

    def _check_silence(self, now: float) -> None:
        if (age := now - self._stream.command.heartbeat) > self._timeout_s:
            detail = f"no heartbeat for {1000 * age:.0f} ms, from the replay node or through the controller manager"
            raise Violation("dead node", detail)
        if name := self._unheard(now):
            raise Violation("dead node", f"the driver of {name} has gone silent")
        # Gaps that are each under the timeout add up.
        if (off := self._motion.off_path_rad) > max(self._limits.device.max_tracking_error, self._limits.start_rad):
            raise Violation("dead node", f"commands came so unevenly that the arm is {off:.3f} rad off its path")

    def _unheard(self, now: float) -> str | None:
        for name, (_, heard) in self._peers.items():
            if now - heard > self._timeout_s:
                return name
        return None

    def _drive(self, now: float, seconds: float) -> None:
        motion = self._motion
        if self.state == "following" and now - self._arrived <= COAST_S:
            motion.follow(self._stream, now - self._transit_s, seconds)
        else:
            motion.brake(seconds)
        try:
            self._link.send(np.array(motion.targets))
        except Exception as error:
            self.trip(now, "lost link", self._break("lost link", _described(error)).detail)
            return
        self._sent = motion.targets
        if self.state != "braking" or motion.moving:
            return
        if not motion.settling or (self.fault and self.fault.kind in _CONTACTS):
            self._halt()

    def _halt(self) -> None:
        if self.state != "idle":
            self.state = "idle"
            self._link.stop()

    def _break(self, kind: str, detail: str) -> Violation:
        """Leaves the braking to a device that cannot be steered, and the link alone until a reset."""
        self._halt()
        self._broken = True
        return Violation(kind, detail)


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, DeviceError) else repr(error)
