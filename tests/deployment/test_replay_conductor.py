"""The replay's clock and the operator's requests, on an injected clock."""

from dataclasses import replace

import numpy as np
import pytest
from replay_bench import TICK, Bench, cell_named
from synthetic_run import TIMESTEP, waving

from bimanual_deployment.guard import Guard
from bimanual_deployment.pacing import Pacer
from bimanual_deployment.replay.refusals import Refusal
from bimanual_deployment.replay.track import Playhead, Track, blocked_fingers


def test_every_device_gets_the_verified_targets_on_one_clock():
    bench = Bench()
    rows = waving(bench.cell, 1)
    bench.start(bench.track(rows))
    bench.reach("task")
    began = bench.now
    bench.reach("idle")
    assert bench.conductor.outcome == "completed"
    for name, link in bench.links.items():
        times = np.array(link.times) - began - (0.003 if name in bench.arms() else 0)
        wanted = [np.interp(times, np.arange(len(rows)) * TIMESTEP, row) for row in rows[:, bench.columns(name)].T]
        np.testing.assert_allclose(link.sent, np.transpose(wanted), atol=1e-4)
    assert not any(status.departure for status in bench.statuses)


def test_missed_ticks_do_not_slow_the_motion():
    bench = Bench()
    bench.start()
    bench.reach("task")
    for _ in range(10):
        bench.dead.add("replay")
        bench.run(0.008)
        bench.dead.clear()
        bench.run(0.012)
    assert bench.conductor.status().task_s == pytest.approx(0.2)


def test_pause_resume_and_stop_are_smooth_and_marked():
    bench = Bench()
    bench.start(bench.track(waving(bench.cell, 3, arm_rad=0.7)))
    bench.run(0.3)
    bench.conductor.pause()
    bench.run(0.6)
    paused = bench.statuses[-1]
    assert (paused.rate, paused.departure) == (0, "pause")
    bench.run(0.1)
    assert bench.statuses[-1].task_s == paused.task_s
    bench.conductor.resume()
    bench.run(0.6)
    assert (bench.statuses[-1].rate, bench.statuses[-1].departure) == (1, None)
    bench.conductor.stop()
    bench.reach("idle", 0.8)
    assert bench.conductor.outcome == "stopped"
    assert max(map(bench.acceleration_share, bench.arms())) < 1.02
    with pytest.raises(Refusal):
        bench.conductor.resume()


@pytest.mark.parametrize("seed", range(8))
def test_a_change_of_rate_keeps_a_path_at_its_limits_within_them(seed):
    cell, random = cell_named("ur5e-xhand"), np.random.default_rng(seed)
    limit, pushes = cell.arms.max_acceleration, []
    for _ in range(8):
        push, rows = limit * random.choice([-1, -0.5, 0, 0.5, 1], len(limit)), random.integers(3, 10)
        pushes += [push] * rows + [0 * push] * random.integers(0, 6) + [-push] * rows
    rows = np.tile(cell.home, (len(pushes), 1))
    rows[:, : len(limit)] += np.cumsum(np.cumsum(pushes, 0), 0) * TIMESTEP**2
    rows = np.vstack([cell.home, rows])
    head, played, rates = Playhead(Track("task", cell, rows, TIMESTEP, np.zeros(rows.shape, bool)), 1.0), [], []
    while not head.ended:
        if len(played) % 60 == 0:
            wanted = random.choice([0, 0.3, 1, 1])
        head.advance(TICK, wanted)
        head.track.write(head.time, head.rate, targets := np.empty(rows.shape[1]), np.empty(4))
        played.append(targets[: len(limit)])
        rates.append(head.rate)
    played = np.array(played)
    assert min(rates) < 0.8
    assert (np.abs(played[10:] - 2 * played[5:-5] + played[:-10]) / TIMESTEP**2 / limit).max() < 1.02


def test_one_speed_slider_slows_all_four_devices():
    bench = Bench()
    bench.start()
    bench.run(0.05)
    bench.links["right_arm"].trouble = "slider"
    bench.run(0.3)
    before = bench.conductor.status().task_s
    bench.run(0.2)
    status, rows = bench.conductor.status(), waving(bench.cell, 3)
    assert (status.task_s - before, status.departure) == (pytest.approx(0.08), "speed slider")
    for name, link in bench.links.items():
        first = bench.columns(name)[0]
        reached = np.interp(link.sent[-1][0], rows[:50, first], np.arange(50) * TIMESTEP)
        assert reached == pytest.approx(status.task_s, abs=0.005)


def approach_and_task(bench):
    rows = waving(bench.cell, 1)
    rows = bench.cell.home + 0.05 * (rows[::5] - bench.cell.home)
    return bench.track(rows[:11], "approach"), bench.track(rows[10:])


