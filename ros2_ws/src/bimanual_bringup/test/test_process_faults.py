"""Faults in mid-motion, with a process for each node and mock devices."""

import time
from contextlib import closing

import injections
import pytest
from bimanual_bringup.settings import Settings
from geometry_msgs.msg import PoseStamped
from running_cell import RunningCell

TIMEOUT_S = 1.5
"""A shared machine with no real-time priority can hold a process up for far longer than a robot's 50 ms."""
HAND_PERIOD_S = 0.01


@pytest.fixture(scope="module")
def cell(waving_run, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("mock")
    settings = Settings(str(waving_run), "ur5e-xhand", "mock", str(scratch / "logs"), timeout=TIMEOUT_S, direct=True)
    with closing(RunningCell(settings, scratch, injections.SCRIPTS, without=["monitor"])) as running:
        running.logs, running.settings = scratch / "logs", settings
        yield running


@pytest.mark.parametrize("name", injections.FAULTS)
def test_a_fault_stops_every_driver_in_time_and_latches(cell, name):
    injection = injections.FAULTS[name]
    for _ in range(3):  # Only for the time, which the machine has a say in. All else must hold on every attempt.
        known = list(cell.logs.glob("*"))
        late_s, guards = injections.inject(cell, injection, TIMEOUT_S)
        injections.recover(cell, injection)
        refusal = cell.call("start")
        assert not refusal.success
        assert "fault is latched" in refusal.message
        injections.reset(cell)
        for before in guards:
            after = cell.guards[before.name]
            reopened = before.name == before.fault.source and injection.kind in ("device fault", "lost link")
            assert (after.state, list(after.sent)) == ("idle", [] if reopened else list(before.sent))
        report = cell.report(cell.logs, known)[0]
        assert (report["outcome"], report["fault"]["kind"]) == ("fault", injection.kind)
        held_up_s = max(guard.load.longest_gap_s for guard in guards) - HAND_PERIOD_S
        if late_s <= 0.05 + held_up_s:
            return
    pytest.fail(f"The stop began {late_s:.3f} s after the threshold.")


def test_pause_resume_and_stop_through_the_services(cell):
    known = list(cell.logs.glob("*"))
    cell.start()
    cell.until(lambda: cell.replay.phase == "task" and cell.replay.task_s > 0.1)
    assert cell.call("pause").success
    cell.until(lambda: cell.replay.rate == 0)
    paused_s, since = cell.replay.task_s, time.monotonic()
    cell.until(lambda: cell.replay.stamp > since + 0.2)
    assert cell.replay.task_s == paused_s
    assert cell.call("resume").success
    cell.until(lambda: cell.replay.rate == 1)
    assert cell.call("stop").success
    report = cell.report(cell.logs, known)[0]
    assert (report["outcome"], report["as_verified"]) == ("stopped", False)
    assert report["departures"][0]["reason"] == "pause"


def test_a_go_that_comes_during_planning_is_refused(cell):
    def attempt():  # The machine may deliver the go before or after the planning.
        started, went = cell.call_together("start", "go")
        assert cell.call("stop").success
        cell.reach("idle")
        return started.success and "before the plan was ready" in went.message and not went.success

    assert any(attempt() for _ in range(5))


def test_a_running_tracker_keeps_the_robot_still_until_its_object_is_in_place(cell):
    """The last of this module, since the replay node goes on wanting the tracker."""
    assert "No tracker checks the place of block" in cell.start()
    assert cell.call("stop").success
    cell.reach("idle")
    x, y, z = cell.settings.run.reference.demonstration.object_pos[0, 0].tolist()
    pose, poses = PoseStamped(), cell.node.create_publisher(PoseStamped, "/objects/mug/pose", 1)
    pose.header.frame_id, at = "table", pose.pose.position
    at.x, at.y, at.z = x + 0.03, y, z - cell.settings.robot.table.height

    def publish():
        pose.header.stamp = cell.node.get_clock().now().to_msg()
        poses.publish(pose)

    def refused():
        response = cell.call("start")
        if response.success:  # Before the replay node has discovered the tracker.
            assert "No tracker" in response.message
            cell.call("stop")
            cell.reach("idle")
        return "block is not in its place: move it by -30 mm in x, +0 mm in y" in response.message

    cell.node.create_timer(0.03, publish)
    assert any(refused() for _ in range(10))
    at.x = x + 0.003
    assert cell.until(
        lambda: "The tracker mug checks the place of block" in (r := cell.call("start")).message and r.success
    )
    cell.reach("task")
    assert cell.call("stop").success
