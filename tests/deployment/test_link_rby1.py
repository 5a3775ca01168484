"""The RB-Y1 link and its real worker process, against a fake SDK that is checked against the real one's stubs."""

import runpy
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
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
from stand_ins.sdks.bench_files import Bench

from bimanual_core.errors import InputError
from bimanual_deployment.drivers import open_link
from bimanual_deployment.drivers.contract import DeviceError

SDKS = Path(__file__).parent / "stand_ins" / "sdks"
BODY = [f"{part}_{i}" for part, count in (("torso", 6), ("right_arm", 7), ("left_arm", 7)) for i in range(count)]
START, GOAL = np.linspace(-0.5, 0.5, 20).tolist(), np.linspace(-0.49, 0.52, 20).tolist()
NORMAL = {
    "reachable": True,
    "frozen": False,
    "joint_count": 24,
    "body": START,
    "wheels": [3.0, 4.0],
    "head": [0, 0.05],
    "servos_on": True,
    "button": "Released",
    "manager": None,
    "control": "Idle",
    "unlimited": False,
    "time_scale": 1.0,
    "forces": [[0, 0, -11], [0, 0, -12]],
    "sensor_age_s": 0.001,
    "grace_s": 0,
}
TROUBLES = [
    ({"button": "Pressed"}, "emergency stop"),
    ({"manager": "MinorFault"}, "MinorFault"),
    ({"manager": "MajorFault"}, "MajorFault"),
    ({"unlimited": True}, "unlimited mode"),
    ({"servos_on": False}, "servos off"),
    ({"head": [0, -0.3]}, "head turned"),
    ({"wheels": [3.0, 4.1]}, "base moved"),
    ({"sensor_age_s": 5}, "force sensor silent"),
]


@pytest.fixture
def bench(monkeypatch, tmp_path):
    monkeypatch.setenv("BENCH", str(tmp_path))
    monkeypatch.setattr(sys, "path", [str(SDKS), *sys.path])
    monkeypatch.setitem(sys.modules, "rby1_sdk", ModuleType("rby1_sdk"))
    return Bench(tmp_path, **NORMAL)


@pytest.fixture
def device():
    return replace(device_of(cell_named("rby1-wuji"), "body", "127.0.0.1:0", lag_s=0.04), max_force_n=50.0)


def connect(device):
    return closing(open_link(device, cell_named("rby1-wuji")))


@pytest.fixture
def link(bench, device):
    with connect(device) as opened:
        yield opened


@pytest.fixture
def goal(device):
    return in_cell_order(device, BODY, GOAL)


@pytest.fixture
def streaming(bench, link, goal):
    until(lambda: bench.calls("send_command"), lambda: link.send(goal))


def test_the_fake_matches_the_sdks_stubs(monkeypatch):
    stub = read_stub("rby1-sdk", "rby1_sdk/_bindings/__init__.pyi")
    monkeypatch.setattr(sys, "path", [str(SDKS), *sys.path])
    fake = runpy.run_path(str(SDKS / "rby1_sdk.py"), run_name="fake")
    own = {name for name, each in fake.items() if callable(each) and each.__module__ == "fake" and name[0] != "_"}
    assert {"Robot_A", "create_robot_a"} < own
    for name in own:
        assert_matches_stub(fake[name], stub, name)


