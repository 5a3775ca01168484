"""The XHand link and its real worker process, against a fake SDK."""

import ast
import pickle
import shlex
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from stand_ins.driving import assert_dead, assert_lost, cell_named, device_of, during, in_cell_order, until
from stand_ins.sdks.bench_files import Bench

from bimanual_core.errors import InputError
from bimanual_deployment.drivers import open_link, workers
from bimanual_deployment.drivers.contract import DeviceError

JOINTS = [
    f"right_hand_{name}"
    for name in (
        *("thumb_bend_joint", "thumb_rota_joint1", "thumb_rota_joint2", "index_bend_joint", "index_joint1"),
        *("index_joint2", "mid_joint1", "mid_joint2", "ring_joint1", "ring_joint2", "pinky_joint1", "pinky_joint2"),
    )
]
START, GOAL = np.linspace(0.05, 0.16, 12), np.linspace(0.9, 0.35, 12)
NORMAL = {"hands": {"0": "L", "3": "R"}, "open_error": 0, "error": 0, "joint_4": {}, "bus_s": 0}
SDK = Path(__file__).parent / "stand_ins" / "sdks"


class HandBench(Bench):
    def device(self, address="/dev/stand-in", **settings):
        # -S leaves the worker the standard library alone.
        python = shlex.join(["env", f"BENCH={self.folder}", f"PYTHONPATH={SDK}", sys.executable, "-S"])
        mine = {"python": python, "kp": 120.0, "ki": 3.0, "kd": 40.0, "torque_limit": 280.0, "lag_s": 0.02}
        return device_of(cell_named("ur5e-xhand"), "right_hand", address, **mine | settings)

    def connect(self, **settings):
        return closing(open_link(self.device(**settings), cell_named("ur5e-xhand")))

    def assert_closed_holding(self, position):
        commands = self.calls("send_command")
        assert self.calls()[-1]["call"] == "close_device"
        assert {mode for command in commands for mode in command["mode"]} == {3}
        assert commands[-1]["position"] == pytest.approx(position, abs=0.01)


@pytest.fixture
def bench(tmp_path):
    return HandBench(tmp_path / "with a space", position=START.tolist(), **NORMAL)


@pytest.fixture
def link(bench):
    with bench.connect() as opened:
        yield opened


@pytest.fixture
def goal(bench):
    return in_cell_order(bench.device(), JOINTS, GOAL)


@pytest.fixture
def streaming(bench, link, goal):
    until(lambda: bench.calls("send_command"), lambda: link.send(goal))


def test_the_workers_are_written_in_python_3_8():
    for path in Path(workers.__file__).parent.glob("*.py"):
        assert ast.parse(path.read_text(), feature_version=(3, 8))


@pytest.mark.parametrize(("address", "call"), [("/dev/stand-in", "open_serial"), ("enp0s9", "open_ethercat")])
def test_opening_takes_the_bus_from_the_address_and_commands_nothing(bench, address, call):
    with bench.connect(address=address) as link:
        first = link.read()
        until(lambda: link.read().stamp > first.stamp + 0.03)
    assert (first.position == in_cell_order(bench.device(), JOINTS, START)).all()
    assert [(each["call"], each.get("address")) for each in bench.calls()] == [(call, address), ("close_device", None)]
    assert bench.calls()[0].get("baud", 3_000_000) == 3_000_000


def test_targets_reach_their_joints_with_the_cells_gains(bench, link, goal):
    until(lambda: np.allclose(link.read().position, goal), lambda: link.send(goal))
    last = bench.calls("send_command")[-1]
    assert last["position"] == pytest.approx(GOAL, abs=1e-4)
    assert (last["hand"], last["id"]) == (3, list(range(12)))
    assert [set(last[name]) for name in ("kp", "ki", "kd", "tor_max", "mode")] == [{120}, {3}, {40}, {280}, {3}]


