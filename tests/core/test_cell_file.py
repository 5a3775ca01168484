"""Cell files as users write them."""

import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from bimanual_core.cells import BUILT_IN_CELLS, cell_from_dict, cell_to_dict, differences, fingerprint, load_cell
from bimanual_core.cells.frames import frame, from_quat, link_frames, moved
from bimanual_core.cells.home import home_gaps
from bimanual_core.errors import InputError
from bimanual_core.hands import load_hand
from bimanual_core.hands.anatomy import keypoints, open_pose, palm_normal
from bimanual_core.hands.description import DATA as HANDS

CALIBRATION = """\
kinematics:
  shoulder: {x: 0, y: 0, z: 0.16262, roll: -0, pitch: 0, yaw: 1e-07}
  upper_arm: {x: 0.0001, y: 0, z: 0, roll: 1.5701, pitch: 0, yaw: -2.5e-06}
  forearm: {x: -0.42531, y: 0, z: 0, roll: 3.1409, pitch: 3.1411, yaw: 3.14159}
  wrist_1: {x: -0.39241, y: -0.0005, z: 0.13371, roll: 0.004, pitch: 0.001, yaw: 0}
  wrist_2: {x: 0, y: -0.09968, z: 0.0001, roll: 1.5697, pitch: 0, yaw: 0}
  wrist_3: {x: 0, y: 0.09955, z: 0, roll: 1.5712, pitch: 3.141592653589793, yaw: 3.141592653589793}
  hash: calib_123
"""


@pytest.fixture
def cell_of(tmp_path):
    def load(text, extends="ur5e-xhand"):
        (tmp_path / "lab.yaml").write_text(f"extends: {extends}\n{text}\n")
        return load_cell(tmp_path / "lab.yaml")

    return load


def device(cell, name):
    return next(device for device in cell.devices if device.name == name)


def palm_frame(cell, side, angles):
    mount = cell.arms.mounts[side]
    return link_frames(cell.arms, angles)[mount.link] @ frame(mount.pos, from_quat(mount.quat))


@pytest.mark.parametrize("name", BUILT_IN_CELLS)
def test_a_built_in_cell_is_clear_at_home_and_has_no_addresses(name):
    cell = load_cell(name)
    assert cell.name == name
    assert min(home_gaps(cell))[0] > 0.04
    assert tuple(joint for device in cell.devices for joint in device.joint_names) == cell.joint_names
    assert [device.address for device in cell.devices] == [None] * len(cell.devices)
    assert all(device.driver for device in cell.devices)


@pytest.mark.parametrize("name", ["rby1-wuji", "rby1-xhand"])
def test_hanging_arms_have_their_fingers_down_and_their_palms_inwards(name):
    cell = load_cell(name)
    for side, inwards in (("left", -1), ("right", 1)):
        hand, palm = cell.hands[side], palm_frame(cell, side, np.zeros(20))
        points = moved(palm, keypoints(hand, open_pose(hand)))
        assert (points[9] - points[0])[2] < -0.98 * np.linalg.norm(points[9] - points[0])
        assert (palm[:3, :3] @ palm_normal(hand))[1] * inwards > 0.95
        assert points[4, 0] > points[20, 0]


def test_loading_a_cell_imports_nothing_heavy():
    heavy = "{'scipy', 'trimesh', 'mujoco', 'numba'}"
    code = f"import sys, bimanual_core.cells as c; c.load_cell('rby1-wuji'); sys.exit(len({heavy} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", BUILT_IN_CELLS)
def test_a_stored_cell_comes_back_exactly(name):
    cell = load_cell(name)
    back = cell_from_dict(json.loads(json.dumps(cell_to_dict(cell), allow_nan=False)), "run")

    def assert_same(first, second):
        assert type(first) is type(second)
        if hasattr(first, "items") or hasattr(first, "__dataclass_fields__"):
            first, second = (dict(value) if hasattr(value, "items") else vars(value) for value in (first, second))
            assert first.keys() == second.keys()
            first, second = tuple(first.values()), tuple(second[key] for key in first)
        if isinstance(first, tuple):
            for pair in zip(first, second, strict=True):
                assert_same(*pair)
        else:
            np.testing.assert_array_equal(first, second, strict=True)

    assert_same(cell, back)
    assert fingerprint(back) == fingerprint(cell)


