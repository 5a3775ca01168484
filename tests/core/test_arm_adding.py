"""Adding an arm from its URDF, as a user does."""

import json

import numpy as np
import pytest
import trimesh

from bimanual_core.cells import add_arm, load_arm, load_cell
from bimanual_core.cells.enclose import enclose
from bimanual_core.cells.frames import frame, from_quat, link_frames
from bimanual_core.errors import InputError
from bimanual_core.hands.capsules import capsule_distance


def link(name, length):
    return f"""<link name="{name}">
      <inertial><mass value="1"/><inertia ixx=".01" ixy="0" ixz="0" iyy=".01" iyz="0" izz=".001"/></inertial>
      <collision><origin xyz="0 0 {length / 2}"/><geometry><box size=".04 .04 {length}"/></geometry></collision>
    </link>"""


def joint(name, parent, child, height, kind="revolute", rpy="0 0 0"):
    return f"""<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>
      <origin xyz="0 0 {height}" rpy="{rpy}"/><axis xyz="0 1 0"/><limit lower="-3" upper="3" effort="50" velocity="2"/>
    </joint>"""


URDF = f"""<robot name="stick">
  {link("foot", 0.1)}{link("upper", 0.3)}{link("lower", 0.3)}{link("wrist", 0.1)}<link name="tool"/>{link("jaw", 0.2)}
  {joint("shoulder", "foot", "upper", 0.15)}{joint("elbow", "upper", "lower", 0.3)}
  {joint("bend", "lower", "wrist", 0.3)}
  {joint("end", "wrist", "tool", 0.1, "fixed", "0 -1.57079632679 0")}{joint("grip", "tool", "jaw", 0, "prismatic")}
</robot>"""
MAP = """urdf = "stick.urdf"
base = "foot"
flange = "tool"
flange_axis = "x"
remove = ["jaw"]
lag_s = 0.05
capsules = { "*" = 1 }
[joints]
"*" = { kp = 1000 }
bend = { kp = 200, max_acceleration = 4 }
"""
CELL = """extends: ur5e-wuji
obstacles: {left_pedestal: null}
arms:
  left: {model: stick.json, base: {pos: [0, 0.4, 0.75], rpy: [0, 0, 0]}, home: [0, 1, 0]}
"""


def added(folder, urdf=URDF, arm_map=MAP):
    (folder / "stick.urdf").write_text(urdf)
    (folder / "stick.toml").write_bytes(arm_map.replace("\n", "\r\n").encode("utf-8-sig"))
    return add_arm(folder / "stick.toml", folder / "stick.json")


@pytest.fixture(scope="module")
def stick(tmp_path_factory):
    return added(tmp_path_factory.mktemp("my arm"))


def test_an_added_arm_has_the_maps_figures_and_no_gripper(stick):
    arm = load_arm(stick)
    assert (arm.name, arm.joint_names) == ("stick", ("shoulder", "elbow", "bend"))
    np.testing.assert_allclose([arm.kp, arm.kv, arm.max_acceleration], [[1000, 1000, 200], [50, 50, 10], [10, 10, 4]])
    np.testing.assert_array_equal(arm.mass, [1, 1, 1, 1])
    assert arm.capsule_radius.max() < 0.035
    assert arm.close_pairs.tolist() == [[0, 1], [1, 2], [2, 3]]


def test_an_added_arm_works_in_a_cell_beside_a_ur(stick):
    (stick.parent / "cell.yaml").write_text(CELL)
    cell = load_cell(stick.parent / "cell.yaml")
    assert [device.driver for device in cell.devices] == [None, "ur", "wuji", "wuji"]
    assert (cell.arms.chain("left"), cell.arms.chain("right")) == ([0, 1, 2], [3, 4, 5, 6, 7, 8])
    mount = cell.arms.mounts["left"]
    palm = link_frames(cell.arms, cell.arms.home)[mount.link] @ frame(mount.pos, from_quat(mount.quat))
    np.testing.assert_allclose(palm[:3, 3], [0.43 * np.sin(1), 0.4, 1.2 + 0.43 * np.cos(1)], atol=1e-6)
    np.testing.assert_allclose(palm[:3, 2], [np.sin(1), 0, np.cos(1)], atol=1e-6)


def test_a_driver_for_another_robot_is_refused(stick):
    (stick.parent / "driven.yaml").write_text(CELL.replace("model:", "driver: ur, model:"))
    with pytest.raises(InputError, match="cannot drive the 3 joints"):
        load_cell(stick.parent / "driven.yaml")


def test_an_edited_description_is_checked(stick, tmp_path):
    content = json.loads(stick.read_text())
    content["joints"][0]["kp"] = 0
    (tmp_path / "edited.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="must be positive"):
        load_arm(tmp_path / "edited.json")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("flange_axis", "flang_axis", "'flange_axis'"),
        ('flange = "tool"', 'flange = "tol"', "no link 'tol'. The nearest is 'tool'"),
        ('flange = "tool"', 'flange = "foot"', "no joint moves"),
        ('flange = "tool"', 'flange = { left = "tool" }', "flange.right is missing"),
        ('flange = "tool"', 'flange = { left = "tool", right = "tool" }', "same link"),
        ('flange = "tool"', 'flange = "jaw"', "'grip' is prismatic"),
        ('remove = ["jaw"]', 'remove = ["wrist"]', "moves a hand"),
        ("bend = {", "bent = {", "joints.bent matches nothing"),
        ("kp = 200", "kp = nan", "not a finite number"),
        ("lag_s = 0.05", "lag_s = 50", "seconds"),
        ("lag_s = 0.05", "lag_s = ", "TOML"),
        ("lag_s = 0.05", 'never_touch = { foot = ["lowr"] }', "'lower'"),
        ("lag_s = 0.05", "sway = { grip = 0.1 }", "sway.grip"),
        ('"stick.urdf"', '"absent.urdf"', "absent.urdf"),
        ('upper="3"', 'upper="170"', "radians"),
        (".04 .04 0.3", "40 40 300", "300 m long"),
        ('<mass value="1"/>', '<mass value="0"/>', "no mass"),
    ],
)
def test_a_bad_map_or_urdf_is_refused_and_writes_nothing(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        added(tmp_path, URDF.replace(old, new), MAP.replace(old, new))
    assert not (tmp_path / "stick.json").exists()


def test_the_output_cannot_replace_the_urdf(stick):
    with pytest.raises(InputError, match="its own source"):
        add_arm(stick.with_suffix(".toml"), stick.with_suffix(".urdf"))


def test_a_capsule_is_recovered_from_its_surface():
    (capsule,) = enclose(trimesh.creation.capsule(height=0.3, radius=0.05), 1)
    np.testing.assert_allclose([*np.abs(capsule[:6]), capsule[6]], [0, 0, 0.15, 0, 0, 0.15, 0.05], atol=0.002)


@pytest.mark.parametrize("seed", range(2))
def test_capsules_contain_whole_triangles_of_any_shape(seed):
    shape = trimesh.convex.convex_hull(np.random.default_rng(seed).normal(0, [0.02, 0.06, 0.1], (12, 3)))
    points = trimesh.sample.sample_surface(shape, 20_000, seed=0)[0]
    assert capsule_distance(points, enclose(shape, 2)).min(1).max() <= 0
