"""One XHand on RobotEra's xhand_controller. No command ever leaves position mode: a passive hand drops its load."""

from __future__ import annotations

import importlib
import math
import sys
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bimanual_deployment.drivers.workers.serving import HUNG_S, State, UnusableError, serve
else:
    from serving import HUNG_S, State, UnusableError, serve

_JOINTS = 12
_POSITION_MODE = 3
_BAUD = 3_000_000
# The codes of the SDK's error_manager.hpp.
_TACTILE_ERRORS = {1501018, 1501019, 1501020, 1501022, 1501023, 1501024}
_GARBLED_FRAME = {1501006, 1501070}
_JOINT_ERRORS = {*range(1501026, 1501036), 1501080}


class Hand:
    def __init__(
        self, address: str, side: str, period_s: float, lag_s: float, kp: int, ki: int, kd: int, torque_limit: int
    ) -> None:
        try:
            sdk = importlib.import_module("xhand_controller.xhand_control")
        except ImportError as error:
            remedy = "Install RobotEra's xhand_controller wheel, and name its interpreter as the hand's python"
            raise UnusableError(f"{sys.executable} cannot load its SDK ({error})", remedy) from error
        self._device = sdk.XHandControl()
        self._open(address)
        self._id = self._find(side)
        self._command = sdk.HandCommand_t()
        for index in range(_JOINTS):
            joint = self._command.finger_command[index]
            joint.id, joint.mode = index, _POSITION_MODE
            joint.kp, joint.ki, joint.kd, joint.tor_max = kp, ki, kd, torque_limit
        self._period_s, self._lag_s = period_s, lag_s
        self._target: list[float] | None = None
        self._filtered: list[float] = []
        self._last_step = time.monotonic()
        state = next(filter(None, (self._exchange() for _ in range(10))), None)
        if state is None:
            raise UnusableError("its answers are garbled")
        if state.fault:
            raise UnusableError(f"it is not ready: {state.fault}", "Let it cool, then switch it off and on")

    def idle_s(self) -> float:
        return max(0.0, self._last_step + self._period_s - time.monotonic())

    def poll(self) -> State | None:
        if self.idle_s():
            return None
        now = time.monotonic()
        # By the clock, since the bus may be slower than the period.
        share = -math.expm1((self._last_step - now) / self._lag_s) if self._lag_s else 1.0
        self._last_step = now
        if self._target:
            self._filtered = [angle + share * (self._target[i] - angle) for i, angle in enumerate(self._filtered)]
        return self._exchange()

    def send(self, target: list[float]) -> None:
        self._target = target

    def stop(self, for_good: bool) -> None:
        """The last target goes on being sent."""

    def close(self) -> None:
        settled = time.monotonic() + min(5 * self._lag_s, HUNG_S / 2) + self._period_s
        while self._target and self._last_step < settled:
            time.sleep(self.idle_s())
            self.poll()
        self._device.close_device()

    def _exchange(self) -> State | None:
        errors = []
        if self._target:
            for index, angle in enumerate(self._filtered):
                self._command.finger_command[index].position = angle
            errors.append(self._device.send_command(self._id, self._command))
        # The answer to a command carries the state, so asking for one would halve the rate.
        error, state = self._device.read_state(self._id, not self._target)
        errors = [each for each in (*errors, error) if each.error_code and each.error_code not in _TACTILE_ERRORS]
        if any(each.error_code in _GARBLED_FRAME for each in errors):
            return None
        for each in errors:
            if each.error_code not in _JOINT_ERRORS:
                raise UnusableError(_describe(each))
        joints = [state.finger_state[index] for index in range(_JOINTS)]
        position = [joint.position for joint in joints]
        if not self._target:
            self._filtered = position
        faults = [_describe(each) for each in errors] + [
            f"joint {index} reports error {joint.jonitboard_err or joint.commboard_err}"
            for index, joint in enumerate(joints)
            if joint.jonitboard_err or joint.commboard_err
        ]
        return State(position, fault=faults[0] if faults else None)

    def _open(self, address: str) -> None:
        if address.startswith("/"):
            error = self._device.open_serial(address, _BAUD)
            remedy = "Check the port's path, and that the worker's user may write to it"
        else:
            error = self._device.open_ethercat(address)
            remedy = "Check the EtherCAT interface's name, and let the hand's python open raw sockets"
        if error.error_code:
            raise UnusableError(f"it cannot be opened: {_describe(error)}", remedy)

    def _find(self, side: str) -> int:
        kinds = {hand: self._device.get_hand_type(hand)[1].upper() for hand in self._device.list_hands_id()}
        matching = [int(hand) for hand, kind in kinds.items() if kind.startswith(side[0].upper())]
        if len(matching) != 1:
            cause = f"one {side} hand should answer there, but the answers are: {', '.join(kinds.values()) or 'none'}"
            raise UnusableError(cause, "Check its power, and that the two hands' addresses are not swapped")
        return matching[0]


def _describe(error: Any) -> str:
    return f"{error.error_message} ({error.error_code})"


if __name__ == "__main__":
    serve(Hand)
