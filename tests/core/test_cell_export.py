"""The generated URDF and SRDF, read back by MuJoCo, and the NumPy geometry against SciPy."""

from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from scipy.optimize import lsq_linear
from scipy.spatial.transform import Rotation

from bimanual_core.cells import BUILT_IN_CELLS, frames, joint_limits, load_cell, to_srdf, to_urdf
from bimanual_core.cells.pairs import hand_ends


def compiled(cell):
    spec = mujoco.MjSpec.from_string(to_urdf(cell, hardware="topic"))
    spec.compiler.fusestatic = False
    model = spec.compile()
    return model, mujoco.MjData(model)


def pose(model, data, names, angles):
    for name, angle in zip(names, angles, strict=True):
        data.joint(name).qpos = angle
    mujoco.mj_kinematics(model, data)


@pytest.mark.parametrize("name", BUILT_IN_CELLS)
def test_the_urdf_has_the_cells_kinematics_limits_and_masses(name):
    cell = load_cell(name)
    model, data = compiled(cell)
    angles = np.random.default_rng(0).uniform(*cell.of_joints("joint_range").T)
    pose(model, data, cell.joint_names, angles)
    by_name = dict(zip(cell.joint_names, angles, strict=True))
    world = frames.link_frames(cell.arms, angles[: len(cell.arms.parent)])
    roots = [
        np.eye(4),
        *(world[m.link] @ frames.frame(m.pos, frames.from_quat(m.quat)) for m in cell.arms.mounts.values()),
    ]
    for part, root in zip((cell.arms, *cell.hands.values()), roots, strict=True):
        expected = root @ frames.link_frames(part, np.array([by_name[joint] for joint in part.joint_names]))
        for i, link in enumerate(part.link_names):
            np.testing.assert_allclose(data.body(link).xpos, expected[i, :3, 3], atol=1e-6)
            np.testing.assert_allclose(data.body(link).xmat, expected[i, :3, :3].ravel(), atol=1e-6)
            assert model.body(link).mass[0] == pytest.approx(part.mass[i])
            moments = np.linalg.eigvalsh(part.inertia[i])
            np.testing.assert_allclose(np.sort(model.body(link).inertia), moments, rtol=1e-3, atol=1e-10)
    np.testing.assert_allclose([model.joint(name).range for name in cell.joint_names], cell.of_joints("joint_range"))


def test_the_urdfs_shapes_are_the_capsules_and_the_table():
    cell = load_cell("ur5e-wuji")
    model, data = compiled(cell)
    pose(model, data, cell.joint_names, cell.home)
    world = frames.link_frames(cell.arms, cell.arms.home)
    ends = np.concatenate(
        [frames.capsule_ends(cell.arms, world), *(hand_ends(cell.arms, world, h) for h in cell.hands.values())]
    )
    cylinders = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_CYLINDER)
    tips = data.geom_xpos[cylinders] + data.geom_xmat[cylinders, 2::3] * model.geom_size[cylinders, 1:2]
    found = np.c_[2 * data.geom_xpos[cylinders] - tips, tips, model.geom_size[cylinders, 0]]
    for capsule in np.c_[ends.reshape(-1, 6), cell.of_joints("capsule_radius")]:
        assert np.abs(found - capsule).max(1).min() < 1e-6 or np.allclose(capsule[:3], capsule[3:6])
    assert (model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE).sum() == 2 * len(ends)
    table = model.body("cell_table").geomadr[0]
    assert data.geom_xpos[table, 2] + model.geom_size[table, 2] == pytest.approx(cell.table.height)


def test_only_mock_hardware_starts_from_made_up_positions():
    cell = load_cell("rby1-xhand")
    plain, topic, mock = (
        ElementTree.fromstring(to_urdf(cell, hardware=kind, commands_topic="/c", states_topic="/s")).find(
            "ros2_control"
        )
        for kind in (None, "topic", "mock")
    )
    assert plain is None
    assert {param.get("name"): param.text for param in topic.iter("param")} == {
        "joint_commands_topic": "/c",
        "joint_states_topic": "/s",
        "trigger_joint_command_threshold": "-1",
    }
    assert (
        tuple(joint.get("name") for joint in topic.findall("joint[command_interface][state_interface]"))
        == cell.joint_names
    )
    np.testing.assert_allclose([float(param.text) for param in mock.iter("param")], cell.home)