def test_a_stored_cell_neither_reveals_nor_accepts_addresses_and_commands(cell_of):
    content = cell_to_dict(cell_of("hands: {left: {address: /dev/secret, python: sudo /opt/secret/python}}"))
    assert "secret" not in json.dumps(content)
    content["devices"][2] |= {"address": "elsewhere", "settings": {"python": "a command"}}
    assert (cell_from_dict(content).devices[2].address, cell_from_dict(content).devices[2].settings["python"]) == (
        None,
        "",
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content.update(version=2), "Upgrade"),
        (lambda content: content.pop("table"), "lacks 'table'"),
        (lambda content: content["devices"].pop(), "one device"),
        (lambda content: content["arms"]["capsule_pairs"].append([0, 999]), "does not exist"),
        (lambda content: content["arms"]["joints"][0].update(max_speed=math.nan), "finite"),
    ],
)
def test_a_damaged_stored_cell_is_refused(damage, message):
    content = cell_to_dict(load_cell("ur5e-wuji"))
    damage(content)
    with pytest.raises(InputError, match=f"^run.json: .*{message}"):
        cell_from_dict(content, "run.json")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("table: {height: 0.7001}", "the table"),
        ("obstacles: {lamp: {center: [3, 0, 2], size: [0.1, 0.1, 0.1]}}", "the obstacles"),
        ("obstacles: {left_pedestal: null}", "the obstacles"),
        ("arms: {left: {base: {rpy: [0, 0, 3.14]}}}", "the arms' kinematics"),
        ("arms: {left: {acceleration_scale: 0.5}}", "the arms' limits"),
        ("arms: {left: {joint_range: {elbow_joint: [-3, 3]}}}", "the arms' limits"),
        ("arms: {right: {lookahead_s: 0.1}}", "the arms' gains"),
        ("arms: {right: {payload_kg: 2}}", "the right arm's payload_kg"),
        ("arms: {left: {home: !degrees [0, -90, 90, -180, -90, 0]}}", "the home pose"),
        ("hands: {left: {mount: {adapter_length: 0.031}}}", "the left hand's mount"),
        ("hands: {left: {ki: 1}}", "the left hand's ki"),
        ("hands: {right: {lag_s: 0.02}}", "the right hand's lag"),
        ("hands: {right: {model: wuji}}", "the right hand's joints"),
    ],
)
def test_what_shapes_motion_changes_the_fingerprint_and_is_named(cell_of, change, named):
    cell, built_in = cell_of(change), load_cell("ur5e-xhand")
    assert fingerprint(cell) != fingerprint(built_in)
    assert named in differences(cell, built_in)


def test_what_only_the_operator_needs_keeps_the_fingerprint(cell_of):
    cell = cell_of(
        "name: Lab 2\nobject_mass_kg: {mug: 0.3}\nobstacles:\n  # lamp: ...\n"
        "arms: {left: {address: a, max_force_n: 30, max_tracking_error: 0.02}}\n"
        "hands: {left: {address: b, python: sudo python3.10}}"
    )
    assert (fingerprint(cell), differences(cell, load_cell("ur5e-xhand"))) == (fingerprint(load_cell("ur5e-xhand")), [])
    assert (cell.name, dict(cell.object_mass_kg)) == ("Lab 2", {"mug": 0.3})
    assert (device(cell, "left_arm").max_force_n, device(cell, "left_arm").max_tracking_error) == (30, 0.02)


def test_the_same_numbers_reach_the_device_and_the_simulation(cell_of):
    cell = cell_of(
        "arms: {left: {lookahead_s: 0.08, speed_scale: 0.5, max_acceleration: 20}}\n"
        "hands: {left: {model: wuji, cutoff_hz: 5}, right: {kp: 450, torque_limit: 175}}"
    )
    assert device(cell, "left_arm").settings["lookahead_s"] == 0.08
    np.testing.assert_allclose(cell.arms.kv / cell.arms.kp, [0.08] * 6 + [0.03] * 6)
    np.testing.assert_allclose(cell.arms.max_speed, [math.pi / 2] * 6 + [math.pi] * 6, atol=1e-8)
    np.testing.assert_allclose(cell.arms.max_acceleration[:6], [15] * 3 + [20] * 3)
    assert dict(device(cell, "left_hand").settings) == {"side": "left", "cutoff_hz": 5}
    assert cell.hand_lag_s["left"] == pytest.approx(0.0318, abs=1e-4)
    np.testing.assert_allclose(cell.hands["right"].kp, 2 * load_hand("xhand", "right").kp)
    np.testing.assert_allclose(cell.hands["right"].max_torque, load_hand("xhand", "right").max_torque / 2)


