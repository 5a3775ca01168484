"""The real ur_rtde client against a stand-in controller on loopback."""

import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from stand_ins.driving import assert_dead, assert_lost, cell_named, device_of, during, in_cell_order, until
from stand_ins.ur_controller import PLAYING, STOPPED, UrController

from bimanual_core.errors import InputError
from bimanual_deployment.drivers import open_link, workers
from bimanual_deployment.drivers.contract import DeviceError

pytest.importorskip("rtde_control")

JOINTS = [f"right_{name}_joint" for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")]
START = [0.1, -1.2, 1.3, -1.4, -1.5, 0.6]
GOAL = [0.15, -1.22, 1.33, -1.44, -1.49, 0.54]
SETTINGS = {"lookahead_s": 0.04, "gain": 700.0, "payload_kg": 1.25, "payload_center": (0.01, -0.02, 0.09)}


@pytest.fixture
def arm():
    with UrController(position=START) as controller:
        yield controller


@pytest.fixture
def device(arm):
    return replace(device_of(cell_named("ur5e-wuji"), "right_arm", arm.address, **SETTINGS), max_force_n=50.0)


def connect(device):
    return closing(open_link(device, cell_named("ur5e-wuji")))


@pytest.fixture
def link(device):
    with connect(device) as opened:
        yield opened


@pytest.fixture
def goal(device):
    return in_cell_order(device, JOINTS, GOAL)


@pytest.fixture
def streaming(arm, link, goal):
    until(lambda: arm.get()["target"], lambda: link.send(goal))


def test_opening_sets_payload_and_watchdog_and_moves_nothing_however_long_it_stays_unread(arm, device, link):
    time.sleep(1.5)  # Longer than the watchdog allows, and than the worker's pipe can hold.
    asked = time.monotonic()
    reading, seen = link.read(), arm.get()
    assert reading.fault is None
    assert reading.stamp > asked - 0.25
    assert reading.position.tolist() == in_cell_order(device, JOINTS, START).tolist()
    assert (seen["position"], seen["targets"], seen["program"]) == (START, 0, PLAYING)
    assert (seen["payload"], seen["watchdog_hz"]) == ([1.25, 0.01, -0.02, 0.09], 10)


def test_targets_reach_their_joints_with_the_cells_servo_settings(arm, link, goal):
    until(lambda: np.allclose(link.read().position, goal, atol=1e-4), lambda: link.send(goal))
    seen = arm.get()
    assert seen["target"] == GOAL
    assert seen["servo"] == [0.002, 0.04, 700]


def test_a_stuck_joint_the_slider_and_the_force_are_read(arm, device, link, goal):
    arm.set(slider=0.4, force=[3, 4, 12], stuck=[2])
    reached = in_cell_order(device, JOINTS, [*GOAL[:2], START[2], *GOAL[3:]])
    until(lambda: np.allclose(link.read().position, reached, atol=1e-4), lambda: link.send(goal))
    assert link.read()[2:] == (13, 0.4, None)


@pytest.mark.parametrize(("force", "read"), [(20, 0), (60, 60)])
def test_opening_zeroes_the_sensors_drift_but_not_a_contact(arm, device, force, read):
    arm.set(force=[0, 0, force])
    with connect(device) as link:
        assert link.read().force_n == read


def test_a_bad_target_never_reaches_the_arm(arm, link, goal):
    for target in (goal * np.nan, goal[:5]):
        with pytest.raises(DeviceError, match="6 finite angles"):
            link.send(target)
    during(0.05, link.read)
    assert arm.get()["targets"] == 0


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize(
    ("trouble", "fault"),
    [
        ({"safety": "protective"}, "protective stop"),
        ({"safety": "emergency"}, "emergency stop"),
        ({"safety": "safeguard"}, "safeguard stop"),
        ({"program": STOPPED}, "program stopped"),
        ({"powered": False}, "power off"),
    ],
)
def test_a_fault_shows_and_outlasts_its_cause(arm, link, goal, trouble, fault):
    arm.set(**trouble)
    until(lambda: arm.get()["program"] == STOPPED, lambda: link.send(goal))
    assert until(lambda: link.read().fault).startswith(fault)
    before = arm.set(safety="normal", powered=True)
    during(0.05, link.read)
    assert link.read().fault.startswith(fault)
    with pytest.raises(DeviceError, match=fault):
        link.send(goal)
    assert arm.get() == before


@pytest.mark.usefixtures("streaming")
def test_the_watchdog_stops_an_arm_whose_targets_cease(arm, link):
    assert "watchdog" in until(lambda: link.read().fault)
    assert arm.get()["stopped_by"] == "watchdog"


@pytest.mark.usefixtures("streaming")
def test_the_stamp_stands_still_with_the_state_and_then_the_link_is_lost(arm, link, goal):
    arm.set(frozen=True)
    until(lambda: time.monotonic() - link.read().stamp > 0.15, lambda: link.send(goal))
    assert_lost(link, goal, "no new state")
    until(lambda: arm.get()["program"] == STOPPED)
    arm.set(frozen=False)
    assert_dead(link, goal)


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("which", ["all", "control"])
def test_a_dropped_link_never_resumes_though_the_controller_would_answer(arm, link, goal, which):
    arm.drop(which)
    assert_lost(link, goal)
    link.process.wait(10)
    until(lambda: arm.get()["program"] == STOPPED)
    assert (arm.get()["uploads"], arm.get()["target"]) == (1, None)


def test_the_clients_own_reconnection_starts_no_program(arm):
    """With the worker's checks out of the way, so that the client does reconnect and resend."""
    program = f"""
import time, ur_worker
arm = ur_worker.Arm({arm.address!r}, 0.002, 0.04, 700, 1, [0, 0, 0.1], None)
while True:
    arm._control.servoJ({GOAL}, 0, 0, 0.002, 0.04, 700)
    time.sleep(0.002)
"""
    with subprocess.Popen([sys.executable, "-B", "-c", program], cwd=Path(workers.__file__).parent) as client:
        try:
            until(lambda: arm.get()["target"])
            connections = arm.drop("control")["connections"]
            before = arm.set(program=STOPPED)
            until(lambda: arm.get()["connections"] > connections)
            time.sleep(0.3)
        finally:
            client.kill()
    after = arm.get()
    assert (after["uploads"], after["program"], after["position"]) == (1, STOPPED, before["position"])


@pytest.mark.usefixtures("streaming")
def test_a_killed_worker_is_noticed_and_the_watchdog_stops_the_arm(arm, link, goal):
    link.process.kill()
    assert_lost(link, goal, "worker has ended")
    assert until(lambda: arm.get()["stopped_by"]) == "watchdog"


@pytest.mark.usefixtures("streaming")
def test_stop_brakes_and_holds_until_a_new_stream(arm, link, goal):
    link.stop()
    until(lambda: arm.get()["servo_stops"] == 1)
    held = arm.get()["position"]
    during(0.25, link.read)
    assert (arm.get()["position"], arm.get()["target"], link.read().fault) == (held, None, None)
    until(lambda: np.allclose(link.read().position, goal + 0.01, atol=1e-4), lambda: link.send(goal + 0.01))


@pytest.mark.usefixtures("streaming")
def test_close_brakes_and_leaves_the_controller_free(arm, device, link, goal):
    link.close()
    seen = arm.get()
    assert (seen["servo_stops"], seen["program"], link.process.returncode) == (1, STOPPED, 0)
    assert_dead(link, goal)
    with connect(device) as again:
        during(0.05, again.read)
        assert (again.read().fault, arm.get()["position"]) == (None, seen["position"])


@pytest.mark.parametrize(
    ("trouble", "remedy"),
    [
        ({"safety": "protective"}, "enable the robot"),
        ({"safety": "emergency"}, "Release the button"),
        ({"powered": False}, "power the arm on"),
        ({"remote": False}, "Remote Control"),
        ({"program": PLAYING}, "Stop that program"),
    ],
)
def test_a_controller_that_is_not_ready_is_refused_and_left_alone(arm, device, trouble, remedy):
    before = arm.set(**trouble)
    with pytest.raises(InputError, match=remedy):
        connect(device)
    assert (arm.get()["uploads"], arm.get()["program"]) == (0, before["program"])


@pytest.mark.parametrize("setting", [{"lookahead_s": 0.01}, {"gain": "high"}, {"payload_center": (0.0, 0.1)}])
def test_a_setting_out_of_range_is_refused_before_any_contact(arm, device, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        connect(replace(device, settings={**device.settings, **setting}))
    assert arm.get()["connections"] == 0


def test_other_joints_than_a_urs_are_refused(device):
    with pytest.raises(InputError, match="needs right_shoulder_pan_joint"):
        connect(replace(device, joint_names=("right_slide", *device.joint_names[1:])))
