"""The built-in arms against their makers' figures, read without the product's URDF reader."""

import math
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
import trimesh
import yaml
from scipy.spatial.transform import Rotation

from bimanual_core.cells import load_arm, load_cell
from bimanual_core.cells.frames import capsule_ends, frame, from_quat, link_frames, moved
from bimanual_core.hands.capsules import capsule_distance

ROBOTS = Path(__file__).resolve().parents[3] / "shared" / "robots"
needs_makers = pytest.mark.skipif(not ROBOTS.is_dir(), reason="needs the makers' files in ../shared/robots")

UR5E_DH = [(0.1625, 0, 90), (0, -0.425, 0), (0, -0.3922, 0), (0.1333, 0, 90), (0.0997, 0, -90), (0.0996, 0, 0)]
"""d, a and alpha, as Universal Robots publishes them."""
UR_LINKS = ["base", "shoulder", "upper_arm", "forearm", "wrist_1", "wrist_2", "wrist_3"]
UR_MESH_RPY = [(0, 0, 180)] * 2 + [(90, 0, -90)] * 2 + [(90, 0, 0), (0, 0, 0), (90, 0, 0)]
UR_MESH_Z = [0, 0, 0.138, 0.007, -0.127, -0.0997, -0.0989]


def ur_config(name):
    return yaml.safe_load((ROBOTS / "ur5e/config" / name).read_text().replace("!degrees", ""))


def ur_mesh(link):
    mesh = trimesh.load_mesh(ROBOTS / "ur5e/meshes/collision" / f"{UR_LINKS[link].replace('_', '')}.stl")
    rotation = Rotation.from_euler("xyz", UR_MESH_RPY[link], degrees=True).as_matrix()
    return mesh.apply_transform(frame([0, 0, UR_MESH_Z[link]], rotation))


def surface(mesh):
    return np.vstack([mesh.vertices, trimesh.sample.sample_surface(mesh, 2000, seed=0)[0]])


def capsules_of(arm, link, ends):
    return np.c_[ends.reshape(-1, 6), arm.capsule_radius][arm.capsule_link == link]


def test_both_ur5e_of_a_cell_follow_the_published_dh_parameters(tmp_path):
    pos, rpy = [-0.5, -1, 0.9], [0.1, -0.2, 2]
    base = f"{{base: {{pos: {pos}, rpy: {rpy}}}}}"
    for side, start in (("left", 0), ("right", 6)):
        (tmp_path / "cell.yaml").write_text(f"extends: ur5e-wuji\narms: {{{side}: {base}}}")
        arms = load_cell(tmp_path / "cell.yaml").arms
        for angles in np.random.default_rng(0).uniform(-3, 3, (5, 12)):
            expected = frame(pos, Rotation.from_euler("xyz", rpy).as_matrix())
            for angle, (d, a, alpha) in zip(angles[start:], UR5E_DH, strict=False):
                rotation = Rotation.from_euler("ZX", [angle, math.radians(alpha)]).as_matrix()
                expected = expected @ frame([a * math.cos(angle), a * math.sin(angle), d], rotation)
            np.testing.assert_allclose(link_frames(arms, angles)[arms.mounts[side].link], expected, atol=1e-6)


@needs_makers
def test_the_ur5e_has_its_makers_limits_masses_and_kinematics(tmp_path):
    arm, limits = load_arm("ur5e"), ur_config("joint_limits.yaml")["joint_limits"]
    assert arm.joint_names == tuple(limits)
    makers = np.array(
        [[row[key] for key in ("min_position", "max_position", "max_velocity")] for row in limits.values()]
    )
    np.testing.assert_allclose(np.c_[arm.joint_range, arm.max_speed], np.radians(makers))
    np.testing.assert_array_equal(arm.max_torque, [row["max_effort"] for row in limits.values()])
    physical = ur_config("physical_parameters.yaml")["inertia_parameters"]
    for i, name in enumerate(UR_LINKS[1:], 1):
        assert arm.mass[i] == physical[f"{name}_mass"]
        np.testing.assert_allclose(arm.center_of_mass[i], list(physical["center_of_mass"][f"{name}_cog"].values()))
        turned = Rotation.from_euler("xyz", list(physical["rotation"][name].values())).as_matrix()
        tensor = np.diag([physical["tensor"][name][key] for key in ("ixx", "iyy", "izz")])
        np.testing.assert_allclose(arm.inertia[i], turned @ tensor @ turned.T, atol=1e-8)
    nominal = ROBOTS / "ur5e/config/default_kinematics.yaml"
    (tmp_path / "cell.yaml").write_text(f"extends: ur5e-wuji\narms: {{left: {{kinematics: '{nominal}'}}}}")
    ours, theirs = (link_frames(load_cell(name).arms, np.ones(12)) for name in ("ur5e-wuji", tmp_path / "cell.yaml"))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@needs_makers
