"""An RB-Y1's body on rby1-sdk. Its wheels and head are never commanded, and its faults are never reset."""

from __future__ import annotations

import importlib
import math
import threading
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bimanual_deployment.drivers.workers.serving import State, UnusableError, is_drift, serve
else:
    from serving import State, UnusableError, is_drift, serve

HOLD_MS = 100
"""The robot ends a stream that brings no command for this long."""
HEAD_TOLERANCE = 0.1
"""The cell's collision model has the head at zero."""
WHEEL_TOLERANCE = 0.05
"""Radians, or about 5 mm on the floor. The cell has the base in one place."""
_SILENCE_S = 0.5
_CUTOFF = "joint_position_command.cutoff_frequency"
_SEE_LOG = "Check the robot's log"


class Body:
    def __init__(
        self, address: str, joints: list[str], period_s: float, cutoff_hz: float, max_force_n: float | None
    ) -> None:
        self._sdk = sdk = importlib.import_module("rby1_sdk")
        self._robot = robot = sdk.create_robot_a(address)
        model = robot.model()
        self._joints, self._head = [model.robot_joint_names.index(name) for name in joints], model.head_idx
        self._commanded = [self._joints.index(i) for i in (*model.torso_idx, *model.right_arm_idx, *model.left_arm_idx)]
        self._period_s, self._needs_forces = period_s, max_force_n is not None
        if not robot.connect(max_retries=2, timeout_ms=1000):
            raise UnusableError("no RB-Y1 answers there", "Check the address, which is HOST:PORT")
        if robot.get_robot_info().degree_of_freedom != model.robot_dof:
            raise UnusableError("it is not a model A", "Use the address of a model A")
        state, manager, kinds = robot.get_state(), robot.get_control_manager_state(), sdk.ControlManagerState
        self._parked = {i: float(state.position[i]) for i in model.mobility_idx}
        hindrance = self._hindrance(state, manager)
        if hindrance:
            raise UnusableError(f"it is not ready: {hindrance[0]}", hindrance[1])
        if manager.control_state == kinds.ControlState.Executing:
            raise UnusableError("another program is controlling it", "Stop that program")
        if manager.state != kinds.State.Enabled and not robot.enable_control_manager(unlimited_mode_enabled=False):
            raise UnusableError("its control manager does not start", _SEE_LOG)
        self._earlier_cutoff = robot.get_parameter(_CUTOFF)
        if not robot.set_parameter(_CUTOFF, f"{cutoff_hz:.4f}", write_db=False):
            raise UnusableError(f"it refused a filter of {cutoff_hz:.1f} Hz", "In the cell, change its lag_s")
        forces = [list(wrist.force) for wrist in _wrists(state)]
        self._zeros = [force if is_drift(math.hypot(*force), max_force_n) else [0.0] * 3 for force in forces]
        self._stream: Any = None
        self._fault: str | None = None
        self._timestamp, self._polled, self._heard = None, self._measure(state, manager), threading.Event()
        self._newest = self._polled
        robot.start_state_update(self._on_state, 1 / period_s)
        if not self._heard.wait(4 * _SILENCE_S):
            raise UnusableError("it sends no states", _SEE_LOG)

    def idle_s(self) -> float:
        return self._period_s / 4

    def poll(self) -> State | None:
        newest = self._newest
        if newest is self._polled:
            return None
        self._polled = newest
        return newest._replace(fault=self._trouble())

    def send(self, target: list[float]) -> None:
        sdk = self._sdk
        if self._trouble():
            return
        if self._stream is None:
            self._stream = self._robot.create_command_stream()
        body = (
            sdk.JointPositionCommandBuilder()
            .set_command_header(sdk.CommandHeaderBuilder().set_control_hold_time(HOLD_MS / 1000))
            .set_minimum_time(self._period_s)
            .set_position([target[i] for i in self._commanded])
        )
        command = sdk.RobotCommandBuilder().set_command(sdk.ComponentBasedCommandBuilder().set_body_command(body))
        # At the timeout the SDK cancels the stream, and then deadlocks. The loop's alarm ends this process.
        feedback = self._stream.send_command(command, timeout_ms=HOLD_MS)
        if feedback.status == sdk.RobotCommandFeedback.Status.Finished:
            self._fault = self._fault or f"command stream ended: {feedback.finish_code.name}"

    def stop(self, for_good: bool) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.cancel()
            # Its destructor would wait for the same while holding the GIL, which the state callback needs.
            stream.wait_for(HOLD_MS)

    def close(self) -> None:
        self.stop(for_good=True)
        # This call has no timeout.
        if time.monotonic() - self._heard_at < _SILENCE_S:
            self._robot.set_parameter(_CUTOFF, self._earlier_cutoff, write_db=False)

    def _trouble(self) -> str | None:
        if not self._fault and self._stream is not None and self._stream.is_done():
            self._fault = "command stream ended, by the hold time or by another program"
        return self._fault

    def _on_state(self, state: Any, manager: Any) -> None:
        """On the SDK's thread. A fault is kept here, as it may be over before the next poll."""
        hindrance = self._hindrance(state, manager)
        if hindrance or manager.state != self._sdk.ControlManagerState.State.Enabled:
            self._fault = self._fault or (hindrance[0] if hindrance else "control manager disabled")
        if state.timestamp != self._timestamp:
            self._timestamp, self._heard_at = state.timestamp, time.monotonic()
            self._newest = self._measure(state, manager)
            self._heard.set()

    def _measure(self, state: Any, manager: Any) -> State:
        position = state.position
        force_n = max(math.dist(wrist.force, self._zeros[i]) for i, wrist in enumerate(_wrists(state)))
        return State([float(position[i]) for i in self._joints], force_n, manager.time_scale)

    def _hindrance(self, state: Any, manager: Any) -> tuple[str, str] | None:
        kinds, ready, position = self._sdk.ControlManagerState.State, state.is_ready, state.position
        if any(button.state == self._sdk.EMOState.State.Pressed for button in state.emo_states):
            return "emergency stop", "Release the button"
        if manager.state in (kinds.MinorFault, kinds.MajorFault):
            return f"control manager in {manager.state.name}", "Remove the cause, then reset the fault on the robot"
        if manager.unlimited_mode_enabled:
            return "control manager in unlimited mode", "Disable the control manager"
        if not all(ready[i] for i in self._joints):
            return "servos off", "Power the robot on, and switch the torso's and the arms' servos on"
        if any(abs(position[i]) > HEAD_TOLERANCE for i in self._head):
            return "head turned", f"Bring both head joints within {HEAD_TOLERANCE} rad of zero, as the cell assumes"
        if any(abs(math.remainder(position[i] - at, math.tau)) > WHEEL_TOLERANCE for i, at in self._parked.items()):
            return "base moved", "Park it where the cell has it"
        ages_s = [wrist.time_since_last_update.total_seconds() for wrist in _wrists(state)]
        if self._needs_forces and max(ages_s) > _SILENCE_S:
            return "wrist force sensor silent", "Check the sensors' power"
        return None


def _wrists(state: Any) -> tuple[Any, Any]:
    return state.ft_sensor_left, state.ft_sensor_right


if __name__ == "__main__":
    serve(Body)
