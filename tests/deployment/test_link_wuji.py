"""The Wuji link against a fake SDK, which is checked against the real one's stubs. No real Hand is ever made."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from stand_ins import wuji_hand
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

from bimanual_core.errors import InputError
from bimanual_deployment.drivers import open_link
from bimanual_deployment.drivers.contract import DeviceError

JOINTS = [f"left_finger{finger}_joint{joint}" for finger in "12345" for joint in "1234"]


@pytest.fixture
def bench(monkeypatch):
    hand = cell_named("ur5e-wuji").hands["left"]
    ranges = [hand.joint_range[hand.joint_names.index(name)] for name in JOINTS]
    monkeypatch.setattr(wuji_hand, "bench", wuji_hand.Bench("LQ01", 1, ranges))
    monkeypatch.setitem(sys.modules, "wujihandpy._core", wuji_hand)
    # The package's own Hand is the one that contacts the firmware server.
    monkeypatch.setitem(sys.modules, "wujihandpy", None)
    return wuji_hand.bench


@pytest.fixture
def device():
    return device_of(cell_named("ur5e-wuji"), "left_hand", "LQ01", cutoff_hz=40.0)


def connect(device):
    return open_link(device, cell_named("ur5e-wuji"))


@pytest.fixture
def link(bench, device):
    return connect(device)


def test_the_fake_matches_the_sdks_stubs():
    stub = read_stub("wujihandpy", "wujihandpy/_core/__init__.pyi")
    assert_matches_stub(wuji_hand.Hand, stub, "Hand")
    assert_matches_stub(wuji_hand.IController, stub, "IController")
    assert_matches_stub(wuji_hand.LowPass, read_stub("wujihandpy", "wujihandpy/_core/filter.pyi"), "LowPass")


def test_the_stub_check_finds_a_wrong_name_or_signature():
    stub = read_stub("wujihandpy", "wujihandpy/_core/__init__.pyi")
    for wrong in ({"read_side": lambda self: 0}, {"read_handedness": lambda self, wait=0.5: 0}, {"finger": 0}):
        with pytest.raises(AssertionError):
            assert_matches_stub(type("Hand", (), wrong), stub, "Hand")


def test_the_class_in_use_is_the_sdks_own_without_the_firmware_request(tmp_path):
    if not find_spec("wujihandpy"):
        pytest.skip("wujihandpy is not installed")
    program = """
import wujihandpy as sdk
assert sdk.Hand.__bases__ == (sdk._core.Hand,)
assert "trigger_check_in_background" in sdk.Hand.__init__.__code__.co_names
assert not hasattr(sdk._core.Hand.__init__, "__code__")
assert (int(sdk._core.Hand.Side.Right), int(sdk._core.Hand.Side.Left)) == (0, 1)
sdk._core.filter.LowPass(cutoff_freq=5.0)
"""
    # Importing the SDK starts a log in the home folder.
    subprocess.run([sys.executable, "-c", program], env={**os.environ, "HOME": str(tmp_path)}, check=True)


def test_opening_enables_the_hand_where_it_stands_with_the_cells_filter(bench, device):
    start = bench.position.copy()
    reading = connect(device).read()
    assert (bench.enabled, bench.cutoff_hz, reading.fault) == (True, 40, None)
    assert (bench.position == start).all()
    assert (reading.position == in_cell_order(device, JOINTS, start)).all()


def test_targets_reach_their_joints_from_any_thread_and_nothing_blocks(bench, device, link):
    goal, blocking_calls = bench.position + np.linspace(0, 0.05, 20).reshape(5, 4), bench.blocking_calls
    with ThreadPoolExecutor(1) as pool:
        pool.submit(during, 0.25, lambda: (link.read(), link.send(in_cell_order(device, JOINTS, goal)))).result()
    assert (bench.position == goal).all()
    assert bench.blocking_calls == blocking_calls


def test_targets_stay_inside_this_hands_own_limits(bench, device):
    bench.upper = bench.upper - 0.03
    connect(device).send(in_cell_order(device, JOINTS, bench.upper + 0.03))
    assert (bench.target == bench.upper).all()


def test_a_hand_at_rest_is_not_stale(link):
    since = time.monotonic()
    until(lambda: link.read().stamp > since + 0.05)


@pytest.mark.parametrize(
    ("field", "value", "fault"),
    [("error_code", 1 << 8, "left_finger3_joint2 reports error 0x100"), ("temperature", 86, "joint2 is at 86 °C")],
)
def test_a_fault_shows_and_outlasts_its_cause_while_the_hand_holds(bench, link, field, value, fault):
    getattr(bench, field)[2, 1] = value
    assert fault in until(lambda: link.read().fault)
    getattr(bench, field)[2, 1] = 0
    during(0.15, link.read)
    with pytest.raises(DeviceError, match=fault):
        link.send(link.read().position)
    assert bench.enabled


def test_a_warning_is_no_fault(bench, device):
    bench.error_code[0, 0] = 1 << 22
    assert connect(device).read().fault is None


def test_an_unplugged_hand_goes_stale_and_never_resumes(bench, link):
    held, goal = bench.target, link.read().position + 0.01
    bench.plugged = False
    stamp = link.read().stamp
    during(0.05, link.read)
    assert link.read().stamp == stamp
    assert_lost(link, goal, "no new state")
    bench.plugged = True
    assert_dead(link, goal)
    assert bench.target is held


@pytest.mark.parametrize("plugged", [True, False])
def test_stop_and_close_keep_the_grip_and_free_the_device(bench, link, plugged):
    goal = link.read().position + 0.01
    link.send(goal)
    held, bench.plugged = bench.target, plugged
    link.stop()
    link.close()
    assert bench.enabled
    assert bench.target is held
    assert_dead(link, goal)
    assert not plugged or bench.claimed_by() is None


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("serial", "other", "USB serial number"),
        ("handedness", 0, "it is a right hand"),
        ("upper", np.full((5, 4), 1.2), "left_finger1_joint1 moves from"),
        ("error_code", np.full((5, 4), 2, np.uint32), "reports error 0x2"),
    ],
)
def test_a_wrong_or_faulty_hand_is_refused_and_not_enabled(bench, device, field, value, message):
    setattr(bench, field, value)
    with pytest.raises(InputError, match=message):
        connect(device)
    assert not bench.enabled
