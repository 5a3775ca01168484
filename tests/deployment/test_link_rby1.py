"""The RB-Y1 link against a fake SDK, which is checked against the real one's stubs."""

import inspect
import sys
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from stand_ins import rby1_robot
from stand_ins.driving import (
    assert_dead,
    assert_lost,
    assert_matches_stub,
    cell_named,
    device_of,
    during,
    in_cell_order,
    read_stub,
    until,
)
from stand_ins.rby1_robot import ControlManagerState, EMOState

from bimanual_core.errors import InputError
from bimanual_deployment.drivers import open_link
from bimanual_deployment.drivers.contract import DeviceError

BODY = rby1_robot.JOINTS[2:22]
TROUBLES = [
    ("button", EMOState.State.Pressed, "emergency stop"),
    ("manager", ControlManagerState.State.MinorFault, "MinorFault"),
    ("manager", ControlManagerState.State.MajorFault, "MajorFault"),
    ("unlimited", True, "unlimited mode"),
    ("servos_on", False, "servos off"),
    ("position", np.array([0.0] * 23 + [-0.3]), "head turned"),
    ("sensor_age_s", 5.0, "force sensor silent"),
]


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.setattr(rby1_robot, "bench", rby1_robot.Bench("robot:50051"))
    monkeypatch.setitem(sys.modules, "rby1_sdk", rby1_robot)
    return rby1_robot.bench


@pytest.fixture
def device():
    return replace(device_of(cell_named("rby1-wuji"), "body", "robot:50051", lag_s=0.04), max_force_n=50.0)


def connect(device):
    return closing(open_link(device, cell_named("rby1-wuji")))


@pytest.fixture
def link(bench, device):
    with connect(device) as opened:
        yield opened


@pytest.fixture
def goal(device):
    return in_cell_order(device, BODY, np.linspace(-0.49, 0.52, 20))


def test_the_fake_matches_the_sdks_stubs():
    stub = read_stub("rby1-sdk", "rby1_sdk/_bindings/__init__.pyi")
    own = {name: each for name, each in vars(rby1_robot).items() if inspect.getmodule(each) is rby1_robot}
    assert {"Robot_A", "create_robot_a"} < own.keys()
    for name in own.keys() - {"Bench", "_Builder"}:
        assert_matches_stub(own[name], stub, name)


def test_the_real_sdk_has_the_fakes_joint_order_and_accepts_the_commands(request, monkeypatch, goal):
    real = pytest.importorskip("rby1_sdk")
    for name in ("robot_joint_names", "torso_idx", "right_arm_idx", "left_arm_idx", "head_idx"):
        assert list(getattr(real.Robot_A.model(), name)) == list(getattr(rby1_robot.Model_A, name))
    for name in ("CommandHeader", "JointPositionCommand", "ComponentBasedCommand", "RobotCommand"):
        monkeypatch.setattr(rby1_robot, f"{name}Builder", getattr(real, f"{name}Builder"))
    request.getfixturevalue("link").send(goal)
    assert isinstance(rby1_robot.bench.commands[0], real.RobotCommandBuilder)


def test_opening_commands_nothing_and_sets_the_cells_lag_until_close(bench, device, link):
    assert (link.read().position == in_cell_order(device, BODY, np.linspace(-0.5, 0.5, 20))).all()
    assert (bench.streams, bench.manager, bench.unlimited) == ([], ControlManagerState.State.Enabled, False)
    assert [float(value) for value in bench.parameters.values()] == pytest.approx([3.979], abs=1e-3)
    link.close()
    assert (list(bench.parameters.values()), bench.stored, bench.connected) == (["15"], False, False)


def test_targets_reach_the_bodys_joints_alone_with_a_hold_time(bench, link, goal):
    until(lambda: np.array_equal(link.read().position, goal), lambda: link.send(goal))
    assert bench.position.tolist() == [3, 4, *np.linspace(-0.49, 0.52, 20), 0, 0]
    assert (bench.commands[0].hold_s, bench.commands[0].minimum_s) == (0.1, link.period_s)


@pytest.mark.parametrize("wrist", [0, 1])
def test_the_force_beyond_a_hands_weight_and_the_time_scale_are_read(bench, link, wrist):
    assert link.read().force_n == 0
    bench.forces[wrist] += [3, 4, 12]
    bench.time_scale = 0.5
    until(lambda: link.read()[2:] == (13, 0.5, None))


def test_a_contact_at_opening_is_not_zeroed(bench, device):
    bench.forces[1] = [0, 0, 70]
    with connect(device) as link:
        assert link.read().force_n == 70


@pytest.mark.parametrize(
    ("field", "value", "fault"), [*TROUBLES, ("manager", ControlManagerState.State.Idle, "manager disabled")]
)
def test_a_fault_shows_ends_the_stream_and_outlasts_its_cause(bench, link, goal, field, value, fault):
    link.send(goal)
    normal = getattr(bench, field)
    setattr(bench, field, value)
    assert fault in until(lambda: link.read().fault)
    assert bench.streams[0].is_done()
    setattr(bench, field, normal)
    during(0.02, link.read)
    with pytest.raises(DeviceError, match=fault):
        link.send(goal)
    assert len(bench.commands) == 1


def test_a_fault_that_came_and_went_unread_starts_no_stream(bench, link, goal):
    bench.button = EMOState.State.Pressed
    until(lambda: link._reading.fault)
    bench.button = EMOState.State.Released
    time.sleep(0.02)
    link.send(goal)
    assert (link.read().fault, bench.streams) == ("emergency stop", [])


def test_a_stream_that_ran_out_is_not_renewed(bench, link, goal):
    link.send(goal)
    until(bench.streams[0].is_done)
    link.send(goal)
    assert "hold time" in link.read().fault
    assert (len(bench.streams), len(bench.commands)) == (1, 1)


def test_a_preempted_stream_is_a_fault(bench, link, goal):
    bench.control = ControlManagerState.ControlState.Executing
    link.send(goal)
    assert "Preempted" in link.read().fault


def test_the_stamp_stands_still_with_the_robots_clock(bench, link):
    bench.frozen_at = datetime.now(UTC)
    until(lambda: time.monotonic() - link.read().stamp > 0.15)
    with pytest.raises(DeviceError, match="no new state"):
        until(lambda: False, link.read)


def test_a_lost_link_never_resumes(bench, link, goal):
    link.send(goal)
    bench.reachable = False
    assert_lost(link, goal)
    bench.reachable = True
    assert_dead(link, goal)
    assert len(bench.commands) == 1
    bench.reachable = False
    link.close()


def test_stop_and_close_cancel_the_stream(bench, link, goal):
    for end in (link.stop, link.close):
        link.send(goal)
        assert link.read().fault is None
        end()
    assert [stream._cancelled for stream in bench.streams] == [True, True]
    assert_dead(link, goal)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        *TROUBLES,
        ("reachable", False, "no RB-Y1 answers"),
        ("joint_count", 26, "not a model A"),
        ("control", ControlManagerState.ControlState.Executing, "another program"),
    ],
)
def test_a_robot_that_is_not_ready_is_refused_and_left_alone(bench, device, field, value, message):
    setattr(bench, field, value)
    manager = bench.manager
    with pytest.raises(InputError, match=message):
        connect(device)
    assert (bench.manager, list(bench.parameters.values()), bench.connected) == (manager, ["15"], False)
