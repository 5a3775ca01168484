"""Stands in for rby1_sdk, with one robot to reach: `bench`. It follows each command at once."""

import enum
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

JOINTS = [
    *("right_wheel", "left_wheel"),
    *(f"{part}_{index}" for part, count in (("torso", 6), ("right_arm", 7), ("left_arm", 7)) for index in range(count)),
    *("head_0", "head_1"),
]


class Bench:
    def __init__(self, address):
        self.address, self.reachable, self.joint_count = address, True, 24
        self.position = np.array([3.0, 4.0, *np.linspace(-0.5, 0.5, 20), 0.0, 0.0])
        self.manager, self.control = ControlManagerState.State.Idle, ControlManagerState.ControlState.Idle
        self.button, self.servos_on, self.unlimited, self.time_scale = EMOState.State.Released, True, False, 1.0
        self.forces, self.sensor_age_s = np.array([[0.0, 0.0, -11.0], [0.0, 0.0, -12.0]]), 0.001
        self.parameters, self.stored = {"joint_position_command.cutoff_frequency": "15"}, False
        self.frozen_at, self.connected, self.streams, self.commands = None, False, [], []


bench = None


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
    robot_dof, robot_joint_names = 24, JOINTS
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
    _cancelled, _expires = False, np.inf

    def is_done(self):
        return self._cancelled or time.monotonic() > self._expires

    def send_command(self, builder, timeout_ms=1000):
        if self.is_done() or not bench.reachable:
            raise RuntimeError("expired or timed out")
        feedback = RobotCommandFeedback
        if bench.control == ControlManagerState.ControlState.Executing:
            return feedback(feedback.Status.Finished, feedback.FinishCode.Preempted)
        bench.commands.append(builder)
        if isinstance(builder, _Builder):
            bench.position[2:22], self._expires = builder.position, time.monotonic() + builder.hold_s
        return feedback(feedback.Status.Running, feedback.FinishCode.Unknown)

    def cancel(self):
        self._cancelled = True

    def wait_for(self, timeout_ms):
        return self.is_done()


class Robot_A:  # noqa: N801
    _updates = None

    @staticmethod
    def model():
        return Model_A()

    def connect(self, max_retries=5, timeout_ms=1000):
        bench.connected = bench.reachable and self._address == bench.address
        return bench.connected

    def disconnect(self):
        bench.connected = False

    def get_robot_info(self):
        return RobotInfo(bench.joint_count)

    def get_state(self):
        wrists = [FTSensorData(force.copy(), timedelta(seconds=bench.sensor_age_s)) for force in bench.forces]
        ready, buttons = np.full(24, bench.servos_on), [EMOState(bench.button)]
        return RobotState_A(bench.frozen_at or datetime.now(UTC), bench.position.copy(), ready, buttons, *wrists)

    def get_control_manager_state(self):
        return ControlManagerState(bench.manager, bench.control, bench.time_scale, bench.unlimited)

    def enable_control_manager(self, unlimited_mode_enabled=False):
        bench.manager, bench.unlimited = ControlManagerState.State.Enabled, unlimited_mode_enabled
        return True

    def get_parameter(self, name):
        return bench.parameters[name]

    def set_parameter(self, name, value, write_db=True):
        assert bench.reachable, "this call would never return"
        bench.parameters[name], bench.stored = value, bench.stored or write_db
        return True

    def create_command_stream(self, priority=1):
        bench.streams.append(Robot_A_CommandStreamHandler())
        return bench.streams[-1]

    def start_state_update(self, cb, rate):
        def update():
            while not self._stopping.wait(1 / rate) and bench.reachable:
                cb(self.get_state(), self.get_control_manager_state())

        self._stopping, self._updates = threading.Event(), threading.Thread(target=update, daemon=True)
        self._updates.start()

    def stop_state_update(self):
        if self._updates:
            self._stopping.set()
            self._updates.join()


def create_robot_a(address):
    robot = Robot_A()
    robot._address = address
    return robot
