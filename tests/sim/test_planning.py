"""The planner and the verdict, on the built-in tasks."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest

from bimanual_core.errors import InputError
from bimanual_core.examples import generate
from bimanual_sim.planning.errors import NEVER_LOST
from bimanual_sim.planning.gains import Gains
from bimanual_sim.planning.noise import Noise, sample_noise
from bimanual_sim.planning.plain import PlainSampling, plain_sampling
from bimanual_sim.planning.population import Breeding
from bimanual_sim.planning.rollouts import Rollouts
from bimanual_sim.planning.search import Search, search
from bimanual_sim.planning.task import LEAD
from bimanual_sim.planning.timing import Timing, retime
from bimanual_sim.scene import build_scene
from bimanual_sim.transfer import transfer
from bimanual_sim.verification import verify


def rollouts_of(reference, fields, threads=1):
    return Rollouts(build_scene(reference), reference, fields, threads)


def heavier(reference, factor):
    demo = reference.demonstration
    parts = tuple(replace(part, mass_kg=factor * part.mass_kg) for part in demo.objects)
    return replace(reference, demonstration=replace(demo, objects=parts))


@pytest.fixture(scope="module")
def lifted():
    return transfer(generate("lift"))


@pytest.mark.parametrize("robot", ["wuji", "xhand"])
@pytest.mark.parametrize("example", ["lift", "tool", "lid"])
def test_built_in_tasks_are_verified(example, robot):
    execution = transfer(generate(example, 1), robot, threads=2)
    assert execution.failure is None
    for side, hand in execution.reference.models.items():
        assert (np.abs(execution.rollout.torque[side]) <= hand.max_torque + 1e-9).all()
        assert (execution.rollout.hands[side].contact >= 0).any()


def test_recorded_controls_replay_bit_for_bit_in_plain_mujoco(prepared):
    with rollouts_of(*prepared("tool")) as rollouts:
        state, ctrl, rng = rollouts.first_state[None], [], np.random.default_rng(0)
        for start in range(0, 400, 100):
            knots = sample_noise(Noise(), rng, rollouts.reference, 2, np.ones(2))
            rollouts.run(state, -knots[None], start, 30, Gains(), NEVER_LOST)  # must leave no trace
            batch = rollouts.run(state, knots[None], start, 100, Gains(), NEVER_LOST)
            state, ctrl = batch.state, [*ctrl, *batch.ctrl[0]]
    model = mujoco.MjModel.from_xml_string(rollouts.scene.xml)
    data = mujoco.MjData(model)
    data.qpos[:] = rollouts.scene.qpos0
    for data.ctrl[:] in ctrl:
        mujoco.mj_step(model, data)
    assert data.ncon > 4
    assert np.array_equal(data.qpos, state[0, : model.nq])


def test_a_seed_gives_the_same_controls_at_any_thread_count(lifted):
    assert np.array_equal(transfer(generate("lift"), threads=3).ctrl, lifted.ctrl)
    assert not np.array_equal(transfer(generate("lift"), seed=1).ctrl, lifted.ctrl)


def test_an_impossible_task_ends_after_its_retries_with_the_same_best_attempt_on_any_threads(prepared):
    reference, fields = prepared("lift")
    settings, attempts = Search(Breeding(size=4), largest_population=8, retries=6), []
    for threads in (1, 2):
        with rollouts_of(heavier(reference, 1000), fields, threads) as rollouts:
            attempts.append(search(rollouts, [settings], 0, lambda share: None).ctrl)
    assert 50 < len(attempts[0]) < rollouts.steps
    assert np.array_equal(*attempts)


def test_a_later_attempt_takes_over_from_one_that_fails(prepared):
    hopeless = Search(first_limits=(1e-9, 1e-9, 1e-9), retries=0, fresh_starts=0)
    with rollouts_of(*prepared("lift")) as rollouts:
        assert len(search(rollouts, [hopeless], 0, lambda share: None).ctrl) < rollouts.steps
        assert len(search(rollouts, [hopeless, Search()], 0, lambda share: None).ctrl) == rollouts.steps


def test_the_step_budget_ends_a_search(prepared):
    reference, fields = prepared("lift")
    with rollouts_of(heavier(reference, 1000), fields) as rollouts:
        search(rollouts, [Search(retries=10**6, steps_per_second=(1, 1000))], 0, lambda share: None)
    assert 10_000 < rollouts.steps_taken < 20_000


def test_plain_sampling_spends_its_published_budget_and_stops_at_a_loss(prepared):
    published = PlainSampling()
    assert published.samples * published.iterations * published.horizon_steps * 100 / published.replan_steps == 409_600
    reference, fields = prepared("lift")
    with rollouts_of(heavier(reference, 1000), fields) as rollouts:
        ctrl = plain_sampling(rollouts, PlainSampling(samples=4, iterations=2), 0, lambda share: None).ctrl
    assert 50 < len(ctrl) < rollouts.steps
    assert rollouts.steps_taken == (len(ctrl) // 5 + 1) * (4 * 2 * 40 + 5)


def test_a_hand_that_rejoins_the_humans_clock_keeps_its_targets(prepared):
    with rollouts_of(*prepared("tool")) as rollouts:
        step, rng = rollouts.steps // 2, np.random.default_rng(0)
        before = sample_noise(Noise(), rng, rollouts.reference, 1, np.ones(2)).reshape(1, 2, -1)
        before[..., LEAD] = -2.5
        after, keeping = before.copy(), np.ones((1, 2), bool)
        retime(rollouts, Timing(let_go=1.0, rejoin=1.0), rng, step, after, keeping, np.array([True]))
        gains = Gains(feedback=0.0, finger_lead=0.0)
        targets = [
            rollouts.run(rollouts.first_state[None], np.tile(r.ravel(), (1, 2, 1)), step - 1, 1, gains, NEVER_LOST).ctrl
            for r in (before, after)
        ]
    assert not keeping.any()
    assert not after[..., LEAD].any()
    assert np.abs(after - before)[..., LEAD + 1 :].max() > 0.05
    assert np.allclose(*targets, atol=1e-6)


def test_the_verdict_names_the_time_object_and_cause_when_the_hands_let_go(lifted):
    ctrl, middle = lifted.ctrl.copy(), len(lifted.ctrl) // 2
    ctrl[middle:] = ctrl[0]
    failure = verify(lifted.scene_xml, lifted.qpos0, ctrl, lifted.reference)[1]
    assert lifted.verified
    assert failure.subject == lifted.reference.demonstration.objects[0].name
    assert 0 < failure.time - middle * 0.01 < 1
    assert "off" in failure.cause


def test_the_verdict_refuses_fingers_past_their_top_speed(lifted):
    models = {side: replace(hand, max_speed=hand.max_speed / 100) for side, hand in lifted.reference.models.items()}
    failure = verify(lifted.scene_xml, lifted.qpos0, lifted.ctrl, replace(lifted.reference, models=models))[1]
    assert failure.subject in models["left"].joint_names
    assert "faster than" in failure.cause


def test_the_verdict_refuses_controls_that_stop_short(lifted):
    failure = verify(lifted.scene_xml, lifted.qpos0, lifted.ctrl[:100], lifted.reference)[1]
    assert (failure.time, failure.subject) == (1.0, "scene")


def test_an_unknown_preset_is_answered_with_the_known_ones():
    with pytest.raises(InputError, match="default, plain, none"):
        transfer(generate("lift"), planner="best")
