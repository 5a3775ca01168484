"""The torso and arms of an RB-Y1 model A, on rby1-sdk. Its wheels and head are never commanded."""

import math
import threading
import time
from typing import Any

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell, Device
from bimanual_deployment.drivers.contract import NotReadyError, Reading
from bimanual_deployment.drivers.latching import SILENCE_S, LatchingLink, import_sdk, number

HOLD_S = 0.1
"""The robot ends a stream that brings no command for this long."""
HEAD_TOLERANCE = 0.1
"""The cell's collision model has the head at zero."""
_STATE_HZ = 250.0
_FIRST_STATE_S = 2.0
_CUTOFF = "joint_position_command.cutoff_frequency"


class Rby1Link(LatchingLink):
    period_s = 0.004

    def __init__(self, device: Device, cell: Cell) -> None:
        cutoff_hz = 1 / (2 * math.pi * number(device, "lag_s", 0.001, 1))
        self._sdk = import_sdk(device, "rby1_sdk")
        self._robot = self._sdk.create_robot_a(device.address)
        model = self._robot.model()
        self._body, self._head = [*model.torso_idx, *model.right_arm_idx, *model.left_arm_idx], list(model.head_idx)
        super().__init__(device, [model.robot_joint_names[index] for index in self._body])
        self._source, self._max_force_n = f"{device.name} at {device.address}", device.max_force_n
        self._stream: Any = None
        self._timestamp = self._earlier_cutoff = None
        self._first_state = threading.Event()
        try:
            self._prepare(model.robot_dof, cutoff_hz)
        except RuntimeError as error:
            self.close()
            raise NotReadyError(self._source, f"it cannot be opened ({error})", "Check the robot's log") from error
        except NotReadyError:
            self.close()
            raise

    def _prepare(self, joint_count: int, cutoff_hz: float) -> None:
        robot, kinds = self._robot, self._sdk.ControlManagerState
        if not robot.connect(max_retries=2, timeout_ms=1000):
            raise NotReadyError(self._source, "no RB-Y1 answers there", "Check the address, which is HOST:PORT")
        if robot.get_robot_info().degree_of_freedom != joint_count:
            raise NotReadyError(self._source, "it is not a model A", "Use the address of a model A")
        state, manager = robot.get_state(), robot.get_control_manager_state()
        if hindrance := self._hindrance(state, manager):
            raise NotReadyError(self._source, f"it is not ready: {hindrance[0]}", hindrance[1])
        if manager.control_state == kinds.ControlState.Executing:
            raise NotReadyError(self._source, "another program is controlling it", "Stop that program")
        if manager.state != kinds.State.Enabled and not robot.enable_control_manager(unlimited_mode_enabled=False):
            raise NotReadyError(self._source, "its control manager does not start", "Check the robot's log")
        self._earlier_cutoff = robot.get_parameter(_CUTOFF)
        if not robot.set_parameter(_CUTOFF, f"{cutoff_hz:.4f}", write_db=False):
            raise NotReadyError(self._source, f"it refused a {cutoff_hz:.1f} Hz filter", "In the cell, change lag_s")
        # The sensors also feel the hands' weight. A force beyond the limit is more likely a contact, and stays seen.
        forces = _forces(state)
        self._rest_forces = forces * (np.linalg.norm(forces, axis=1) < (self._max_force_n or math.inf))[:, None]
        robot.start_state_update(self._on_state, _STATE_HZ)
        if not self._first_state.wait(_FIRST_STATE_S):
            raise NotReadyError(self._source, "it sends no states", "Check the robot's log")

    def _hindrance(self, state: Any, manager: Any) -> tuple[str, str] | None:
        kinds = self._sdk.ControlManagerState.State
        if any(button.state == self._sdk.EMOState.State.Pressed for button in state.emo_states):
            return "emergency stop", "Release the button"
        if manager.state in (kinds.MinorFault, kinds.MajorFault):
            return f"control manager in {manager.state.name}", "Remove the cause, then reset the fault on the robot"
        if manager.unlimited_mode_enabled:
            return "control manager in unlimited mode", "Disable the control manager"
        if not state.is_ready[self._body].all():
            return "servos off", "Power the robot on, and switch the torso's and the arms' servos on"
        if np.abs(state.position[self._head]).max() > HEAD_TOLERANCE:
            return "head turned", f"Bring both head joints within {HEAD_TOLERANCE} rad of zero, as the cell assumes"
        ages_s = [wrist.time_since_last_update.total_seconds() for wrist in _wrists(state)]
        if self._max_force_n is not None and max(ages_s) > SILENCE_S:
            return "wrist force sensor silent", "Check the sensors' power"
        return None

    def _on_state(self, state: Any, manager: Any) -> None:
        """On the SDK's thread. A fault is kept here, as it may be over before the next read."""
        earlier = self._reading if self._first_state.is_set() else None
        fault = earlier and earlier.fault
        if not fault and (hindrance := self._hindrance(state, manager)):
            fault = hindrance[0]
        if not fault and earlier and manager.state != self._sdk.ControlManagerState.State.Enabled:
            fault = "control manager disabled"
        stamp = earlier.stamp if earlier and state.timestamp == self._timestamp else time.monotonic()
        force_n = float(np.linalg.norm(_forces(state) - self._rest_forces, axis=1).max())
        self._timestamp = state.timestamp
        self._reading: Reading = Reading(state.position[self._body], stamp, force_n, manager.time_scale, fault)
        self._first_state.set()

    def _read(self) -> Reading:
        reading = self._reading
        if not reading.fault and self._stream is not None and self._stream.is_done():
            return reading._replace(fault="command stream ended, by the hold time or by another program")
        return reading

    def _send(self, target: Floats) -> None:
        sdk = self._sdk
        # A new stream must never start on trouble that has not been read yet.
        if self.read().fault:
            return
        if self._stream is None:
            self._stream = self._robot.create_command_stream()
        body = (
            sdk.JointPositionCommandBuilder()
            .set_command_header(sdk.CommandHeaderBuilder().set_control_hold_time(HOLD_S))
            .set_minimum_time(self.period_s)
            .set_position(target)
        )
        command = sdk.RobotCommandBuilder().set_command(sdk.ComponentBasedCommandBuilder().set_body_command(body))
        feedback = self._stream.send_command(command, timeout_ms=round(1000 * HOLD_S))
        if feedback.status == sdk.RobotCommandFeedback.Status.Finished:
            self._fault = f"command stream ended: {feedback.finish_code.name}"
            self.stop()

    def _stop(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.cancel()
            # Its destructor would wait for the same while holding the GIL, which the state callback needs.
            stream.wait_for(round(1000 * HOLD_S))

    def _close(self) -> None:
        self._robot.stop_state_update()
        try:
            # This call has no timeout.
            if self._earlier_cutoff and not self._lost:
                self._robot.set_parameter(_CUTOFF, self._earlier_cutoff, write_db=False)
        finally:
            self._robot.disconnect()


def _wrists(state: Any) -> tuple[Any, Any]:
    return state.ft_sensor_left, state.ft_sensor_right


def _forces(state: Any) -> Floats:
    return np.array([wrist.force for wrist in _wrists(state)])