@pytest.mark.parametrize("link", range(7), ids=UR_LINKS)
def test_the_ur5es_capsules_contain_its_meshes_tightly(link):
    arm, points = load_arm("ur5e"), surface(ur_mesh(link))
    capsules = capsules_of(arm, link, arm.capsule_ends)
    assert capsule_distance(points, capsules).min(1).max() <= 0
    directions = trimesh.creation.icosphere(3).vertices
    reach = (capsules[:, :6].reshape(-1, 2, 3) @ directions.T + capsules[:, 6, None, None]).max((0, 1))
    lost = reach - (points @ directions.T).max(0)
    assert lost.mean() < (0.006 if link >= 4 else 0.02)
    assert lost.max() < (0.025 if link >= 4 else 0.05)


@needs_makers
def test_the_ur5es_forearm_and_second_wrist_link_stay_in_different_layers():
    """This is why the description does not keep their capsules apart."""
    angles = np.zeros((360, 6))
    angles[:, 4] = np.radians(np.arange(360))
    world = link_frames(load_arm("ur5e"), angles)
    wrist = moved((np.linalg.inv(world[:, 3]) @ world[:, 5])[:, None], ur_mesh(5).vertices)
    assert wrist[..., 2].min() - ur_mesh(3).vertices[:, 2].max() > 0.005


@pytest.fixture(scope="module")
def rby1():
    """The maker's URDF in MuJoCo without its shapes, and each link's mesh file."""
    robot, meshes = ElementTree.parse(ROBOTS / "rby1/model.urdf").getroot(), {}
    for link in robot.findall("link"):
        meshes[link.get("name")] = (
            ROBOTS / "rby1" / link.find("visual/geometry/mesh").get("filename").replace(".dae", ".glb")
        )
        link[:] = link.findall("inertial")
    robot[:] = [*robot.findall("link"), *robot.findall("joint")]
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, encoding="unicode"))
    spec.compiler.fusestatic, spec.compiler.balanceinertia = False, True
    return robot, spec.compile(), meshes


def posed(model, angles):
    data = mujoco.MjData(model)
    for name, angle in angles.items():
        data.joint(name).qpos = angle
    mujoco.mj_forward(model, data)
    return data


@needs_makers
def test_the_rby1_has_its_makers_kinematics_limits_and_masses(rby1):
    robot, model, _ = rby1
    arm = load_arm("rby1")
    counts = {"torso": 6, "left_arm": 7, "right_arm": 7}
    assert arm.joint_names == tuple(f"{part}_{i}" for part, count in counts.items() for i in range(count))
    limits = [robot.find(f"joint[@name='{name}']/limit") for name in arm.joint_names]
    makers = [
        [float(limit.get(key)) for key in ("lower", "upper", "velocity", "effort", "acceleration")] for limit in limits
    ]
    np.testing.assert_array_equal(np.c_[arm.joint_range, arm.max_speed, arm.max_torque, arm.max_acceleration], makers)
    kept = [body for body in range(model.nbody) if not model.body(body).name.startswith("ee_")]
    assert arm.mass.sum() == pytest.approx(model.body_mass[kept].sum())
    for angles in np.random.default_rng(0).uniform(*arm.joint_range.T, (5, 20)):
        data, world = posed(model, dict(zip(arm.joint_names, angles, strict=True))), link_frames(arm, angles)
        np.testing.assert_allclose(world[:, :3, 3], [data.body(name).xpos for name in arm.link_names], atol=1e-6)
        np.testing.assert_allclose(
            arm.mass @ moved(world, arm.center_of_mass), model.body_mass[kept] @ data.xipos[kept], atol=1e-4
        )
        for side, flange in arm.flanges.items():
            ours, theirs = world[flange.link] @ frame(flange.pos, from_quat(flange.quat)), data.body(f"ee_{side}")
            np.testing.assert_allclose(ours[:3, 3], theirs.xpos, atol=1e-6)
            np.testing.assert_allclose(ours[:3, :3], theirs.xmat.reshape(3, 3) * [1, -1, -1], atol=1e-6)


@needs_makers
def test_the_rby1s_capsules_contain_its_meshes_with_the_head_turned(rby1):
    _, model, meshes = rby1
    arm = load_arm("rby1")
    angles = np.random.default_rng(1).uniform(*arm.joint_range.T)
    data = posed(model, {**dict(zip(arm.joint_names, angles, strict=True)), "head_0": -0.3, "head_1": 0.2})
    ends = capsule_ends(arm, link_frames(arm, angles))
    for name in (name for name in meshes if not name.startswith("ee_")):
        carrier = model.body(name)
        while carrier.name not in arm.link_names:
            carrier = model.body(carrier.parentid[0])
        points = surface(trimesh.load_mesh(meshes[name])) @ data.body(name).xmat.reshape(3, 3).T + data.body(name).xpos
        capsules = capsules_of(arm, arm.link_names.index(carrier.name), ends)
        assert capsule_distance(points, capsules).min(1).max() < 1e-6, name