@pytest.mark.parametrize("name", BUILT_IN_CELLS)
def test_the_srdf_leaves_home_free_and_real_collisions_checked(name):
    cell = load_cell(name)
    srdf = ElementTree.fromstring(to_srdf(cell))
    disabled = {frozenset((row.get("link1"), row.get("link2"))) for row in srdf.iter("disable_collisions")}
    model, data = compiled(cell)
    home = {joint.get("name"): float(joint.get("value")) for joint in srdf.find("group_state[@name='home']")}
    assert (
        tuple(home) == tuple(joint.get("name") for joint in srdf.find("group[@name='arms']")) == cell.arms.joint_names
    )
    pose(model, data, home, home.values())
    mujoco.mj_collision(model, data)
    assert {frozenset(model.body(body).name for body in model.geom_bodyid[c.geom]) for c in data.contact} <= disabled
    shaped = list(dict.fromkeys(model.body(body).name for body in model.geom_bodyid))
    assert set().union(*disabled) <= set(shaped)
    capsules = {int(link.rpartition("_")[2]): link for link in shaped if "_capsule_" in link}
    checked = [[i, j] for i, j in combinations(sorted(capsules), 2) if {capsules[i], capsules[j]} not in disabled]
    assert checked == cell.arms.capsule_pairs.tolist()
    palm, other_palm = (hand.link_names[0] for hand in cell.hands.values())
    assert [c for c in sorted(capsules) if {palm, capsules[c]} not in disabled] == cell.arms.hand_pairs["left"].tolist()
    assert not {frozenset(pair) for pair in combinations([palm, other_palm, "cell_table"], 2)} & disabled
    assert {capsules[max(capsules)], "cell_table"} not in disabled


def test_moveits_limits_are_the_cells():
    limits = joint_limits(load_cell("rby1-wuji"))["joint_limits"]
    assert (len(limits), limits["torso_0"]["max_acceleration"]) == (20, 5)
    assert limits["left_arm_4"]["max_velocity"] == pytest.approx(2 * np.pi)


def test_a_users_name_stays_text():
    cell = replace(load_cell("ur5e-wuji"), name='a "<b>" & c')
    assert {ElementTree.fromstring(text).get("name") for text in (to_urdf(cell), to_srdf(cell))} == {cell.name}


def test_rotations_agree_with_scipy_also_at_gimbal_lock_and_half_turns():
    random = np.random.default_rng(0)
    for rpy in [*random.uniform(-4, 4, (50, 3)), *(random.integers(-2, 3, (50, 3)) * np.pi / 2)]:
        matrix = Rotation.from_euler("xyz", rpy).as_matrix()
        np.testing.assert_allclose(frames.from_rpy(rpy), matrix, atol=1e-12)
        np.testing.assert_allclose(Rotation.from_euler("xyz", frames.to_rpy(matrix)).as_matrix(), matrix, atol=1e-12)
        quat = frames.to_quat(matrix)
        np.testing.assert_allclose(Rotation.from_quat(quat, scalar_first=True).as_matrix(), matrix, atol=1e-8)
        np.testing.assert_array_equal(frames.to_quat(matrix + random.normal(0, 1e-16, (3, 3))), quat)


def test_segment_distances_agree_with_bounded_least_squares():
    segments = np.random.default_rng(0).normal(size=(60, 2, 2, 3))
    segments[:10, 1] = segments[:10, 0] + segments[:10, 1, :1]
    segments[10:20, 0, 1] = segments[10:20, 0, 0]
    for (a, b), distance in zip(segments, frames.segment_distance(segments[:, 0], segments[:, 1]), strict=True):
        fit = lsq_linear(np.c_[a[1] - a[0], b[0] - b[1]], b[0] - a[0], (0, 1), "bvls")
        assert distance == pytest.approx(np.linalg.norm(fit.fun), abs=1e-6)
