"""One UR arm on ur_rtde.

After a dropped connection the client reconnects, uploads its script afresh (without the watchdog) and resends the last
command. It is therefore made without its upload flag, and the script is uploaded once, by hand: nothing that the
client does by itself can start a program. This process also ends at the first sign of a lost connection.
"""

from __future__ import annotations

import contextlib
import importlib
import math
import os
import stat
import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bimanual_deployment.drivers.workers.serving import State, UnusableError, is_drift, serve
else:
    from serving import State, UnusableError, is_drift, serve

WATCHDOG_HZ = 10.0
BRAKING_M_S2 = 10.0
_VARIABLES = [
    "timestamp",
    "actual_q",
    "actual_TCP_force",
    "speed_scaling",
    "target_speed_fraction",
    "robot_mode",
    "runtime_state",
    "safety_status_bits",
]
_DESCRIPTORS = 64
_BRAKES_RELEASED, _STOPPED, _PLAYING = 7, 1, 2
_SAFETY_STOPS = [
    (1 << 5 | 1 << 6 | 1 << 7, "emergency stop", "Release the button, then start the arm on the pendant"),
    (1 << 2, "protective stop", "Remove its cause, then enable the robot on the pendant"),
    (1 << 4, "safeguard stop", "Close the safeguard and reset it"),
    (1 << 3 | 1 << 8 | 1 << 9 | 1 << 10, "safety violation or fault", "Follow the pendant's message"),
]


class Arm:
    def __init__(
        self,
        address: str,
        period_s: float,
        lookahead_s: float,
        gain: float,
        payload_kg: float,
        payload_center: list[float],
        max_force_n: float | None,
    ) -> None:
        self._servo = (0.0, 0.0, period_s, lookahead_s, gain)
        self._dashboard = _dashboard(address)
        self._state = importlib.import_module("rtde_receive").RTDEReceiveInterface(address, 1 / period_s, _VARIABLES)
        hindrance = self._hindrance()
        if hindrance:
            raise UnusableError(f"it is not ready: {hindrance[0]}", hindrance[1])
        if not _soon(lambda: self._state.getRuntimeState() == _STOPPED, 0.5):
            raise UnusableError("another program is running on it", "Stop that program")
        others = _sockets(range(_DESCRIPTORS))
        self._control = control = _control(address, period_s)
        self._sockets = _sockets(set(range(_DESCRIPTORS)) - set(others))
        if not (control.reuploadScript() and _soon(lambda: self._playing() and control.isProgramRunning(), 5.0)):
            raise UnusableError("it did not start the control script", "Follow the pendant's message")
        accepted = control.setPayload(payload_kg, payload_center)
        if is_drift(self._force_n(), max_force_n):
            accepted = accepted and control.zeroFtSensor()
        if not (accepted and control.setWatchdog(WATCHDOG_HZ)):
            raise UnusableError("it refused the payload or the watchdog", "Follow the pendant's message")
        self._timestamp = -1.0
        self._streaming = self._ended = False
        self._braking = threading.Thread()

    def idle_s(self) -> float:
        return 0.001

    def poll(self) -> State | None:
        self._check_connections()
        state = self._state
        timestamp = state.getTimestamp()
        if timestamp == self._timestamp:
            return None
        self._timestamp = timestamp
        playing, hindrance = self._playing(), self._hindrance()
        fault = hindrance[0] if hindrance else None if playing else "program stopped, on the pendant or by the watchdog"
        # In a stream only targets feed the watchdog.
        if not (fault or self._streaming or self._ended or self._braking.is_alive()):
            self._control.kickWatchdog()
        scale = state.getTargetSpeedFraction() * (state.getSpeedScaling() if playing else 1.0)
        return State(state.getActualQ(), self._force_n(), scale, fault)

    def send(self, target: list[float]) -> None:
        self._check_connections()
        if not self._braking.is_alive():
            self._streaming = True
            # False means that the program has stopped, which the next state shows.
            self._control.servoJ(target, *self._servo)

    def stop(self, for_good: bool) -> None:
        if self._streaming or (for_good and not self._ended):
            # On a thread, so that states keep coming while the arm brakes.
            self._braking = threading.Thread(target=self._brake, args=(self._braking, self._streaming, for_good))
            self._braking.start()
        self._streaming, self._ended = False, self._ended or for_good

    def close(self) -> None:
        self.stop(for_good=True)
        self._braking.join()

    def _brake(self, earlier: threading.Thread, moving: bool, for_good: bool) -> None:
        if earlier.is_alive():
            earlier.join()
        # Where either call fails, the watchdog is no longer fed and does the same.
        with contextlib.suppress(RuntimeError):
            if moving and self._playing():
                self._control.servoStop(BRAKING_M_S2)
            # A program that is only paused would go on to its last target once the safeguard is closed.
            if for_good and self._state.getRuntimeState() != _STOPPED:
                self._dashboard.stop()

    def _check_connections(self) -> None:
        # The client can reconnect within one call, and then says that all is well. Its new sockets give it away.
        if not (self._state.isConnected() and self._control.isConnected() and _sockets(self._sockets) == self._sockets):
            raise UnusableError("the controller's connection has dropped")

    def _playing(self) -> bool:
        return bool(self._state.getRuntimeState() == _PLAYING)

    def _force_n(self) -> float:
        return math.hypot(*self._state.getActualTCPForce()[:3])

    def _hindrance(self) -> tuple[str, str] | None:
        bits = self._state.getSafetyStatusBits()
        for mask, name, remedy in _SAFETY_STOPS:
            if bits & mask:
                return name, remedy
        if self._state.getRobotMode() != _BRAKES_RELEASED:
            return "power off or brakes on", "On the pendant, power the arm on and release its brakes"
        return None


def _dashboard(address: str) -> Any:
    """The first contact, as this is the one connection with a timeout."""
    dashboard = importlib.import_module("dashboard_client").DashboardClient(address)
    try:
        dashboard.connect()
    except RuntimeError as error:
        remedy = "Check the address, and enable the dashboard, RTDE and real-time services in PolyScope 5"
        raise UnusableError("no UR controller answers there", remedy) from error
    return dashboard


def _control(address: str, period_s: float) -> Any:
    interface = importlib.import_module("rtde_control").RTDEControlInterface
    try:
        return interface(address, 1 / period_s, interface.FLAG_NO_WAIT)
    except RuntimeError as error:
        if "remote control" in str(error):
            raise UnusableError("it is in local control", "Switch the pendant to Remote Control") from error
        if "already in use" in str(error):
            remedy = "Close other RTDE clients, and disable EtherNet/IP, PROFINET and MODBUS in the installation"
            raise UnusableError("its RTDE registers are in use", remedy) from error
        raise


def _sockets(descriptors: Iterable[int]) -> dict[int, int]:
    """The inodes of those that are open sockets."""
    inodes = {}
    for descriptor in descriptors:
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor)
            if stat.S_ISSOCK(status.st_mode):
                inodes[descriptor] = status.st_ino
    return inodes


def _soon(condition: Callable[[], bool], within_s: float) -> bool:
    deadline = time.monotonic() + within_s
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.002)
    return condition()


if __name__ == "__main__":
    serve(Arm)
