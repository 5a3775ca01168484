"""The built-in hands against their makers' files, as MuJoCo loads them."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import igl
import mujoco
import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats
from bimanual_core.errors import InputError
from bimanual_core.hand import HandModel
from bimanual_core.hands import BUILT_IN, add_hand, anatomy, load_hand, visual_meshes
from bimanual_core.hands.capsules import capsule_distance, capsule_gap
from bimanual_core.hands.description import DATA, SIDES

ROBOTS = Path(__file__).resolve().parents[3] / "shared" / "robots"
MAKERS = {"wuji": "wuji/mjcf/{}.xml", "xhand": "xhand/urdf/{}.urdf"}
pytestmark = pytest.mark.skipif(not ROBOTS.is_dir(), reason="needs the makers' files in ../shared/robots")


@dataclass
class Pair:
    hand: HandModel
    maker: mujoco.MjModel
    bodies: list[int]
    """The maker's body for each link. MuJoCo fuses a URDF's root link into the world."""
    capsules: Floats
    skins: dict[int, trimesh.Trimesh]
    """The maker's collision meshes by link. These and the capsules are posed as the open hand."""


@pytest.fixture(scope="module", params=[(name, side) for name in BUILT_IN for side in SIDES], ids="-".join)
def pair(request: pytest.FixtureRequest) -> Pair:
    name, side = request.param
    hand, maker = load_hand(name, side), mujoco.MjModel.from_xml_path(str(ROBOTS / MAKERS[name].format(side)))
    bodies = [maker.body(link).id for link in hand.link_names[1:]]
    bodies.insert(0, maker.body_parentid[bodies[0]])
    data = mujoco.MjData(maker)
    data.qpos[:] = anatomy.open_pose(hand)
    mujoco.mj_kinematics(maker, data)
    skins: dict[int, trimesh.Trimesh] = {}
    for geom in np.flatnonzero(maker.geom_contype):
        mesh, link = maker.geom_dataid[geom], bodies.index(maker.geom_bodyid[geom])
        vertices = maker.mesh_vert[maker.mesh_vertadr[mesh] :][: maker.mesh_vertnum[mesh]]
        faces = maker.mesh_face[maker.mesh_faceadr[mesh] :][: maker.mesh_facenum[mesh]]
        shape = trimesh.Trimesh(vertices @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom], faces)
        skins[link] = skins[link] + shape if link in skins else shape
    carriers = np.array(bodies)[hand.capsule_link]
    ends = hand.capsule_ends @ data.xmat[carriers].reshape(-1, 3, 3).swapaxes(1, 2) + data.xpos[carriers, None]
    return Pair(hand, maker, bodies, np.c_[ends.reshape(-1, 6), hand.capsule_radius], skins)


def sample(shape: trimesh.Trimesh, count: int = 2000) -> Floats:
    return np.array(trimesh.sample.sample_surface(shape, count, seed=0)[0])


def distance_to(shape: trimesh.Trimesh, points: Floats) -> Floats:
    squared = igl.point_mesh_squared_distance(np.array(points), np.array(shape.vertices), np.array(shape.faces))[0]
    return np.asarray(np.sqrt(squared))


def test_links_move_as_the_makers_do(pair: Pair) -> None:
    hand, data = pair.hand, mujoco.MjData(pair.maker)
    assert hand.joint_names == tuple(pair.maker.joint(j).name for j in range(pair.maker.njnt))
    low, high = hand.joint_range.T
    for angles in np.random.default_rng(0).uniform(low, high, (5, len(low))):
        data.qpos[:] = angles
        mujoco.mj_kinematics(pair.maker, data)
        frames = anatomy.link_frames(hand, angles)
        np.testing.assert_allclose(frames[:, :3, 3], data.xpos[pair.bodies], atol=1e-6)
        np.testing.assert_allclose(frames[:, :3, :3].reshape(-1, 9), data.xmat[pair.bodies], atol=1e-5)


def test_masses_and_inertias_are_the_makers(pair: Pair) -> None:
    hand, maker = pair.hand, pair.maker
    links = np.flatnonzero(pair.bodies)
    bodies = np.array(pair.bodies)[links]
    axes = Rotation.from_quat(maker.body_iquat[bodies], scalar_first=True).as_matrix()
    inertia = np.einsum("bij,bj,bkj->bik", axes, maker.body_inertia[bodies], axes)
    np.testing.assert_allclose(hand.mass[links], maker.body_mass[bodies], rtol=1e-4)
    np.testing.assert_allclose(hand.center_of_mass[links], maker.body_ipos[bodies], atol=1e-6)
    np.testing.assert_allclose(hand.inertia[links], inertia, rtol=1e-3, atol=1e-9)


