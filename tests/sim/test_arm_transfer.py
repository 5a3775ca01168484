from dataclasses import replace
from itertools import product

import mujoco
import numpy as np
import pytest

from bimanual_core.cell import Obstacle
from bimanual_core.cells import fingerprint, load_cell
from bimanual_core.distance_field import distance_fields
from bimanual_core.errors import InputError
from bimanual_core.examples import generate
from bimanual_core.execution import Failure
from bimanual_core.execution_file import load_execution, save_execution
from bimanual_core.hands import load_hand
from bimanual_sim.arms.kinematics import scene_rig
from bimanual_sim.arms.limits import unsafe_commands, unsafe_motion
from bimanual_sim.arms.scene import cell_scene
from bimanual_sim.robustness import robustness
from bimanual_sim.transfer import transfer
from bimanual_sim.verification import play


@pytest.fixture(scope="module")
def run():
    return transfer(generate("tool"), load_cell("ur5e-xhand"))


def first_breach(run, cell=None, ctrl=None):
    cell, reference = cell or run.staging.cell, run.reference
    xml = cell_scene(cell, reference.demonstration).xml
    replay = play(xml, run.qpos0, run.ctrl if ctrl is None else ctrl, reference)
    breaches = unsafe_motion(replay, cell, reference, distance_fields(reference.demonstration.objects))
    return {failure.cause.split()[0]: failure for failure in breaches}


def test_a_verified_run_keeps_its_clearances_and_forces_in_plain_mujoco(run):
    assert run.verified
    model = mujoco.MjModel.from_xml_string(run.scene_xml)
    data, force, table = mujoco.MjData(model), np.zeros(6), model.geom("table").id
    owner = np.array([model.body(body).name.partition("/")[0] for body in model.geom_bodyid])
    arms, things = (
        np.flatnonzero(owner == "arms"),
        [table, *np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_MESH)],
    )
    data.qpos[:] = run.qpos0
    for step, data.ctrl[:] in enumerate(run.ctrl):
        mujoco.mj_step(model, data)
        on_table = 0.0
        for i, pair in enumerate(data.contact.geom):
            assert set(owner[pair]) != {"left", "right"}
            if table in pair and {"left", "right"} & set(owner[pair]):
                mujoco.mj_contactForce(model, data, i, force)
                on_table += force[0]
        assert on_table < 20
        if step % 25 == 0:
            assert min(mujoco.mj_geomDistance(model, data, a, b, 0.1, None) for a in arms for b in things) >= 0.02


def test_the_targets_are_the_controls_within_the_makers_limits_from_rest_to_rest(run):
    cell, targets = run.staging.cell, run.staging.targets
    model = mujoco.MjModel.from_xml_string(run.scene_xml)
    for a in range(model.nu):
        assert np.array_equal(targets[1:, cell.joint_names.index(model.actuator(a).name)], run.ctrl[:, a])
    speed = np.diff(targets[:, :12], axis=0, prepend=targets[:1, :12], append=targets[-1:, :12]) / 0.01
    assert np.abs(speed).max() <= np.pi
    assert (np.abs(np.diff(speed, axis=0)) / 0.01 <= cell.arms.max_acceleration).all()
    assert np.array_equal(targets[0, 12:], cell.home[12:])


def test_the_saved_frame_and_clock_lead_back_to_the_clip(run, tmp_path):
    save_execution(run, tmp_path / "run")
    saved, clip = np.load(tmp_path / "run/controls.npz"), generate("tool")
    times = saved["clip_start"] + np.arange(len(saved["ctrl"])) * 0.01 / saved["time_scale"]
    wanted = clip.object_pos[np.minimum(np.round(times * clip.fps).astype(int), clip.frames - 1)]
    frame = saved["world_from_clip"]
    assert np.linalg.norm(wanted @ frame[:3, :3].T + frame[:3, 3] - run.rollout.object_pos, axis=2).mean() < 0.015
    assert clip.table_height + frame[2, 3] == pytest.approx(run.staging.cell.table.height)
    loaded = load_execution(tmp_path / "run").staging
    assert fingerprint(loaded.cell) == fingerprint(run.staging.cell)
    for name in ("targets", "angles", "world_from_clip", "clip_start", "time_scale", "robustness"):
        assert np.array_equal(getattr(loaded, name), getattr(run.staging, name))


def test_an_obstacle_beside_an_arms_path_breaks_the_verdict(run):
    cell, step = run.staging.cell, len(run.ctrl) // 2
    assert not first_breach(run)
    model = mujoco.MjModel.from_xml_string(run.scene_xml)
    data = mujoco.MjData(model)
    data.qpos[:] = run.rollout.qpos[step]
    mujoco.mj_kinematics(model, data)
    lamp = Obstacle("lamp", data.body("arms/left_forearm_link").xpos, np.full(3, 0.01), np.array([1.0, 0, 0, 0]))
    failure = first_breach(run, replace(cell, obstacles=(lamp,)))["within"]
    assert (failure.cause, failure.subject[:4]) == ("within 2 cm of lamp", "left")
    assert failure.time <= step * 0.01


