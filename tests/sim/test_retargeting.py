"""Retargeting, with MuJoCo's kinematics and collision detection as the oracle."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from bimanual_core.demonstration import FINGERTIPS
from bimanual_core.reference import NO_CONTACT
from bimanual_sim.mjcf import HAND_GROUP, OBJECT_GROUP, TABLE_GROUP, palm_name
from bimanual_sim.retargeting import OBJECTIVES, retarget_hand, robot_keypoints
from bimanual_sim.scene import build_scene


def posed(reference, scene, frame):
    demo, data = reference.demonstration, mujoco.MjData(scene.model)
    hands = [np.r_[h.wrist_pos[frame], h.wrist_quat[frame], h.joints[frame]] for h in reference.hands.values()]
    data.qpos[:] = np.r_[*hands, np.hstack([demo.object_pos[frame], demo.object_quat[frame]]).ravel()]
    mujoco.mj_forward(scene.model, data)
    return data


def keypoints_of(data, model):
    links = data.body(palm_name(model.side)).id + model.keypoint_link
    return data.xpos[links] + np.einsum("kij,kj->ki", data.xmat[links].reshape(-1, 3, 3), model.keypoint_offset)


def fit(reference, fields, keypoints, objective):
    demo, frames = reference.demonstration, len(keypoints)
    still = np.zeros(frames, int)
    demo = replace(
        demo, hands={"right": keypoints}, object_pos=demo.object_pos[still], object_quat=demo.object_quat[still]
    )
    contact = np.full((frames, 5), NO_CONTACT)
    return retarget_hand(demo, reference.table, reference.models["right"], fields, contact, objective)


@pytest.mark.parametrize("robot", ["wuji", "xhand"])
@pytest.mark.parametrize("preset", ["keypoints", "egomatrix"])
def test_a_robots_own_motion_is_recovered_through_whole_turns(prepared, robot, preset):
    reference, fields = prepared("tool", robot)
    model, rng, phase = reference.models["right"], np.random.default_rng(0), np.linspace(0, 1, 150)[:, None]
    low, high = model.joint_range.T
    joints = low + (high - low) * (0.55 + 0.2 * np.sin(6 * phase + rng.uniform(0, 6, len(low))))
    turn, position = Rotation.from_rotvec(phase * [5.0, 4.0, -3.0]), [0, 0, 3] + phase * [0.3, 0.1, 0.2]
    keypoints = robot_keypoints(model, joints) @ turn.as_matrix().swapaxes(1, 2) + position[:, None]
    motion = fit(reference, fields, keypoints, OBJECTIVES[preset])
    assert np.abs(motion.wrist_pos - position).max() < 0.003
    assert np.abs(motion.joints - joints).mean() < 0.03
    assert ((motion.wrist_quat[1:] * motion.wrist_quat[:-1]).sum(1) > 0.9).all()


def test_donics_preset_minimises_the_papers_loss(prepared):
    reference, fields = prepared("tool")
    model, human = reference.models["right"], reference.demonstration.hands["right"][[0, 100]]
    motion = fit(reference, fields, human, OBJECTIVES["donic"]._replace(iterations=30))
    local = (
        Rotation.from_quat(np.array(motion.wrist_quat[1]), scalar_first=True)
        .inv()
        .apply(human[1] - motion.wrist_pos[1])
    )
    entries = [4, 8, 12, 16, 20, 3, 7, 11, 15, 19, 0, 0, 0, 0, 0]

    def loss(joints):
        error = np.abs(robot_keypoints(model, joints[None])[0] - local)[entries]
        smooth_l1 = np.where(error < 0.02, error**2 / 0.04, error - 0.01).mean()
        return smooth_l1 + 4e-3 * np.sum((joints - motion.joints[0]) ** 2)

    best = minimize(loss, motion.joints[0], bounds=model.joint_range, tol=1e-10)
    assert loss(motion.joints[1]) - best.fun < 0.05 * (loss(motion.joints[0]) - best.fun)


def test_keypoints_in_the_scene_follow_the_humans_fingertips(prepared):
    reference, _ = prepared("tool", objective="keypoints")
    scene, errors = build_scene(reference), []
    for frame in range(0, reference.demonstration.frames, 10):
        data = posed(reference, scene, frame)
        for side, model in reference.models.items():
            errors.append((keypoints_of(data, model) - reference.demonstration.hands[side][frame])[FINGERTIPS])
    assert np.linalg.norm(errors, axis=-1).mean() < 0.005


@pytest.mark.parametrize("robot", ["wuji", "xhand"])
def test_the_default_stays_in_range_and_out_of_things_and_keeps_contacts(prepared, robot):
    def deepest(objective):
        reference, _ = prepared("tool", robot, objective)
        scene, depths = build_scene(reference), []
        for frame in range(0, reference.demonstration.frames, 5):
            contact = posed(reference, scene, frame).contact
            depths.append(-contact.dist[(scene.model.geom_group[contact.geom] == HAND_GROUP).any(1)].min(initial=0))
        return np.percentile(depths, 95)

    assert deepest("default") < min(0.004, deepest("keypoints"))
    reference, _ = prepared("tool", robot)
    scene = build_scene(reference)
    data, frame = posed(reference, scene, reference.demonstration.frames // 2), reference.demonstration.frames // 2
    things = np.flatnonzero(scene.model.geom_group == OBJECT_GROUP)
    for side, motion in reference.hands.items():
        model = reference.models[side]
        assert np.array_equal(motion.joints, motion.joints.clip(*model.joint_range.T))
        assert (motion.contact[0] == NO_CONTACT).all()
        tips = scene.model.body(palm_name(side)).id + model.keypoint_link[4::4][motion.contact[frame] != NO_CONTACT]
        assert len(tips) >= 2
        for tip in scene.model.body_geomadr[tips]:
            assert min(mujoco.mj_geomDistance(scene.model, data, tip, thing, 0.1, None) for thing in things) < 0.005


def test_a_hand_pressed_into_the_table_is_lifted_clear(prepared):
    reference, fields = prepared("tool")
    table, hand = reference.table, reference.demonstration.hands["right"][:1]
    hand = hand - np.r_[hand[0, :, :2].mean(0) - table.center, hand[0, :, 2].min() - table.height + 0.01]
    motion = fit(reference, fields, np.repeat(hand, 5, 0), OBJECTIVES["default"]._replace(penetration=0.0))
    alone = replace(reference, hands={"right": motion}, models={"right": reference.models["right"]})
    scene = build_scene(alone)
    contact = posed(alone, scene, 4).contact
    on_table = (np.sort(scene.model.geom_group[contact.geom]) == [HAND_GROUP, TABLE_GROUP]).all(1)
    assert contact.dist[on_table].min(initial=0) > -0.002
