"""Description files, and the checks of a loaded hand."""

import json
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from bimanual_core.errors import InputError
from bimanual_core.hand import HandModel
from bimanual_core.hands import BUILT_IN, anatomy, check_hand, hand_from_dict, hand_to_dict, load_hand
from bimanual_core.hands.description import DATA, SIDES, save_hands


@pytest.fixture(params=[(name, side) for name in BUILT_IN for side in SIDES], ids="-".join)
def hand(request: pytest.FixtureRequest) -> HandModel:
    return load_hand(*request.param)


def test_a_hand_survives_json_exactly(hand: HandModel) -> None:
    copy = hand_from_dict(json.loads(json.dumps(hand_to_dict(hand))))
    for field in fields(hand):
        np.testing.assert_array_equal(getattr(copy, field.name), getattr(hand, field.name), strict=True)


def test_built_in_hands_are_sound(hand: HandModel) -> None:
    assert check_hand(hand) == []


def test_keypoints_have_human_proportions(hand: HandModel) -> None:
    points = anatomy.keypoints(hand, anatomy.open_pose(hand))
    bones = np.linalg.norm(np.diff(points[1:].reshape(5, 4, 3), axis=1), axis=2)
    assert bones.min() > 0.015
    assert bones.max() < 0.06
    assert 0.8 < np.linalg.norm(points[9] - points[0]) / bones[2].sum() < 1.2


def test_a_reversed_axis_is_named(hand: HandModel) -> None:
    for link in hand.keypoint_link[4::4]:
        axis = hand.axis.copy()
        axis[link - 1] *= -1
        (problem,) = check_hand(replace(hand, axis=axis))
        assert f"'{hand.joint_names[link - 1]}' has a wrong axis" in problem


def test_the_other_side_is_recognised(hand: HandModel) -> None:
    other = SIDES[hand.side == "left"]
    assert check_hand(replace(hand, side=other)) == [f"every finger bends backwards, so this is not a {other} hand"]


def test_loading_imports_nothing_heavy() -> None:
    code = "import sys, bimanual_core.hands as h; h.load_hand('wuji', 'left'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy", "trimesh", "mujoco", "numba"} & set(modules)


def test_an_unknown_name_is_answered_with_the_valid_ones() -> None:
    with pytest.raises(InputError, match="wuji, xhand"):
        load_hand("wujii", "left")


def test_a_missing_side_is_named(tmp_path: Path) -> None:
    save_hands([load_hand("wuji", "right")], tmp_path / "hand.json")
    with pytest.raises(InputError, match="no left hand, only right"):
        load_hand(tmp_path / "hand.json", "left")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("]", "", "not a hand description"),
        ("bimanual-hand", "other", "not a hand description"),
        ('"version": 1', '"version": 2', "version 2"),
        ('"radius"', '"size"', "lacks 'radius'"),
        ('"kp": 1.5', '"kp": NaN', "'kp' must be finite"),
        ('"parent": "left_hand_link"', '"parent": "left_hand_pinky_link2"', "parents first"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path: Path, old: str, new: str, cause: str) -> None:
    path = tmp_path / "damaged.json"
    path.write_text((DATA / "xhand.json").read_text().replace(old, new))
    with pytest.raises(InputError, match=cause) as caught:
        load_hand(path, "left")
    assert caught.value.source == path