def test_a_hand_that_presses_the_table_breaks_the_verdict(run):
    ctrl = np.tile(run.ctrl[0], (300, 1))
    model = mujoco.MjModel.from_xml_string(run.scene_xml)
    data, jacobian = mujoco.MjData(model), np.zeros((6, model.nv))
    data.qpos[:] = run.qpos0
    for step in range(1, len(ctrl)):
        data.qpos[:6] = ctrl[step - 1, :6]
        mujoco.mj_forward(model, data)
        mujoco.mj_jacBody(model, data, jacobian[:3], jacobian[3:], model.body("left/palm").id)
        ctrl[step, :6] = ctrl[step - 1, :6] + np.linalg.solve(jacobian[:, :6], [0, 0, -0.001, 0, 0, 0])
    assert first_breach(run, ctrl=ctrl)["pressed"].subject == "left hand"


@pytest.mark.parametrize(
    ("joint", "rows", "change", "cause"),
    [(0, 50, 7.0, "range"), (20, 50, 0.3, "faster"), (2, slice(50, None), 0.01, "accelerate"), (3, 9, np.nan, "range")],
)
def test_commands_beyond_a_limit_are_named(run, joint, rows, change, cause):
    cell, targets = run.staging.cell, np.tile(run.staging.targets[0], (100, 1))
    targets[rows, joint] += change
    failure = next(unsafe_commands(targets, cell, 0.01))
    assert failure.subject == cell.joint_names[joint]
    assert cause in failure.cause


def test_robustness_tells_a_firm_grip_from_none(run):
    assert run.staging.robustness >= 0.5
    idle = play(run.scene_xml, run.qpos0, np.tile(run.ctrl[0], (len(run.ctrl), 1)), run.reference)
    assert robustness(idle, run.reference, seed=0, threads=2) == 0


def test_slow_arms_slow_the_motion_and_weighed_masses_are_used(run):
    cell, clip = run.staging.cell, generate("tool")
    slow = replace(
        cell, arms=replace(cell.arms, max_speed=cell.arms.max_speed / 8), object_mass_kg={clip.objects[0].name: 0.123}
    )
    slowed = transfer(clip, slow, planner="none")
    assert slowed.staging.time_scale > 1.5 * run.staging.time_scale
    assert np.abs(np.diff(slowed.staging.targets[:, :12], axis=0)).max() / 0.01 <= np.pi / 8
    assert mujoco.MjModel.from_xml_string(slowed.scene_xml).body(clip.objects[0].name).mass == pytest.approx(0.123)


def test_a_table_out_of_reach_is_refused_with_that_reason(run):
    cell = run.staging.cell
    far = transfer(generate("lift"), replace(cell, table=replace(cell.table, center=np.array([3.0, 0.0]))))
    assert "out of the arm's reach" in far.failure.cause
    assert far.staging.robustness == 0


def test_a_body_with_two_arms_uses_its_torso_and_is_verified_alike_on_any_threads():
    cell = load_cell("rby1-wuji")
    one, two = (transfer(generate("lift"), cell, threads=threads) for threads in (1, 2))
    assert one.verified
    assert np.ptp(one.staging.targets[:, :6], axis=0).max() > 0.02
    assert np.array_equal(one.ctrl, two.ctrl)
    assert one.staging.robustness == two.staging.robustness


def test_a_torsos_lowest_joints_can_bear_their_planned_accelerations_together():
    cell = load_cell("rby1-xhand")
    scene = cell_scene(cell, None)
    data, rig = mujoco.MjData(scene.model), scene_rig(scene.model, cell, ["left", "right"])
    data.qpos[:] = scene.qpos0

    def overloaded(accelerations):
        for signs in product((-1, 1), repeat=3):
            data.qacc[:3] = signs * accelerations[:3]
            mujoco.mj_inverse(scene.model, data)
            yield np.abs((data.qfrc_inverse + data.qfrc_gravcomp)[:3]).max() > 270

    scene.model.opt.integrator = mujoco.mjtIntegrator.mjINT_EULER
    assert any(overloaded(cell.arms.max_acceleration))
    assert not any(overloaded(rig.max_acceleration))


def test_a_round_that_fails_is_staged_again_and_slower(run):
    starts = []

    def approach(cell, demo, start):
        starts.append(demo.fps)
        return Failure(0.0, "arms", "walled in") if len(starts) == 1 else None

    second = transfer(generate("lift"), run.staging.cell, approach=approach)
    assert second.verified
    assert len(starts) == 2
    assert starts[0] >= 1.4 * starts[1]


def test_cells_and_clips_that_do_not_go_together_are_refused_by_name(run):
    cell, clip = run.staging.cell, generate("tool")
    with pytest.raises(InputError, match="different numbers of joints"):
        transfer(clip, replace(cell, hands={**cell.hands, "left": load_hand("wuji", "left")}))
    with pytest.raises(InputError, match="has 'Brush' but not this clip's 'brush'"):
        transfer(clip, replace(cell, object_mass_kg={"Brush": 0.1}))
    with pytest.raises(InputError, match=r"right/palm.*Rename the object"):
        cell_scene(cell, replace(clip, objects=(replace(clip.objects[0], name="right/palm"), clip.objects[1])))
