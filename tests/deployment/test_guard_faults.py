"""Each fault, injected in mid-motion on an injected clock."""

import numpy as np
import pytest
from replay_bench import TICK, Bench
from synthetic_run import waving

from bimanual_core.errors import InputError
from bimanual_deployment.guard import Guard
from bimanual_deployment.replay.conductor import Conductor
from bimanual_deployment.replay.refusals import Refusal

TIMEOUT, WITHIN = 0.05, 0.05
ELBOW, FINGER = 8, 14


def moving(cell="ur5e-xhand", seconds=0.16):
    bench = Bench(cell)
    bench.start()
    bench.reach("task")
    bench.run(seconds)
    return bench


def setting(column, value):
    def tamper(names, values):
        values[column] = value(values[column])
        return None, values

    return lambda bench: setattr(bench, "tamper", tamper)


def dropping(joint):
    def tamper(names, values):
        column = names.index(joint)
        return names[:column] + names[column + 1 :], np.delete(values, column)

    return lambda bench: setattr(bench, "tamper", tamper)


def troubling(name, trouble):
    return lambda bench: setattr(bench.links[name], "trouble", trouble)


def killing(name):
    return lambda bench: bench.dead.add(name)


def reversing(bench):
    turn = bench.relayed[ELBOW]
    setting(ELBOW, lambda angle: 2 * turn - angle)(bench)


FAULTS = {
    "NaN for an arm": (setting(ELBOW, lambda _: np.nan), "not a number", 0),
    "infinity for a finger": (setting(FINGER, lambda _: np.inf), "not a number", 0),
    "a restarted controller manager": (setting(slice(None), lambda _: np.nan), "not a number", 0),
    "NaN from a device": (troubling("left_arm", "garbage"), "not a number", 0),
    "a missing joint": (dropping("right_elbow_joint"), "missing joint", 0),
    "a missing heartbeat": (dropping("signal_heartbeat"), "missing joint", 0),
    "out of range": (setting(ELBOW, lambda _: 7.0), "limit", 0),
    "a finger out of range": (setting(FINGER, lambda _: -3.0), "limit", 0),
    "a reversal": (reversing, "limit", 0),
    "a jump": (setting(ELBOW, lambda angle: angle + 0.02), "jump", 0),
    "a finger's jump": (setting(FINGER, lambda angle: angle + 0.4), "jump", 0),
    "a stale arm": (troubling("left_arm", "stale"), "stale state", TIMEOUT),
    "a stale hand": (troubling("right_hand", "stale"), "stale state", TIMEOUT),
    "an arm pushed aside": (troubling("right_arm", "pushed"), "tracking error", 0),
    "a finger pushed aside": (troubling("left_hand", "pushed"), "tracking error", 0),
    "excess force": (troubling("left_arm", "force"), "excess force", 0),
    "a protective stop": (troubling("right_arm", "protective"), "device fault", 0),
    "an arm's link": (troubling("left_arm", "unplugged"), "lost link", 0),
    "a hand's link": (troubling("left_hand", "unplugged"), "lost link", 0),
    "an SDK's own error": (troubling("right_hand", "crash"), "lost link", 0),
    "a dead replay node": (killing("replay"), "dead node", TIMEOUT),
    "a dead controller manager": (killing("relay"), "dead node", TIMEOUT),
    "a dead arm driver": (killing("left_arm"), "dead node", TIMEOUT),
    "a dead hand driver": (killing("right_hand"), "dead node", TIMEOUT),
    "another clock": (setting(-8, lambda beat: beat + 1), "dead node", 0),
}


def check_stopped(bench, kind, threshold):
    """Every living guard stops in time; arms brake within their limits, and hands keep their last target."""
    bench.run(max(0, threshold - bench.now) + WITHIN)
    alive = {name: guard for name, guard in bench.guards.items() if name not in bench.dead}
    assert all(guard.fault and guard.status().stopped_at <= threshold + WITHIN for guard in alive.values())
    assert min((guard.fault for guard in alive.values()), key=lambda fault: fault.at).kind == kind
    bench.until(lambda: all(guard.state == "idle" for guard in alive.values()), 0.25)
    for name, guard in alive.items():
        link = bench.links[name]
        assert link.stops[-1] >= link.times[-1]
        assert np.isfinite(link.sent).all()
        if name not in bench.arms():
            after = np.array(link.times) >= guard.status().stopped_at
            assert (np.array(link.sent)[after] == link.sent[-1 - after.sum()]).all()
        elif link.trouble not in ("protective", "unplugged"):  # These brake by themselves.
            assert bench.acceleration_share(name) < 1.02


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_stops_every_device_and_latches(name):
    (inject, kind, delay), bench = FAULTS[name], moving()
    inject(bench)
    check_stopped(bench, kind, bench.now + delay)
    counts = [len(link.sent) for link in bench.links.values()]
    bench.tamper, bench.dead = None, set()
    for link in bench.links.values():
        link.trouble = None
    bench.run(0.06)
    assert [len(link.sent) for link in bench.links.values()] == counts
    assert all(guard.fault for guard in bench.guards.values())
    assert [link.opened for link in bench.links.values()] == [1] * 4
    with pytest.raises(Refusal, match="fault is latched"):
        bench.start()


