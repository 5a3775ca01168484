import mujoco
import numpy as np
import pytest
from scipy.optimize import approx_fprime

from bimanual_core.cells import load_cell
from bimanual_core.cleanup import clean
from bimanual_core.distance_field import distance_fields
from bimanual_core.examples import generate
from bimanual_sim.arms.clearance import ARM, OBJECT, Gauge, find_near, role_gaps
from bimanual_sim.arms.goals import Goals, Solver, linearize
from bimanual_sim.arms.kinematics import branch, dexterities, dexterity, new_sums, scene_rig
from bimanual_sim.arms.scene import HAND_FORCE, OWN_FORCE, cell_scene, driven_joints
from bimanual_sim.mjcf import palm_name

SIDES = ("left", "right")


@pytest.fixture(scope="module", params=["ur5e-xhand", "rby1-wuji"])
def posed(request):
    """A cell with a box on its table, a Solver for it, and random poses about home."""
    cell, demo = load_cell(request.param), clean(generate("lift"))
    scene, fields = cell_scene(cell, demo), distance_fields(demo.objects)
    gauge, rig = Gauge(scene.model, cell, demo.objects, fields), scene_rig(scene.model, cell, SIDES)
    poses = np.tile(scene.qpos0, (25, 1))
    poses[:, rig.dof] += np.random.default_rng(0).normal(0, 0.5, (len(poses), len(rig.dof)))
    poses[::2, rig.dof[1]] += 0.9 * cell.name.startswith("ur5e")  # towards the table
    for pose in poses:
        set_pose(gauge, pose)
        pose[-7:-4] = gauge.data.xpos[rig.palm_body[0]] + [0, 0.17, 0]
    return cell, gauge, Solver(gauge.world, rig, gauge.pairs, fields, gauge.near, new_sums(rig), np.zeros(2)), poses


def set_pose(gauge, pose):
    gauge.data.qpos[:] = pose
    mujoco.mj_kinematics(gauge.model, gauge.data)
    mujoco.mj_comPos(gauge.model, gauge.data)


def test_near_pairs_and_their_distances_are_mujocos(posed):
    _, gauge, _, poses = posed
    model, reach, kinds = gauge.model, 0.03, set()
    for pose in poses:
        set_pose(gauge, pose)
        count = find_near(gauge.world, gauge.pairs, gauge.fields, role_gaps(reach, reach, reach, reach), gauge.near)
        found = dict(zip(gauge.near.pair[:count], gauge.near.distance[:count], strict=True))
        for pair, (geom, _, kind, other, body, _) in enumerate(gauge.pairs.rows):
            others = np.flatnonzero(model.geom_bodyid == body) if kind == OBJECT else [other]
            true = min(mujoco.mj_geomDistance(model, gauge.data, geom, g, 0.1, None) for g in others)
            if 0 < true < reach - 0.003:
                kinds.add(kind)
                assert found[pair] == pytest.approx(true, abs=0.002 if kind == OBJECT else 3e-4)
            assert (pair in found) == (true < reach) or abs(true - reach) < 0.003
    assert len(kinds) == 3


def test_the_descent_direction_is_the_costs_gradient(posed):
    _, _, solver, poses = posed
    rig, rng = solver.rig, np.random.default_rng(1)
    wrist = np.array([[[0.5, 0.2, 1.0, 1, 0, 0, 0], [0.5, -0.2, 1.0, 0.6, 0.8, 0, 0]]])
    for pose in poses[1:17:2].copy():
        pose[-5] += 5  # an object's distance field is too coarse for finite differences
        gaps = role_gaps(0.02, 0.01)[None]
        goals = Goals(wrist, rng.normal(0, 0.05, (1, 2, 3)), np.full((1, 2, 2), 0.3), np.ones((1, 2)), gaps, pose[None])
        slope = approx_fprime(pose[rig.dof], lambda angles, goals=goals: linearize(solver, goals, 0, angles), 1e-7)
        linearize(solver, goals, 0, pose[rig.dof])
        assert np.linalg.norm(slope + 2 * solver.sums.descent) < 0.1 * np.linalg.norm(slope)