def test_limits_and_drives_are_the_makers(pair: Pair) -> None:
    hand, maker = pair.hand, pair.maker
    urdf = ElementTree.parse(ROBOTS / hand.name / "urdf" / f"{hand.side}.urdf")
    speeds = [urdf.findall(f"joint[@name='{name}']/limit")[0].attrib["velocity"] for name in hand.joint_names]
    np.testing.assert_array_equal(hand.max_speed, np.array(speeds, float))
    np.testing.assert_array_equal(hand.joint_range, maker.jnt_range)
    np.testing.assert_array_equal(hand.max_torque, maker.jnt_actfrcrange[:, 1])
    if hand.name == "wuji":
        expected = np.c_[-maker.actuator_biasprm[:, 1:3], maker.dof_armature]
    else:
        expected = np.where(hand.max_torque[:, None] == 1.1, [3, 0.1, 0.001], [1.5, 0.05, 0.001])
    np.testing.assert_allclose(np.c_[hand.kp, hand.kv, hand.armature], expected, rtol=1e-4)


def test_capsules_cover_every_link(pair: Pair) -> None:
    for link, skin in pair.skins.items():
        outside = capsule_distance(sample(skin), pair.capsules).min(1)
        assert np.median(outside) < 0.002, pair.hand.link_names[link]
        # The flange at the wrist, a tenth of the palm's surface, is left bare.
        assert np.percentile(outside, 95 if link else 85) < 0.0055, pair.hand.link_names[link]


def test_capsules_stay_near_the_skin(pair: Pair) -> None:
    rng, skin = np.random.default_rng(0), sum(list(pair.skins.values())[1:], pair.skins[0])
    capsules = pair.capsules[rng.integers(len(pair.capsules), size=10000)]
    outward, along = rng.normal(size=(10000, 3)), rng.uniform(-0.3, 1.3, (10000, 1)).clip(0, 1)
    points = capsules[:, :3] + along * (capsules[:, 3:6] - capsules[:, :3])
    points += outward * capsules[:, 6:] / np.linalg.norm(outward, axis=1, keepdims=True)
    gaps = distance_to(skin, points[capsule_distance(points, pair.capsules).min(1) > -1e-4])
    assert np.percentile(gaps, 95) < 0.005
    assert gaps.max() < 0.008


def test_fingertips_lie_on_the_skin_and_on_the_capsules(pair: Pair) -> None:
    tips = anatomy.keypoints(pair.hand, anatomy.open_pose(pair.hand))[4::4]
    assert np.abs(capsule_distance(tips, pair.capsules).min(1)).max() < 0.001
    for link, tip in zip(pair.hand.keypoint_link[4::4], tips, strict=True):
        assert distance_to(pair.skins[link], tip[None])[0] < 0.002
        end = sample(pair.skins[link].convex_hull)
        end = end[np.linalg.norm(end - tip, axis=1) < 0.012]
        assert np.percentile(np.abs(capsule_distance(end, pair.capsules).min(1)), 90) < 0.002


def test_fingers_of_the_open_hand_do_not_touch(pair: Pair) -> None:
    fingers = np.array(pair.hand.link_finger)[pair.hand.capsule_link]
    others = [(a, b) for a, b in combinations(np.flatnonzero(fingers >= 0), 2) if fingers[a] != fingers[b]]
    assert min(capsule_gap(pair.capsules[a], pair.capsules[b]) for a, b in others) > 0.0009


def test_visual_meshes_are_in_link_frames(pair: Pair) -> None:
    meshes = visual_meshes(pair.hand, ROBOTS / pair.hand.name)
    frames = anatomy.link_frames(pair.hand, anatomy.open_pose(pair.hand))
    assert tuple(meshes) == pair.hand.link_names
    for link, skin in pair.skins.items():
        vertices, faces = meshes[pair.hand.link_names[link]]
        assert faces.max() == len(vertices) - 1
        assert KDTree(anatomy.transform(frames[link], vertices)).query(skin.vertices)[0].max() < 1e-5


def test_visual_meshes_refuses_another_makers_folder() -> None:
    with pytest.raises(InputError, match="no URDF of the left wuji hand"):
        visual_meshes(load_hand("wuji", "left"), ROBOTS / "xhand")


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_built_in_hands_come_from_their_keypoint_maps(name: str, tmp_path: Path) -> None:
    path = add_hand(DATA / f"{name}.toml", tmp_path / "hand.json", root=ROBOTS / name)
    for side in SIDES:
        built, shipped = load_hand(path, side), load_hand(name, side)
        for field in ("origin_pos", "origin_quat", "mass", "inertia", "kp", "kv", "keypoint_link", "keypoint_offset"):
            np.testing.assert_allclose(getattr(built, field), getattr(shipped, field), atol=2e-5, err_msg=field)
        # The palm's fit has many optima of equal worth, and rounding picks among them.
        radii = [hand.capsule_radius[hand.capsule_link > 0] for hand in (built, shipped)]
        np.testing.assert_allclose(radii[0], radii[1], atol=0.001)