@pytest.mark.parametrize(("name", "reach"), [("left_arm", 0.04), ("right_hand", 0.4)])
def test_a_stuck_joint_is_found_below_the_tracking_limit(name, reach):
    bench = Bench()
    rows, column = np.tile(bench.cell.home, (100, 1)), bench.columns(name)[0]
    rows[:, column] += reach * (1 - np.cos(np.pi * np.minimum(np.arange(100) / 20, 1))) / 2
    bench.links[name].trouble = "stuck"
    bench.start(bench.track(rows))
    link, half = bench.links[name], bench.devices[name].max_tracking_error / 2
    bench.until(lambda: link.position[0] - rows[0, column] > half)  # Where the joint would have been.
    check_stopped(bench, "stuck joint", bench.now + 0.2)


def test_a_finger_may_be_blocked_where_the_verified_run_says_so():
    bench = Bench()
    blocked = np.arange(len(bench.cell.joint_names)) == bench.columns("left_hand")[0]
    bench.links["left_hand"].trouble = "stuck"
    bench.start(bench.track(waving(bench.cell, 1), blocked=blocked))
    bench.reach("releasing")
    assert max(target[0] for target in bench.links["left_hand"].sent) > 1


def test_a_torso_robot_stops_too():
    bench = moving("rby1-wuji")
    bench.dead.add("left_hand")
    check_stopped(bench, "dead node", bench.now + TIMEOUT)


def test_both_arms_come_to_rest_together():
    bench = Bench()
    rows = waving(bench.cell, 2, arm_rad=0.7)
    rows[:, :6] = bench.cell.home[:6] + 0.1 * (rows[:, :6] - bench.cell.home[:6])
    bench.start(bench.track(rows))
    bench.run(0.3)
    bench.links["left_hand"].trouble = "unplugged"
    failed = bench.now
    bench.run(0.35)
    left, right = (bench.links[name].stops[0] for name in bench.arms())
    assert left - failed > 0.1
    assert abs(left - right) <= 2 * TICK


def test_a_hiccup_under_the_timeout_is_ridden_out_smoothly():
    bench = moving()
    bench.dead.add("relay")
    bench.run(0.04)
    bench.dead.clear()
    bench.reach("releasing")
    assert bench.acceleration_share("right_arm") < 1.02
    np.testing.assert_allclose(bench.links["right_arm"].sent[-1], bench.cell.home[6:12], atol=1e-6)


def test_hiccups_that_add_up_are_a_fault_before_the_arm_has_strayed():
    bench, strayed = Bench(), []
    bench.start(bench.track(waving(bench.cell, 3, arm_rad=0.7)))
    bench.reach("task")
    while not bench.conductor.fault and len(strayed) < 40:
        bench.dead.add("relay")
        bench.run(0.03)
        bench.dead.clear()
        strayed.append(np.abs(bench.links["right_arm"].sent[-1] - bench.relayed[6:12]).max())
        bench.run(0.01)
    assert "unevenly" in str(bench.conductor.fault)
    assert max(strayed) < 2 * bench.devices["right_arm"].max_tracking_error


@pytest.mark.parametrize(("trouble", "settles"), [("garbage", True), ("force", False)])
def test_an_arm_is_let_go_only_at_rest_unless_it_has_hit_something(trouble, settles):
    bench = moving("rby1-wuji")
    link = bench.links["body"]
    link.trouble = trouble
    bench.until(lambda: link.stops)
    speed = np.abs(link.sent[-1] - link.position).max() / bench.devices["body"].settings["lag_s"]
    assert (speed < 0.03) == settles


def test_a_mock_driver_of_the_same_name_does_not_cover_for_a_dead_real_one():
    real, mock = Bench(hardware="real"), Bench()
    real.start()
    real.conductor.go()
    real.reach("task")
    real.dead.add("left_arm")
    for _ in range(8):
        for bench in (real, mock):
            bench.run(0.01)
        for guard in real.guards.values():
            guard.hear(mock.guards["left_arm"].status(), real.now)
    assert "left_arm has gone silent" in str(real.guards["right_arm"].fault)


