import re
from dataclasses import replace

import numpy as np
import pytest
from board_scenes import pose

from bimanual_calibration.board import Board
from bimanual_calibration.hand_eye import Carried, fit_base
from bimanual_calibration.joint_file import read_joints
from bimanual_calibration.robot import load_robot
from bimanual_core.cells import load_cell
from bimanual_core.errors import InputError

BOARD, BASE = Board(7, 6, 0.04), pose([0.4, -1, 0.7], [1, 2, -0.5])
ROBOT = load_robot("ur5e-wuji")


def carried(seed, axes=(1, 1, 1), scale=1.0):
    rng = np.random.default_rng(seed)
    links = np.array([pose(rng.uniform(0.2, 0.6, 3), rng.uniform(-0.6, 0.6, 3) * axes) for _ in range(15)])
    noise = np.array([pose(rng.normal(0, 2e-4, 3), rng.normal(0, 1e-3, 3)) for _ in links])
    boards = BASE @ links @ pose(rng.normal(0, 0.1, 3), rng.normal(0, 2, 3)) @ noise
    boards[:, :3, 3] *= scale
    return Carried(links, boards)


@pytest.mark.parametrize("seed", range(3))
def test_a_body_is_found_from_two_hands_despite_a_wrong_row(seed):
    left, right = carried(seed), carried(seed + 10)
    left = replace(left, base_from_link=left.base_from_link[[1, *range(1, 15)]])
    fit = fit_base([left, right], BOARD)
    assert fit.world_from_base == pytest.approx(BASE, abs=1.5e-3)
    assert not list(fit.problems("body", BOARD))


@pytest.mark.parametrize(
    ("hand", "words"),
    [
        (carried(0, axes=(0, 0, 1)), "turned further about two axes"),
        (carried(0, axes=(0, 0, 0)), "turned further about two axes"),
        (carried(0, scale=40 / 39), r"squares are 3(8\.9|9\.0)\d mm, not 40.00"),
        (replace(carried(0), base_from_link=np.roll(carried(0).base_from_link, 1, 0)), "belongs to its frame"),
    ],
)
def test_poses_that_cannot_give_the_base_are_explained(hand, words):
    assert re.search(words, next(fit_base([hand], BOARD).problems("left", BOARD)))


def test_swapped_arms_are_noticed():
    swapped = {"left": ROBOT.cell_from_base["right"], "right": ROBOT.cell_from_base["left"]}
    swapped = {name: pose([0, 0, -ROBOT.cell.table.height], [0, 0, 0]) @ base for name, base in swapped.items()}
    aligned = {name: ROBOT.alignment(swapped) @ base for name, base in swapped.items()}
    assert "sides are not swapped" in next(ROBOT.problems(aligned))


def test_the_written_cell_extends_the_users_from_another_folder(tmp_path):
    (tmp_path / "my lab.yaml").write_text("extends: rby1-wuji\narms: {body: {address: 192.0.2.1}}")
    (tmp_path / "out").mkdir()
    robot = load_robot(tmp_path / "my lab.yaml")
    base = pose([0.01, 0, -robot.cell.table.height], [0, 0, 0.02])
    (tmp_path / "out/cell.yaml").write_text(robot.cell_text({"body": base}, tmp_path / "out"))
    assert load_cell(tmp_path / "out/cell.yaml").devices[0].address == "192.0.2.1"
    assert load_robot(tmp_path / "out/cell.yaml").cell_from_base["body"] == pytest.approx(
        pose([0.01, 0, 0], [0, 0, 0.02]), abs=1e-6
    )


NAMES = "wrist_3_joint, shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint"


def test_joints_are_read_by_name_as_a_spreadsheet_saves_them(tmp_path):
    (tmp_path / "j.csv").write_bytes(
        f"\ufeffframe,{NAMES}\r\n7,6e-1,.1,.2,.3,.4,.5\r\n2,0,0,0,0,0,0\r\n,,\r\n".encode()
    )
    rows, angles = read_joints(tmp_path / "j.csv", ROBOT.cell.arms, "right", 8)
    assert rows.tolist() == [2, 7]
    assert angles[1, 6:].tolist() == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{NAMES}\n0,90,0,0,0,0", "in radians"),
        (f"{NAMES}\n0,nan,0,0,0,0", "is nan"),
        (f"{NAMES}\n0,0,0,0,0,0", "1 rows for 2 frames"),
        (f"{NAMES}\n0,0,5,0,0,0,0", "row 2 does not have 6 values"),
        (f"frame,{NAMES}\n2,0,0,0,0,0,0", "from 0 to 1"),
        ("a;b\n0;0", "named left_shoulder_pan_joint"),
        ("", "not a CSV table"),
    ],
)
def test_a_bad_joint_file_is_refused(tmp_path, text, words):
    (tmp_path / "j.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        read_joints(tmp_path / "j.csv", ROBOT.cell.arms, "left", 2)
