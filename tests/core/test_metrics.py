import importlib.util
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from clip_factory import AXIS, START, carry, moved, perfect_rollout, quats, ramp, reference_of, write_clip

from bimanual_core.metrics import donic_metrics, egomatrix_success, tracking_errors, tracking_failure, wanted_poses
from bimanual_core.reference import HandMotion

REFEREE = Path(__file__).parents[3] / "shared" / "tools" / "referee.py"
REFERENCE = reference_of(carry(50.0))
PERFECT = perfect_rollout(REFERENCE)
TIMES = np.arange(201) / 50


def rollout_with(offset=(0, 0, 0), rotvec=(0, 0, 0), base=PERFECT.object_pos, touching=False):
    hand = replace(PERFECT.hands["right"], contact=np.full((201, 5), 0 if touching else -1))
    pos, quat = base + np.broadcast_to(offset, (201, 3))[:, None], quats(np.zeros((201, 3)) + rotvec)[:, None]
    return replace(PERFECT, object_pos=pos, object_quat=quat, hands={"right": hand})


def during(start, stop, vector):
    return np.outer(ramp(TIMES, start, stop), vector)


def test_a_perfect_rollout_passes_everything():
    assert tracking_failure(REFERENCE, PERFECT) is None
    assert egomatrix_success(REFERENCE, PERFECT)
    assert list(vars(donic_metrics(REFERENCE, PERFECT)).values()) == pytest.approx([0, 0, 0, 0, 0, 1, 1])


def test_steps_between_frames_are_interpolated_and_those_past_the_end_dropped():
    errors = tracking_errors(REFERENCE, replace(rollout_with(base=np.tile(START, (201, 1, 1))), timestep=0.03))
    assert len(errors.time) == 134
    midway = PERFECT.object_pos[61:63, 0].mean(0)
    assert errors.position[41, 0] == pytest.approx(np.linalg.norm(midway - START))


@pytest.mark.skipif(not REFEREE.is_file(), reason="the referee in ../shared is absent")
@pytest.mark.parametrize("noise", [0.003, 0.013, 0.02, 0.04])
def test_errors_and_verdict_match_the_referee(tmp_path, noise):
    spec = importlib.util.spec_from_file_location("referee", REFEREE)
    spec.loader.exec_module(referee := importlib.util.module_from_spec(spec))
    demo, rng, times = moved(carry(lid=2.0), [0, 0, 1]), np.random.default_rng(0), np.arange(401) * 0.01
    pos, quat = wanted_poses(demo, times)
    pos, quat = pos + rng.normal(0, noise, pos.shape), quat + rng.normal(0, 2 * noise, quat.shape)
    theirs = referee.tracking(referee.Clip(write_clip(demo, tmp_path), {}, times), {"xpos": pos, "xquat": quat})
    reference = replace(reference_of(demo), hands={})
    rollout = replace(PERFECT, timestep=0.01, object_pos=pos, object_quat=quat, hands={})
    errors, failure = tracking_errors(reference, rollout), tracking_failure(reference, rollout)
    assert round(100 * errors.position.max(1).mean(), 2) == theirs["mean_cm"]
    assert round(np.degrees(errors.rotation.max(1).mean()), 1) == theirs["mean_deg"]
    assert round(np.degrees(errors.hinge.max(1).mean()), 1) == theirs["mean_hinge_deg"]
    assert (failure is None) == theirs["tracked"]
    assert theirs["lost_at_step"] is None or failure.time == pytest.approx(theirs["lost_at_step"] * 0.01)