def test_the_operator_is_told_that_a_reset_can_open_a_wuji_hand():
    bench = Bench("ur5e-wuji", "real")
    bench.links["left_hand"].trouble = "unplugged"
    bench.reach("fault")
    assert "take what it holds first" in bench.conductor.message


def test_a_driver_that_was_frozen_sends_nothing_when_it_wakes():
    bench = moving()
    bench.dead.add("left_arm")
    bench.run(0.2)
    count = len(bench.links["left_arm"].sent)
    bench.dead.clear()
    bench.run(0.05)
    assert len(bench.links["left_arm"].sent) == count
    assert bench.links["left_arm"].stops


def test_a_dead_recorder_is_a_fault(monkeypatch):
    monkeypatch.setattr("bimanual_deployment.replay.roster.RECORDER_TIMEOUT_S", 0.1)
    bench = moving()
    bench.dead.add("recorder")
    check_stopped(bench, "dead node", bench.now + 0.1)


def test_nan_while_idle_is_no_fault_and_reaches_no_device():
    bench = Bench()
    setting(slice(None), lambda _: np.nan)(bench)
    bench.run(0.1)
    assert not any(guard.fault for guard in bench.guards.values())
    assert not any(link.sent for link in bench.links.values())


def test_a_replay_that_is_meant_for_mock_devices_cannot_move_real_ones():
    real, mock = Bench(hardware="real"), Bench()
    real.tamper = lambda *_: (None, mock.relayed)
    mock.start()
    for _ in range(50):
        mock.run(TICK)
        real.run(TICK)
    assert all(link.sent for link in mock.links.values())
    assert not any(link.sent for link in real.links.values())


def test_a_first_target_away_from_the_robot_reaches_no_device():
    bench = Bench()
    setting(ELBOW, lambda angle: angle + 0.03)(bench)
    bench.start()
    bench.reach("fault")
    assert bench.conductor.fault.kind == "jump"
    assert not bench.links["right_arm"].sent


@pytest.mark.parametrize("live", [False, True])
def test_after_a_reset_the_old_stream_moves_nothing_and_a_new_one_does(live):
    bench = moving()
    bench.dead.add("replay")
    bench.run(0.2)
    old, counts = bench.relayed.copy(), [len(link.sent) for link in bench.links.values()]

    def repeat(names, values):
        old[names.index("signal_heartbeat")] += live * (bench.now - old[names.index("signal_heartbeat")])
        return None, old

    bench.conductor, bench.dead, bench.tamper = Conductor(bench.cell, "mock"), set(), repeat
    bench.reach("fault")
    bench.conductor.reset()
    bench.run(0.1)
    assert not any(guard.fault for guard in bench.guards.values())
    assert [len(link.sent) for link in bench.links.values()] == counts
    bench.tamper = None
    bench.run(0.3)
    bench.start(bench.track(np.tile(bench.conductor.standing()[0], (5, 1))))
    bench.reach("releasing")


def test_a_restarted_driver_does_not_join_a_stream():
    bench = moving(seconds=0.02)
    bench.restart("left_hand")
    count = len(bench.links["left_hand"].sent)
    bench.reach("fault", 0.05)
    bench.run(0.1)
    assert len(bench.links["left_hand"].sent) == count


def test_a_reset_reopens_only_the_lost_link_and_fails_while_the_cause_remains():
    bench = moving()
    bench.links["left_arm"].trouble = "unplugged"
    bench.run(0.1)
    bench.conductor.reset()
    bench.run(0.05)
    assert bench.conductor.fault.kind == "lost link"
    bench.links["left_arm"].trouble = None
    bench.conductor.reset()
    bench.run(0.05)
    assert bench.conductor.unready() is None
    assert [link.opened for link in bench.links.values()] == [3, 1, 1, 1]


def test_a_hand_keeps_its_grip_through_a_reset_and_a_new_start():
    bench = Bench()
    hand = bench.links["left_hand"]
    hand.trouble = "stuck"
    bench.start(bench.track(blocked=True))
    bench.run(0.4)
    bench.links["left_arm"].trouble = "force"
    bench.run(0.3)
    grip, bench.links["left_arm"].trouble = hand.sent[-1], None
    bench.conductor.reset()
    bench.run(0.05)
    bench.start(bench.track(np.tile(bench.conductor.standing()[0], (5, 1)), blocked=True))
    bench.reach("task")
    assert grip[0] > 0.8
    assert (hand.sent[-1] == grip).all()


@pytest.mark.parametrize("timeout", [0.051, 0.0, np.nan])
def test_real_hardware_takes_no_longer_timeout(timeout):
    bench = Bench()
    with pytest.raises(InputError, match="timeout"):
        Guard(bench.cell, bench.cell.devices[0], pytest.fail, "real", 0.0, timeout)
