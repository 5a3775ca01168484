"""Stands in for rby1_sdk, inside the worker. The robot follows each command at once."""

import enum
import math
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from bench_files import knobs, record

JOINTS = [
    *("right_wheel", "left_wheel"),
    *(f"{part}_{index}" for part, count in (("torso", 6), ("right_arm", 7), ("left_arm", 7)) for index in range(count)),
    *("head_0", "head_1"),
]
_body = []


@dataclass
class ControlManagerState:
    State = enum.Enum("State", "Idle Enabled MinorFault MajorFault")
    ControlState = enum.Enum("ControlState", "Idle Executing")
    _internal = True
    state: object
    control_state: object
    time_scale: float
    unlimited_mode_enabled: bool


@dataclass
class EMOState:
    State = enum.Enum("State", "Released Pressed")
    _internal = True
    state: object


@dataclass
class FTSensorData:
    _internal = True
    force: object
    time_since_last_update: timedelta


@dataclass
class RobotState_A:  # noqa: N801
    _internal = True
    timestamp: datetime
    position: object
    is_ready: object
    emo_states: list
    ft_sensor_left: FTSensorData
    ft_sensor_right: FTSensorData


@dataclass
class RobotInfo:
    _internal = True
    degree_of_freedom: int


@dataclass
class RobotCommandFeedback:
    Status = enum.Enum("Status", "Running Finished")
    FinishCode = enum.Enum("FinishCode", "Unknown Preempted")
    _internal = True
    status: object
    finish_code: object


class Model_A:  # noqa: N801
    robot_dof, robot_joint_names, mobility_idx = 24, JOINTS, range(2)
    torso_idx, right_arm_idx, left_arm_idx, head_idx = range(2, 8), range(8, 15), range(15, 22), range(22, 24)


class _Builder:
    def _with(self, other=None, **fields):
        vars(self).update(vars(other) if other else {}, **fields)
        return self


class CommandHeaderBuilder(_Builder):
    def set_control_hold_time(self, control_hold_time):
        return self._with(hold_s=control_hold_time)


class JointPositionCommandBuilder(_Builder):
    def set_command_header(self, command_header_builder):
        return self._with(command_header_builder)

    def set_minimum_time(self, minimum_time):
        return self._with(minimum_s=minimum_time)

    def set_position(self, position):
        return self._with(position=position)


class ComponentBasedCommandBuilder(_Builder):
    def set_body_command(self, body_command_builder):
        return self._with(body_command_builder)


class RobotCommandBuilder(_Builder):
    def set_command(self, component_based_command_builder):
        return self._with(component_based_command_builder)


class Robot_A_CommandStreamHandler:  # noqa: N801
    _cancelled, _expires = False, math.inf

    def is_done(self):
        return self._cancelled or time.monotonic() > self._expires

    def send_command(self, builder, timeout_ms=1000):
        if self.is_done():
            raise RuntimeError("This command stream is expired")
        if not knobs().reachable:
            threading.Event().wait()  # The real one deadlocks at its timeout.
        feedback = RobotCommandFeedback
        if knobs().control == "Executing":
            return feedback(feedback.Status.Finished, feedback.FinishCode.Preempted)
        record("send_command", **vars(builder))
        _body[:], self._expires = builder.position, time.monotonic() + builder.hold_s + knobs().grace_s
        return feedback(feedback.Status.Running, feedback.FinishCode.Unknown)

    def cancel(self):
        record("cancel")
        self._cancelled = True

    def wait_for(self, timeout_ms):
        return self.is_done()


class Robot_A:  # noqa: N801
    _enabled = False

    @staticmethod
    def model():
        return Model_A()

    def connect(self, max_retries=5, timeout_ms=1000):
        return knobs().reachable

    def get_robot_info(self):
        return RobotInfo(knobs().joint_count)

    def get_state(self):
        now = knobs()
        wrists = [FTSensorData(force, timedelta(seconds=now.sensor_age_s)) for force in now.forces]
        clock = datetime.fromtimestamp(0 if now.frozen else time.time(), UTC)
        position = [*now.wheels, *(_body or now.body), *now.head]
        return RobotState_A(clock, position, [now.servos_on] * 24, [EMOState(EMOState.State[now.button])], *wrists)

    def get_control_manager_state(self):
        now, kinds = knobs(), ControlManagerState
        state = kinds.State[now.manager or ("Enabled" if self._enabled else "Idle")]
        return ControlManagerState(state, kinds.ControlState[now.control], now.time_scale, now.unlimited)

    def enable_control_manager(self, unlimited_mode_enabled=False):
        record("enable_control_manager", unlimited=unlimited_mode_enabled)
        self._enabled = True
        return True

    def get_parameter(self, name):
        return "15"

    def set_parameter(self, name, value, write_db=True):
        record("set_parameter", name=name, value=value, stored=write_db)
        return True

    def create_command_stream(self, priority=1):
        record("create_command_stream")
        return Robot_A_CommandStreamHandler()

    def start_state_update(self, cb, rate):
        def update():
            while knobs().reachable:
                cb(self.get_state(), self.get_control_manager_state())
                time.sleep(1 / rate)

        threading.Thread(target=update, daemon=True).start()


def create_robot_a(address):
    record("create_robot_a", address=address)
    return Robot_A()
