"""Adding a hand, on a generated URDF: a right hand with fingers along z and the palm facing x."""

from pathlib import Path

import numpy as np
import pytest
import trimesh

from bimanual_core.errors import InputError
from bimanual_core.hand import HandModel
from bimanual_core.hands import add_hand, anatomy, check_hand, load_hand, visual_meshes
from bimanual_core.hands.description import FINGERS

MOUNTS = dict(zip(FINGERS, ("0.015 0.045 0.03", *(f"0 {y} 0.09" for y in (0.03, 0.01, -0.01, -0.03))), strict=True))
PALM = '<origin xyz="0 0 0.04"/><geometry><box size="0.02 0.08 0.08"/></geometry>'
BONE = '<origin xyz="0 0 0.025"/><geometry><cylinder radius="0.008" length="0.045"/></geometry>'
TIP = '<geometry><mesh filename="package://toy/meshes/tip.stl" scale="0.001 0.001 0.001"/></geometry>'
MAP = """
urdf = { right = "toy/urdf/right.urdf" }
palm = "palm"
palm_capsules = 4

[fingertips]
thumb = "thumb_end"
index = "index_end"
middle = "middle_end"
ring = "ring_end"
little = { link = "little_2", offset = [0, 0, 0.047] }

[keypoints]
wrist = { link = "palm", offset = { right = [0, 0, -0.01] } }

[gains]
"thumb_*" = { kp = 2.5 }
"""


def link(name: str, shape: str) -> str:
    inertia = '<inertia ixx="2e-6" iyy="2e-6" izz="2e-6" ixy="0" ixz="0" iyz="0"/>'
    inertial = f'<inertial><mass value="0.02"/>{inertia}</inertial>'
    return f'<link name="{name}">{inertial}<collision>{shape}</collision></link>'


def joint(parent: str, child: str, xyz: str, axis: str = "") -> str:
    ends = f'<parent link="{parent}"/><child link="{child}"/><origin xyz="{xyz}"/>'
    if not axis:
        return f'<joint name="{child}" type="fixed">{ends}</joint>'
    limit = '<limit lower="0" upper="1.6" effort="0.5" velocity="8"/>'
    return f'<joint name="{child}" type="revolute"><axis xyz="{axis}"/>{limit}{ends}</joint>'


def write_hand(folder: Path, old: str = "", new: str = "") -> Path:
    """The toy hand's package and its map, with one piece of their text replaced."""
    parts = ['<link name="mount"/>', joint("mount", "palm", "0 0 0.1", "0 0 1"), link("palm", PALM)]
    for finger in MOUNTS:
        base, mount, axis = "palm", MOUNTS[finger], "0 1 0"
        if finger == "thumb":
            parts += ['<link name="thumb_0"/>', joint("palm", "thumb_0", mount, "0 1 0")]
            base, mount, axis = "thumb_0", "0 0 0", "1 0 0"
        parts += [link(f"{finger}_1", BONE), joint(base, f"{finger}_1", mount, axis)]
        parts += [link(f"{finger}_2", BONE.replace("0.025", "0.02").replace("0.045", "0.04"))]
        parts += [joint(f"{finger}_1", f"{finger}_2", "0 0 0.05", axis)]
        parts += [link(f"{finger}_end", TIP), joint(f"{finger}_2", f"{finger}_end", "0 0 0.04")]
    urdf = f'<robot name="toy">{"".join(parts)}</robot>'
    assert old in urdf + MAP
    for name in ("urdf", "meshes"):
        (folder / "toy" / name).mkdir(parents=True)
    trimesh.creation.icosphere(2, radius=8).export(folder / "toy/meshes/tip.stl")
    (folder / "toy/urdf/right.urdf").write_text(urdf.replace(old, new))
    (folder / "toy.toml").write_text(MAP.replace(old, new))
    return folder / "toy.toml"


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("main gauche é")


@pytest.fixture(scope="module")
def toy(folder: Path) -> HandModel:
    return load_hand(add_hand(write_hand(folder), folder / "out" / "toy.json"), "right")


def test_the_hand_starts_at_the_palm_and_is_sound(toy: HandModel) -> None:
    assert (toy.name, toy.link_names[0], len(toy.joint_names)) == ("toy", "palm", 11)
    assert check_hand(toy) == []


