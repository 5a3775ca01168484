"""What may be replayed, and what a replay is made of."""

from dataclasses import replace

import numpy as np
import pytest
from replay_bench import cell_named
from scipy import signal
from scipy.spatial.transform import Rotation
from synthetic_run import synthetic_run

from bimanual_core.errors import InputError
from bimanual_core.execution import Failure
from bimanual_deployment.approach import NoPathError
from bimanual_deployment.replay.objects import unreleased
from bimanual_deployment.replay.programme import Programme
from bimanual_deployment.replay.refusals import Refusal
from bimanual_deployment.replay.track import Playhead

CELL = cell_named("ur5e-xhand")
WIRED = replace(CELL, devices=tuple(replace(device, address="never opened") for device in CELL.devices))
RUN = synthetic_run(CELL, 1)


def ending(**changes):
    return replace(RUN, rollout=replace(RUN.rollout, **changes))


def holding():
    hand = RUN.rollout.hands["left"]
    return ending(hands={**RUN.rollout.hands, "left": replace(hand, contact=np.zeros_like(hand.contact))})


@pytest.mark.parametrize(
    ("run", "cell", "hardware", "cause"),
    [
        (replace(RUN, failure=Failure(1.0, "block", "it fell")), CELL, "sim", "not verified .block at 1.00 s: it fell"),
        (replace(RUN, staging=None), CELL, "sim", "floating hands"),
        (RUN, replace(CELL, table=replace(CELL.table, height=0.76)), "mock", r"another cell \(the table\)"),
        (RUN, CELL, "real", "no address for left_arm, right_arm, left_hand, right_hand"),
    ],
)
def test_unusable_runs_are_refused(run, cell, hardware, cause):
    with pytest.raises(InputError, match=cause):
        Programme(run, "my run", cell, hardware)


def test_a_fragile_run_needs_an_override_on_real_hardware_but_may_be_rehearsed():
    fragile = synthetic_run(CELL, 1, robustness=0.49)
    with pytest.raises(Refusal, match=r"robustness is 0\.49"):
        Programme(fragile, "run", WIRED, "real").replay(CELL.home, CELL.home)
    assert Programme(fragile, "run", WIRED, "real").rehearsal(CELL.home, CELL.home).rehearsal
    assert not Programme(fragile, "run", WIRED, "real", allow_fragile=True).replay(CELL.home, CELL.home).rehearsal


def test_a_replay_goes_from_the_robot_through_the_verified_targets_to_home():
    measured = CELL.home + 0.1 * (np.arange(len(CELL.home)) == 0)
    held = measured + 0.8 * (np.array(CELL.joint_names) == "left_hand_index_joint2")
    approach, task, retreat = Programme(RUN, "run", CELL, "sim").replay(held, measured).tracks
    assert (task.targets == RUN.staging.targets).all()
    assert task.speed == 1
    rows = np.vstack([held, approach.targets, task.targets, retreat.targets, CELL.home])
    assert (np.abs(np.diff(rows, axis=0)) <= 0.01 * CELL.of_joints("max_speed")).all()


def test_a_rehearsal_is_slow_and_closes_the_fingers_only_as_far_as_they_went():
    run = replace(RUN, staging=replace(RUN.staging, angles=np.tile(CELL.home, (100, 1))))
    task = Programme(run, "run", CELL, "sim").rehearsal(CELL.home, CELL.home).tracks[1]
    assert task.speed == 0.25
    assert (task.targets[:, :12] == RUN.staging.targets[:, :12]).all()
    assert (task.targets[:, 12:] == CELL.home[12:]).all()


def test_a_run_that_ends_in_a_grasp_holds_and_says_so():
    plan = Programme(holding(), "run", CELL, "sim").replay(CELL.home, CELL.home)
    assert [track.name for track in plan.tracks] == ["approach", "task"]
    assert plan.ending == "The robot holds its last pose, as block is still in a hand."
    assert plan.ending in plan.instructions


def test_an_object_counts_as_released_only_at_rest_on_the_table():
    pos = RUN.rollout.object_pos
    assert unreleased(RUN) is None
    assert unreleased(ending(object_pos=np.add(pos, (0, 0, 0.02)))) == "block is not on the table"
    sliding = pos + np.linspace(0, 0.1, len(pos))[:, None, None] * (1, 0, 0)
    assert unreleased(ending(object_pos=sliding)) == "block is still moving"


def test_a_start_that_cannot_be_reached_is_refused(monkeypatch):
    def no_way(*_, **__):
        raise NoPathError("A wall is in the way.")

    monkeypatch.setattr("bimanual_deployment.replay.programme.plan_move", no_way)
    with pytest.raises(Refusal, match=r"starts away from the robot.*A wall"):
        Programme(RUN, "run", CELL, "sim").replay(CELL.home, CELL.home)


def test_the_operator_is_told_where_an_object_goes():
    demo = RUN.reference.demonstration
    part = replace(demo.objects[0], vertices=np.add(demo.objects[0].vertices, (0.1, 0, 0)))
    quat = Rotation.from_euler("xz", [-90, 30], degrees=True).as_quat(scalar_first=True)
    turned = replace(demo, objects=(part,), object_quat=np.broadcast_to(quat, demo.object_quat.shape))
    run = replace(RUN, reference=replace(RUN.reference, demonstration=turned))
    instructions = Programme(run, "run", CELL, "sim").replay(CELL.home, CELL.home).instructions
    assert "block: middle at x = 1.037 m, y = 0.050 m, 0.030 m above the table" in instructions
    assert "with its y axis down and its x axis heading 30°" in instructions


@pytest.mark.parametrize("rate", [0.25, 0.5])
def test_a_slower_replay_keeps_lagging_arms_on_the_verified_path(rate):
    run, lag, tick = synthetic_run(CELL, 2.0), 0.03, 0.0005
    targets, clock = run.staging.targets, np.arange(201) * 0.01
    verified = signal.lsim(([1], [lag, 1]), targets[:, 5] - targets[0, 5], clock)[1] + targets[0, 5]
    angles = run.staging.angles.copy()
    angles[:, 5] = verified[:-1]
    run = replace(run, staging=replace(run.staging, angles=angles))
    head = Playhead(Programme(run, "run", CELL, "sim").rehearsal(CELL.home, CELL.home).tracks[1], rate)
    sent, angle, worst = np.empty(targets.shape[1]), targets[0, 5], 0.0
    while not head.ended:
        head.advance(tick, rate)
        head.track.write(head.time, head.rate, sent, np.empty(4), head.pace)
        angle += (sent[5] - angle) * tick / lag
        worst = max(worst, abs(angle - np.interp(head.time, clock, verified)) * (head.time < 1.7))
    assert worst < 0.05 * np.abs(targets[:, 5] - verified).max()
    assert np.allclose(sent[:12], targets[-1, :12])


def test_a_run_planned_for_another_mass_is_refused():
    with pytest.raises(InputError, match=r"planned for 0\.100 kg of block, and the cell gives 3\.000"):
        Programme(synthetic_run(CELL, 1.0), "run", replace(CELL, object_mass_kg={"block": 3.0}), "sim")