def test_dexterity_and_branch_follow_the_jacobians_determinant(posed):
    _, gauge, solver, poses = posed
    rig, jacobian = solver.rig, np.zeros((6, gauge.model.nv))
    for pose, shares in zip(poses, dexterities(gauge.model, rig, poses), strict=True):
        set_pose(gauge, pose)
        for hand, body in enumerate(rig.palm_body):
            mujoco.mj_jacBody(gauge.model, gauge.data, jacobian[3:], jacobian[:3], body)
            own = jacobian[:, rig.dof[rig.own[hand] > 0]]
            volume = np.linalg.svd(own)[1].prod() / np.exp(rig.best_dexterity[hand])
            assert shares[hand] == pytest.approx(volume, abs=1e-6)
            assert dexterity(gauge.world, rig, solver.sums, hand) == pytest.approx(volume, abs=1e-3)
            sign = np.sign(np.linalg.det(own)) if own.shape[1] == 6 else 1
            assert branch(gauge.world, rig, solver.sums, hand) == sign


def test_an_idle_arm_is_fixed_where_it_would_stand_at_home(posed):
    cell = posed[0]
    whole, half = cell_scene(cell, None), cell_scene(cell, None, ["right"])
    places = []
    for scene in (whole, half):
        data = mujoco.MjData(scene.model)
        data.qpos[:] = scene.qpos0
        mujoco.mj_kinematics(scene.model, data)
        places.append(data.geom_xpos)
    assert np.allclose(*places, atol=1e-8)
    assert half.model.body(palm_name("left")).weldid != half.model.body(palm_name("left")).id
    assert not any("left" in cell.joint_names[j] for j in driven_joints(half.model, cell))


def test_simulated_servos_lag_by_the_cells_figures(posed):
    cell = posed[0]
    scene, speed = cell_scene(cell, None), 0.02
    still, moving, joints = mujoco.MjData(scene.model), mujoco.MjData(scene.model), driven_joints(scene.model, cell)
    still.qpos[:] = moving.qpos[:] = still.ctrl[:] = scene.qpos0
    for step in range(1, 61):
        moving.ctrl[:] = scene.qpos0 + speed * 0.01 * step
        mujoco.mj_step(scene.model, still)
        mujoco.mj_step(scene.model, moving)
    arm, lags = joints < len(cell.arms.joint_names), 0.6 - (moving.qpos - still.qpos) / speed
    assert np.allclose(lags[arm], (cell.arms.kv / cell.arms.kp)[joints[arm]], atol=0.003)
    # A filter that is sampled at the end of each step seems half a step quicker.
    assert np.allclose((moving.ctrl[~arm] - moving.act) / speed, cell.hand_lag_s["left"] - 0.005, atol=0.001)


def test_a_fist_in_the_air_feels_no_force_from_outside():
    cell = load_cell("ur5e-xhand")
    scene = cell_scene(cell, None, ["right"])
    data = mujoco.MjData(scene.model)
    data.qpos[:] = data.ctrl[:] = scene.qpos0
    data.ctrl[6:] = cell.hands["right"].joint_range[:, 1]
    mujoco.mj_step(scene.model, data, 100)
    on_all, on_itself = (data.sensordata[first : first + 3] for first in (HAND_FORCE, OWN_FORCE))
    assert np.linalg.norm(on_all) > 5
    assert np.allclose(on_all, on_itself)


def test_an_idle_hand_on_a_torso_keeps_an_arms_distance_from_the_table():
    cell = load_cell("rby1-wuji")
    scene = cell_scene(cell, None, ["right"])
    gauge = Gauge(scene.model, cell, (), distance_fields(()))
    roles = {(gauge.names(pair), row[5]) for pair, row in enumerate(gauge.pairs.rows)}
    assert {role for names, role in roles if names == ("the left hand", "the table")} == {ARM}