def test_the_default_payload_is_the_hand_and_its_adapter(cell_of):
    near, far = (
        device(
            cell_of(f"hands: {{left: {{mount: {{adapter_length: {length}, adapter_mass_kg: 0}}}}}}"), "left_arm"
        ).settings
        for length in (0.03, 0.13)
    )
    assert near["payload_kg"] == pytest.approx(load_hand("xhand", "left").mass.sum(), abs=1e-3)
    assert 0.07 < near["payload_center"][2] < 0.13
    np.testing.assert_allclose(np.subtract(far["payload_center"], near["payload_center"]), [0, 0, 0.1], atol=2e-4)


def test_a_measured_mount_is_the_palms_pose_on_the_flange(cell_of):
    mount = cell_of("hands: {left: {mount: {pos: [0.01, 0, 0.05], rpy: !degrees [180, 0, 0]}}}").arms.mounts["left"]
    np.testing.assert_allclose([*mount.pos, *mount.quat], [0.01, 0, 0.05, 0, 1, 0, 0], atol=1e-9)


def test_factory_kinematics_apply_by_path_or_inline_to_one_arm(cell_of, tmp_path):
    (tmp_path / "my lab").mkdir()
    (tmp_path / "my lab" / "left.yaml").write_text(CALIBRATION)
    (tmp_path / "my lab" / "base.yaml").write_text("extends: ur5e-xhand\narms: {left: {kinematics: left.yaml}}")
    cell, nominal = cell_of("", extends="my lab/base.yaml"), load_cell("ur5e-xhand")
    assert differences(cell, cell_of(yaml.safe_dump({"arms": {"left": yaml.safe_load(CALIBRATION)}}))) == []
    np.testing.assert_array_equal(cell.arms.origin_pos[3], [-0.39241, -0.0005, 0.13371])
    left, right = (
        palm_frame(cell, side, cell.arms.home) - palm_frame(nominal, side, cell.arms.home) for side in cell.hands
    )
    assert 1e-4 < np.linalg.norm(left[:3, 3]) < 5e-3
    assert not right.any()


def test_another_models_kinematics_are_refused(cell_of, tmp_path):
    (tmp_path / "ur10e.yaml").write_text(CALIBRATION.replace("-0.42531", "-0.6127"))
    with pytest.raises(InputError, match=r"ur10e.yaml: kinematics.forearm is 187.7 mm"):
        cell_of("arms: {left: {kinematics: ur10e.yaml}}")


def test_a_hand_from_a_file_has_no_driver_and_gets_unique_names(cell_of, tmp_path):
    (tmp_path / "mine.json").write_text((HANDS / "wuji.json").read_text().replace("left_", "").replace("right_", ""))
    cell = cell_of("hands: {left: {model: mine.json}, right: {model: mine.json, driver: wuji}}")
    assert cell.joint_names == load_cell("ur5e-wuji").joint_names
    assert [device.driver for device in cell.devices] == ["ur", "ur", None, "wuji"]


def test_two_arms_are_always_checked_against_each_other():
    arms = load_cell("ur5e-wuji").arms
    half = len(arms.capsule_link) // 2
    across = {(i, j) for i in range(half) for j in range(half, 2 * half) if arms.capsule_link[[i, j]].any()}
    assert across <= set(map(tuple, arms.capsule_pairs.tolist()))
    assert set(range(half, 2 * half)) <= set(arms.hand_pairs["left"].tolist())