STAYING = np.tile(START, (201, 1, 1))
FALL = np.outer(np.minimum(4.9 * (TIMES - 1.9).clip(min=0) ** 2, PERFECT.object_pos[:, 0, 2] - START[2]), [0, 0, -1])
FAILURES = {
    "never lifted": (rollout_with(base=STAYING), 1.5),
    "dropped": (rollout_with(FALL), 2.06),
    "knocked over": (rollout_with(during(0.2, 0.8, [0, 0, 0.03]), during(0.2, 0.8, [0, 1.57, 0])), 0.56),
    "slipped in the hand": (rollout_with(rotvec=during(1.8, 2.2, [1.5, 0, 0]), touching=True), 2.06),
    "thrown": (rollout_with(during(2, 2.3, [0, 1, 0])), 2.06),
    "pushed out of place": (rollout_with(during(0, 0.9, [0, 0.2, 0])), 0.46),
    "fell off the table": (rollout_with(during(0.3, 0.7, [0, 0, -0.5])), 0.42),
    "not set down": (rollout_with(during(2, 3, [0, 0, 0.11]), touching=True), 2.82),
    "the simulation diverged": (rollout_with(np.where(TIMES[:, None] >= 1, np.nan, 0)), 1.0),
    "mean position error of 3.5 cm is over 3 cm": (rollout_with([0.035, 0, 0]), 0.0),
    "mean rotation error of 34.4° is over 30°": (rollout_with(rotvec=[0, 0, 0.6]), 0.0),
}


@pytest.mark.parametrize("cause", FAILURES)
def test_a_failure_gives_its_time_object_and_cause(cause):
    rollout, time = FAILURES[cause]
    failure = tracking_failure(REFERENCE, rollout)
    assert failure.cause.startswith(cause)
    assert (failure.subject, failure.time) == ("base", pytest.approx(time, abs=0.021))


def test_a_lid_is_judged_against_its_parent():
    reference = reference_of(carry(50.0, lid=2.0))
    perfect = perfect_rollout(reference)
    turned = replace(perfect, object_quat=moved(reference.demonstration, 0.4 * AXIS).object_quat)
    assert tracking_errors(reference, turned).hinge.max() < 1e-9
    shut = replace(perfect, object_quat=perfect.object_quat[:, [0, 0]])
    failure = tracking_failure(reference, shut)
    assert failure.subject == "lid"
    assert failure.cause.startswith("lid did not follow")
    assert failure.time == pytest.approx(2.0, abs=0.021)


def test_donic_takes_the_worse_hands_mean_and_counts_frames():
    demo = carry(50.0)
    reference = reference_of(replace(demo, hands={"left": demo.hands["right"], **demo.hands}))
    hand, early, late = reference.hands["left"], (np.arange(201) < 67)[:, None], (np.arange(201) >= 134)[:, None]
    hands = {
        "left": HandMotion(hand.wrist_pos + early * [0.18, 0, 0], hand.wrist_quat, hand.joints + 0.2, hand.contact),
        "right": replace(hand, wrist_pos=hand.wrist_pos + late * [0, 0.15, 0], wrist_quat=-quats(late * [0, 0, 0.9])),
    }
    rollout = replace(rollout_with([0, 0.04, 0], [0.1, 0, 0]), hands=hands)
    # Early frames fail, as (4 + 18) / 2 > 10 cm. Late ones pass, as (4 + 15) / 2 does not.
    assert list(vars(donic_metrics(reference, rollout)).values()) == pytest.approx([4, 0.1, 6, 0.3, 0.2, 1, 2 / 3])
    curled = replace(rollout, hands=hands | {"right": replace(hand, joints=hand.joints + np.radians(41))})
    assert (donic_metrics(reference, curled).SR, donic_metrics(reference, curled).Comp) == (0, 0)


def test_egomatrix_forgives_one_rigid_offset_but_not_a_lost_object():
    elsewhere = moved(REFERENCE.demonstration, [0, 0, 1.3], [0.5, 0, 0])
    rollout = replace(PERFECT, object_pos=elsewhere.object_pos, object_quat=elsewhere.object_quat)
    assert egomatrix_success(REFERENCE, rollout)
    assert not egomatrix_success(REFERENCE, rollout, align=False)
    for cause in ("never lifted", "slipped in the hand", "the simulation diverged"):
        assert not egomatrix_success(REFERENCE, FAILURES[cause][0])