def test_real_hardware_needs_a_go_for_the_approach_and_another_for_the_task():
    bench = Bench(hardware="real")
    with pytest.raises(Refusal, match="Nothing is waiting"):
        bench.conductor.go()
    assert "Lay the table" in bench.start(*approach_and_task(bench))
    bench.run(0.1)
    assert not any(link.sent for link in bench.links.values())
    bench.conductor.go()
    bench.reach("waiting")
    bench.run(0.6)
    assert (bench.conductor.phase, bench.statuses[-1].task_s) == ("waiting", 0)
    bench.conductor.go()
    bench.reach("idle")
    assert bench.conductor.outcome == "completed"


def test_a_go_is_refused_once_the_robot_has_been_moved_or_the_plan_cancelled():
    bench = Bench(hardware="real")
    bench.start()
    bench.links["left_arm"].trouble = "pushed"
    bench.run(0.02)
    with pytest.raises(Refusal, match="starts away from the robot: left_shoulder_pan"):
        bench.conductor.go()
    bench.links["left_arm"].trouble = None
    bench.run(0.02)
    for cancel in (bench.conductor.stop, bench.conductor.standing):
        bench.start()
        cancel()
        with pytest.raises(Refusal, match="Nothing is waiting"):
            bench.conductor.go()


def test_the_task_is_refused_when_the_robot_is_not_at_its_start():
    bench = Bench()
    approach, task = approach_and_task(bench)
    bench.start(approach, bench.track(task.targets + 0.03))
    bench.reach("idle")
    assert bench.conductor.outcome == "refused"
    assert "starts away from the robot" in bench.conductor.message


def test_a_check_of_the_objects_can_refuse_the_task():
    bench = Bench(checks=[lambda _: None, lambda at_start_pose: "The mug is 4 cm off" if at_start_pose else None])
    bench.start(*approach_and_task(bench))
    bench.reach("idle")
    assert (bench.conductor.outcome, bench.conductor.message) == ("refused", "The mug is 4 cm off.")


@pytest.mark.parametrize("hardware", ["mock", "real"])
def test_nothing_moves_until_the_table_is_right(hardware):
    problems = ["The mug is 4 cm off"]
    bench = Bench(hardware=hardware, checks=[lambda _: problems[-1]])
    leave = bench.start
    if hardware == "real":
        bench.start()
        leave = bench.conductor.go
    with pytest.raises(Refusal, match="4 cm off"):
        leave()
    bench.run(0.1)
    assert not any(link.sent for link in bench.links.values())
    problems.append(None)
    leave()
    bench.reach("task")


@pytest.mark.parametrize(
    ("dead", "reason"), [("left_hand", "left_hand is not running"), ("relay", "controller"), ("recorder", "recorder")]
)
def test_a_start_needs_every_node(dead, reason, monkeypatch):
    monkeypatch.setattr("bimanual_deployment.replay.roster.PRESENT_S", 0.0)
    bench = Bench()
    bench.dead.add(dead)
    bench.run(0.1)
    with pytest.raises(Refusal, match=reason):
        bench.start()


def test_a_start_that_no_driver_takes_up_is_a_fault(monkeypatch):
    monkeypatch.setattr("bimanual_deployment.replay.conductor.ENGAGE_S", 0.1)
    bench = Bench()
    bench.dead.add("relay")
    bench.start()
    bench.reach("fault")
    bench.dead.clear()
    bench.run(0.05)
    assert not any(link.sent for link in bench.links.values())


def test_a_driver_of_another_cell_or_of_real_hardware_is_refused():
    bench = Bench()
    other = replace(bench.cell, table=replace(bench.cell.table, height=0.7))
    for cell, hardware in ((other, "mock"), (bench.cell, "real")):
        bench.guards["left_arm"] = Guard(cell, cell.devices[0], lambda: bench.links["left_arm"], hardware, bench.now)
        bench.run(0.02)
        with pytest.raises(Refusal, match="another cell or another kind"):
            bench.start()


def test_a_finger_counts_as_blocked_only_around_its_contact():
    cell = cell_named("ur5e-xhand")
    targets, joint = np.tile(cell.home, (400, 1)), cell.joint_names.index("right_hand_index_joint2")
    states = targets.copy()
    targets[200:250, joint] += 0.8
    blocked = blocked_fingers(cell, targets, states, TIMESTEP)
    assert {cell.joint_names[j] for j in np.flatnonzero(blocked[220])} == {
        name for name in cell.hands["right"].joint_names if "index" in name
    }
    assert blocked[[160, 290], joint].all()
    assert not blocked[[140, 320]].any()


def test_a_pacer_keeps_its_grid_and_counts_what_it_misses():
    clock = [5.0003]
    pacer, woke, slow = Pacer(0.002, 0.001, lambda: clock[0], lambda s: clock.append(clock.pop() + s + 1e-5)), [], []
    for work in (0.0001, 0.0071, 0.0001, 0.0001):
        pacer.wait()
        woke.append(clock[0])
        slow.append(pacer.passed(0.01))
        clock[0] += work
    assert woke == pytest.approx([5.00101, 5.00301, 5.01101, 5.01301], abs=1e-6)
    assert (pacer.load.missed, slow[1:]) == (3, [False, True, False])