@pytest.mark.parametrize("address", ["0123", "1e3", "1_000", "no", "12:30:45", "0x1F", "2024-01-01", "3.10"])
def test_an_address_stays_as_typed(cell_of, address):
    assert device(cell_of(f"hands:\n  left:\n    address: {address}"), "left_hand").address == address


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_from_other_editors_load(tmp_path, encoding):
    text = "---\nextends: ur5e-wuji # Zelle für zwei\n"
    text += "arms:\n  left: &slow {lookahead_s: 5e-2}\n  right: {<<: *slow, gain: '300'}\n"
    (tmp_path / "a b.yml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    settings = device(load_cell(tmp_path / "a b.yml"), "right_arm").settings
    assert (settings["lookahead_s"], settings["gain"]) == (0.05, 300)


BOMB = "a0: &a0 [x, x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tabel: {height: 1}", "tabel is not a known key. The nearest is 'table'"),
        ("arms: {left: {adress: x}}", "arms.left.adress .* 'address'"),
        ("hands: {left: {cutoff_hz: 5}}", "hands.left.cutoff_hz is not a known key"),
        ("hands: {left: {model: wujii}}", "neither built in nor a file. The nearest is 'wuji'"),
        ("hands: {left: {driver: wuji}}", "drives 20 joints"),
        ("hands: {left: {kp: 22.5}}", "whole numbers"),
        ("hands: {left: {mount: {pos: [0, 0, 0.03]}}}", "mount.rpy is missing"),
        ("hands: {left: {mount: {adapter_length: 30}}}", "metres"),
        ("table: {height: 750}", "table.height holds 750.* metres"),
        ("table: {height: 75 cm}", "not a finite number"),
        ("table: {height: .nan}", "not a finite number"),
        ("table: {height: inf}", "not a finite number"),
        ("table: {size: [0,8, 1,2]}", "list of 2 numbers"),
        ("table: {height: 1.3}", "home pose, .* and 'table' collide"),
        ("arms:\n  left:\n    speed_scale:", "arms.left.speed_scale has no value"),
        ("table: [1]", "table must hold keys"),
        ("arms: {left: {home: [0, -90, 90, 0, 0, 0]}}", "radians"),
        ("arms: {left: {home: [0, 0, 4, 0, 0, 0]}}", "left_elbow_joint at 4"),
        ("arms: {left: {max_speed: 90}}", "rad/s"),
        ("arms: {left: {speed_scale: 2}}", "outside 0.01 to 1"),
        ("arms: {left: {joint_range: {elbow_joint: [1, -1]}}}", "no range"),
        ("arms: {left: {lookahead_s: 30}}", "seconds"),
        ("arms: {left: {kinematics: absent.yaml}}", "absent.yaml: the file is missing"),
        ("arms: {left: {model: rby1}}", "arms.body"),
        ("arms: {body: {model: rby1}}", "either left and right, or body"),
        ("arms: {left: {address: UR}, right: {address: ur}}", "left_arm and right_arm have the same address"),
        ("arms: {left: {base: {pos: [0, 0.05, 0.75]}}, right: {base: {pos: [0, -0.05, 0.75]}}}", "collide"),
        ("object_mass_kg: {mug: 350}", "kilograms"),
        ("table: {height: 0.7}\ntable: {yaw: 0}", "'table' is repeated on line 3"),
        ("table:\n\theight: 1", "line 3 is not valid YAML"),
        ("name: !!python/name:os.getcwd ''", "tag .* is not known"),
        ("table: {yaw: !degrees ninety}", "not on a number"),
        ("version: 2\nnew_key: 1", "Upgrade"),
        ("name: &a [*a]", "aliases"),
        pytest.param(BOMB, "aliases", id="alias bomb"),
        pytest.param("name: " + "[" * 600, "YAML", id="deep"),
        pytest.param("#" * 200_000, "limit of 100 kB", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(cell_of, text, message):
    with pytest.raises(InputError, match=message):
        cell_of(text)


def test_the_manuals_example_loads(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "cells.md").read_text(encoding="utf-8")
    (tmp_path / "lab.yaml").write_text(manual.split("```yaml")[1].split("```")[0])
    (tmp_path / "left_calibration.yaml").write_text(CALIBRATION)
    cell = load_cell(tmp_path / "lab.yaml")
    assert all(device.address for device in cell.devices)
    assert [box.name for box in cell.obstacles][-1] == "camera_pole"


def test_a_file_cannot_extend_itself(cell_of):
    with pytest.raises(InputError, match="leads back"):
        cell_of("", extends="./lab.yaml")


def test_a_misspelt_cell_is_answered_with_the_nearest():
    with pytest.raises(InputError, match="'ur5e-xhand'"):
        load_cell("ur5-xhand")