def test_the_real_sdk_has_the_fakes_joint_order_and_takes_a_position_command_for_the_body():
    read_stub("rby1-sdk", "rby1_sdk/__init__.py")
    program = """
import rby1_sdk as sdk
model = sdk.Robot_A.model()
print(*(model.robot_joint_names[i] for i in [*model.torso_idx, *model.right_arm_idx, *model.left_arm_idx]))
print(model.torso_idx[0], *model.head_idx)
sdk.ComponentBasedCommandBuilder().set_body_command(sdk.JointPositionCommandBuilder().set_position([0.0] * 20))
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert printed.split() == [*BODY, "2", "22", "23"]


def test_opening_commands_nothing_and_sets_the_cells_lag_until_close(bench, device, link):
    assert np.array_equal(link.read().position, in_cell_order(device, BODY, START))
    link.close()
    cutoff = ["set_parameter", "joint_position_command.cutoff_frequency"]
    assert [[value for key, value in call.items() if key != "at"] for call in bench.calls()] == [
        ["create_robot_a", "127.0.0.1:0"],
        ["enable_control_manager", False],
        [*cutoff, "3.9789", False],
        [*cutoff, "15", False],
    ]


def test_targets_reach_their_joints_with_a_hold_time(bench, link, goal):
    until(lambda: np.array_equal(link.read().position, goal), lambda: link.send(goal))
    command = bench.calls("send_command")[0]
    assert (command["position"], command["hold_s"], command["minimum_s"]) == (GOAL, 0.1, link.period_s)


def test_the_force_beyond_a_hands_weight_and_the_time_scale_are_read(bench, link):
    assert link.read().force_n == 0
    bench.set(forces=[[3, 4, 1], [0, 0, -12]], time_scale=0.5)
    until(lambda: link.read()[2:] == (13, 0.5, None))
    bench.set(forces=[[3, 4, 1], [20, 0, -12]])
    until(lambda: link.read().force_n == 20)


def test_a_contact_at_opening_is_not_zeroed(bench, device):
    bench.set(forces=[[0, 0, -11], [0, 0, 70]])
    with connect(device) as link:
        assert link.read().force_n == 70


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize(
    ("trouble", "fault"),
    [*TROUBLES, ({"manager": "Idle"}, "manager disabled"), ({"control": "Executing"}, "Preempted")],
)
def test_a_fault_shows_ends_the_stream_and_outlasts_its_cause(bench, link, goal, trouble, fault):
    bench.set(**trouble)
    until(lambda: bench.calls("cancel"), lambda: link.send(goal))
    bench.set(**NORMAL)
    during(0.02, lambda: link.send(goal))
    assert fault in until(lambda: link.read().fault)
    with pytest.raises(DeviceError, match=fault):
        link.send(goal)
    assert bench.calls()[-1]["call"] == "cancel"


@pytest.mark.usefixtures("streaming")
def test_a_stream_that_ran_out_is_not_renewed(bench, link, goal):
    until(lambda: bench.calls("cancel"))
    during(0.02, lambda: link.send(goal))
    assert "hold time" in until(lambda: link.read().fault)
    assert len(bench.calls("create_command_stream")) == 1


def test_the_stamp_stands_still_with_the_robots_clock(bench, link):
    bench.set(frozen=True)
    until(lambda: time.monotonic() - link.read().stamp > 0.15)


@pytest.mark.usefixtures("streaming")
def test_a_lost_link_never_resumes_and_its_hung_worker_ends(bench, link, goal):
    bench.set(reachable=False)
    assert_lost(link, goal)
    calls = bench.calls()
    bench.set(reachable=True)
    assert_dead(link, goal)
    link.process.wait(10)
    assert bench.calls() == calls


def test_stop_and_close_cancel_the_stream(bench, link, goal):
    for count, end in enumerate((link.stop, link.close), 1):
        until(lambda: bench.calls()[-1]["call"] == "send_command", lambda: link.send(goal))
        assert link.read().fault is None
        end()
        until(lambda count=count: len(bench.calls("cancel")) == count)
    assert_dead(link, goal)


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ({"manager": "MinorFault"}, "reset the fault on the robot"),
        ({"head": [0.3, 0]}, "Bring both head joints"),
        ({"reachable": False}, "no RB-Y1 answers"),
        ({"joint_count": 26}, "not a model A"),
        ({"control": "Executing"}, "another program"),
    ],
)
def test_a_robot_that_is_not_ready_is_refused_and_left_alone(bench, device, trouble, message):
    bench.set(**trouble)
    with pytest.raises(InputError, match=message):
        connect(device)
    assert [call["call"] for call in bench.calls()] == ["create_robot_a"]