@pytest.mark.parametrize("bus_s", [0, 0.025])
def test_a_step_reaches_the_hand_with_the_cells_lag_however_slow_the_bus(bench, goal, bus_s):
    bench.set(bus_s=bus_s)
    with bench.connect(lag_s=0.1) as link:
        until(lambda: len(bench.calls("send_command")) > 12, lambda: link.send(goal))
    commands = bench.calls("send_command")[:12]
    left = [(GOAL[0] - command["position"][0]) / (GOAL[0] - START[0]) for command in commands]
    assert 0 < left[0] < 1
    lags_s = -np.diff([command["at"] for command in commands]) / np.diff(np.log(left))
    assert np.median(lags_s) == pytest.approx(0.1, rel=0.1)


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize(
    ("trouble", "fault"),
    [
        ({"error": 1501028}, "1501028"),
        ({"joint_4": {"jonitboard_err": 9}}, "joint 4 reports error 9"),
        ({"joint_4": {"commboard_err": 7}}, "joint 4 reports error 7"),
    ],
)
def test_a_fault_shows_and_outlasts_its_cause_while_the_hand_holds(bench, link, goal, trouble, fault):
    bench.set(**trouble)
    assert fault in until(lambda: link.read().fault)
    bench.set(error=0, joint_4={})
    during(0.05, link.read)
    with pytest.raises(DeviceError, match=fault):
        link.send(goal / 2)
    link.close()
    bench.assert_closed_holding(GOAL)


@pytest.mark.usefixtures("streaming")
def test_tactile_errors_and_a_few_garbled_frames_are_ridden_out(bench, link):
    bench.set(error=1501070)
    until(lambda: time.monotonic() - link.read().stamp > 0.05)
    bench.set(error=1501018)
    since = time.monotonic()
    until(lambda: link.read().stamp > since)
    assert link.read().fault is None


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"error": 1501050}, "1501050"),
        ({"error": 1501070}, "no new state"),
        ({"joint_4": {"position": np.nan}}, "finite"),
    ],
)
def test_a_lost_link_never_resumes(bench, link, goal, trouble, cause):
    bench.set(**trouble)
    assert_lost(link, goal, cause)
    bench.set(**NORMAL)
    link.process.wait(10)
    assert_dead(link, goal)
    assert len(bench.calls("open_serial")) == 1


@pytest.mark.usefixtures("streaming")
def test_a_killed_worker_is_noticed(link, goal):
    link.process.kill()
    assert_lost(link, goal, "worker has ended")


@pytest.mark.usefixtures("streaming")
def test_stop_and_close_hold_the_last_target_in_position_mode(bench, link, goal):
    link.stop()
    sent = len(bench.calls("send_command"))
    until(lambda: len(bench.calls("send_command")) > sent + 3)
    link.close()
    bench.assert_closed_holding(GOAL)
    assert_dead(link, goal)


def test_a_worker_whose_parent_is_killed_holds_and_ends(bench):
    program = """
import pickle, sys, time
from bimanual_core.cell import Device
from bimanual_deployment.drivers import open_link
link = open_link(Device(**pickle.load(sys.stdin.buffer)), None)
target = link.read().position + 0.2
while True:
    link.send(target)
    time.sleep(0.01)
"""
    device = bench.device()
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as parent:
        try:
            parent.stdin.write(pickle.dumps(vars(device) | {"settings": dict(device.settings)}))
            parent.stdin.close()
            until(lambda: bench.calls("send_command"))
        finally:
            parent.kill()
    until(lambda: bench.calls("close_device"))
    bench.assert_closed_holding(START + 0.2)


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ({"open_error": 1501039}, "port's path"),
        ({"hands": {"0": "L"}}, "not swapped"),
        ({"hands": {}}, "answers are: none"),
        ({"error": 1501070}, "garbled"),
        ({"joint_4": {"jonitboard_err": 9}}, "not ready"),
    ],
)
def test_a_wrong_or_faulty_hand_is_refused(bench, trouble, message):
    bench.set(**trouble)
    with pytest.raises(InputError, match=message):
        bench.connect()
    assert not bench.calls("send_command")


@pytest.mark.parametrize(
    ("python", "message"),
    [
        (shlex.join([sys.executable, "-E", "-S"]), "Install RobotEra's xhand_controller"),
        ("no-such-python", "correct its python"),
        ("false", "worker has ended"),
        ("'open quote", "as for a shell"),
    ],
)
def test_an_unusable_interpreter_is_explained(bench, python, message):
    with pytest.raises(InputError, match=message):
        bench.connect(python=python)