def test_fixed_links_are_merged(toy: HandModel) -> None:
    distal = toy.link_names.index("index_2")
    assert toy.mass[distal] == pytest.approx(0.04)
    np.testing.assert_allclose(toy.center_of_mass[distal], [0, 0, 0.02])
    np.testing.assert_allclose(toy.inertia[distal], np.diag([2e-5, 2e-5, 4e-6]))


def test_a_link_without_mass_gets_a_little(toy: HandModel) -> None:
    knuckle = toy.link_names.index("thumb_0")
    assert 0 < toy.mass[knuckle] < 0.001
    assert np.linalg.eigvalsh(toy.inertia[knuckle]).min() > 0


def test_keypoints_are_given_or_derived(toy: HandModel) -> None:
    points = anatomy.keypoints(toy, anatomy.open_pose(toy))
    np.testing.assert_allclose(points[[0, 20]], [[0, 0, -0.01], [0, -0.03, 0.187]], atol=1e-9)
    np.testing.assert_allclose(points[5:9], [[0, 0.03, z] for z in (0.09, 0.14, 0.1626, 0.188)], atol=3e-4)


def test_each_segment_gets_one_capsule_of_its_own_radius(toy: HandModel) -> None:
    assert np.bincount(toy.capsule_link).tolist() == [4, 0] + [1] * 10
    np.testing.assert_allclose(toy.capsule_radius[4:], 0.008, atol=0.001)


def test_gains_come_from_the_map_or_the_torque_limit(toy: HandModel) -> None:
    np.testing.assert_allclose(toy.kp, [2.5] * 3 + [1.5] * 8)


def test_collision_shapes_stand_in_for_missing_visuals(toy: HandModel, folder: Path) -> None:
    vertices, _ = visual_meshes(toy, folder)["index_2"]
    np.testing.assert_allclose([vertices.min(0), vertices.max(0)], [[-0.008, -0.008, 0], [0.008, 0.008, 0.048]], 1e-3)


RING = '"ring_2" type="revolute"><axis xyz="0 1 0"/>'


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (RING, RING.replace("0 1 0", "0 -1 0"), "'ring_2' has a wrong axis: it bends the ring finger backwards"),
        (RING, RING.replace("0 1 0", "1 0 0"), "'ring_2' has a wrong axis: it bends the ring finger sideways"),
        (RING, RING.replace("0 1 0", "0 0 1"), "'ring_2' has a wrong axis: it twists the ring finger"),
        (RING, RING.replace("0 1 0", "0 0 0"), "axis of joint 'ring_2' is zero"),
        (RING, RING.replace("revolute", "prismatic"), "'ring_2' is prismatic"),
        (RING, RING + '<mimic joint="ring_1"/>', "'ring_2' mimics another"),
        ("0 -0.03 0.09", "0 -0.15 0.09", "little finger is unreachable"),
        ('ring = "ring_end"', 'ring = "palm"', "ring finger is unreachable"),
        ('ring = "ring_end"', 'ring = "middle_end"', "middle and ring fingers share joint 'middle_1'"),
        ('"middle_end"\nring = "ring_end"', '"ring_end"\nring = "middle_end"', "not in the order"),
        ('ring = "ring_end"', 'ring = "ring_tip"', "not a link on the palm.*ring_end"),
        ('ring = "ring_end"', "", "fingertips lacks ring"),
        ("[0, 0, 0.047]", "[0, 0, 0.065]", "little fingertip lies 1. mm outside"),
        ("[0, 0, 0.047]", "[0, 0]", "three numbers"),
        ('palm = "palm"', 'palm = "hand"', "no link 'hand'"),
        ("palm_capsules", "capsules", "unknown key 'capsules'"),
        ("thumb_*", "pouce_*", "match no joint"),
        ("[gains]", "[gains", "cannot be read as TOML"),
        ("</robot>", "", "cannot be read as a URDF"),
        ("meshes/tip.stl", "meshes/top.stl", "top.stl' is missing"),
        (' scale="0.001 0.001 0.001"', "", "not in metres"),
        ('upper="1.6"', 'upper="90"', "not in radians"),
        ('effort="0.5"', 'effort="0"', "positive torque limit"),
        ('<mass value="0.02"/>', '<mass value="0"/>', "'palm' has no mass"),
        ('radius="0.008"', 'radius="${radius}"', "xacro"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path: Path, old: str, new: str, cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        add_hand(write_hand(tmp_path, old, new), tmp_path / "toy.json")
    assert not (tmp_path / "toy.json").exists()
