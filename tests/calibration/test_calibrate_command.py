import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from board_scenes import CHARUCO, charuco, checkers, film, photograph, pose, ring, waved, worst_pose_error

import bimanual
from bimanual_calibration.board import load_board
from bimanual_calibration.detection import Detector
from bimanual_core.cameras import Rig, load_rig, save_rig
from bimanual_core.errors import InputError

FOOTAGE = Path(__file__).resolve().parents[3] / "shared/footage/board"
CAMERAS = ring(2, 0.5)


def calibrate(folder, board=CHARUCO, **options):
    (folder / "board.toml").write_bytes(b"\xef\xbb\xbf" + board.replace("\n", "\r\n").encode())
    return bimanual.calibrate(folder / "views", folder / "board.toml", folder / "rig.json", quiet=True, **options)


def checkerboard(columns, rows):
    return f'kind = "checkerboard"\ncolumns = {columns}\nrows = {rows}\nsquare = 0.04\n'


def test_a_charuco_board_gives_lenses_poses_exports_and_a_report(tmp_path):
    views = film(tmp_path / "views", CAMERAS, waved(14, 0.5), charuco())
    (views / "cam_1").rename(views / "z<b>&")
    exports = [tmp_path / name for name in ("ros", "calibration.toml", "camera_array.toml")]
    result = calibrate(tmp_path, export=exports)
    for path in (tmp_path / "rig.json", *exports):
        cameras = load_rig(path).cameras
        assert np.less(worst_pose_error(cameras, CAMERAS), (4, 0.3)).all()
        assert cameras[1].matrix == pytest.approx(CAMERAS[1].matrix, abs=2)
    page = result.report.read_text()
    assert "z&lt;b&gt;&amp;" in page
    assert "<b>" not in page


@pytest.mark.parametrize("squares", [(7, 5), (6, 5)])
def test_a_checkerboard_gives_poses_with_the_lenses_held(tmp_path, squares):
    film(tmp_path / "views", CAMERAS, waved(5, 0.5), checkers(*squares), 0.04)
    save_rig(Rig(tuple(CAMERAS)), tmp_path / "lenses.toml")
    result = calibrate(tmp_path, checkerboard(*squares), intrinsics=tmp_path / "lenses.toml")
    assert np.less(worst_pose_error(result.rig.cameras, CAMERAS), (1.5, 0.1)).all()
    assert (result.rig.cameras[1].matrix == CAMERAS[1].matrix).all()
    assert not result.solution.fit.missed.any()


@pytest.mark.parametrize("turn", [0, np.pi])
def test_corners_are_found_to_a_tenth_of_a_pixel_on_either_face(tmp_path, turn):
    (tmp_path / "board.toml").write_text(CHARUCO)
    board, shown = load_board(tmp_path / "board.toml"), pose([0.02, 0, 0], [0.2, turn + 0.2, 0.1])
    pixels, back = Detector(board)(photograph(CAMERAS[0], shown, charuco()))
    assert back == bool(turn)
    assert np.abs(pixels - CAMERAS[0].project(board.corners @ shown[:3, :3].T + shown[:3, 3])).mean() < 0.1


@pytest.mark.parametrize(
    ("pattern", "board", "words"),
    [
        (charuco(dictionary=cv2.aruco.DICT_5X5_50), CHARUCO, 'Set dictionary = "DICT_5X5_1000"'),
        (charuco(4, 5), CHARUCO, "Set columns = 4, rows = 5"),
        (charuco(legacy=True), CHARUCO, "Set legacy_pattern = true"),
        (~charuco(), CHARUCO, "Set inverted = true"),
        (charuco(), checkerboard(9, 6), r"see a ChArUco board \(DICT_4X4_1000\) of 5 x 4"),
        (checkers(7, 5), checkerboard(6, 4), "see a checkerboard of 7 x 5"),
        (checkers(7, 5), checkerboard(8, 6), "no camera sees a checkerboard of 8 x 6"),
        (checkers(7, 5), CHARUCO, "see a checkerboard of 7 x 5"),
    ],
    ids=range(8),
)
def test_a_wrong_board_is_named(tmp_path, pattern, board, words):
    film(tmp_path / "views", CAMERAS[:1], waved(2, 0), pattern)
    with pytest.raises(InputError, match=words):
        calibrate(tmp_path, board)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("square = 0.06", "square = 60", "Give it in metres"),
        ("marker = 0.042", "marker = 0.07", "marker holds"),
        ("rows = 4", "row = 4", "nearest is 'rows'"),
        ("rows = 4", "rows = 4.5", "whole number"),
        ("rows = 4", "rows = 4\nrows = 5", "not TOML"),
        ("rows = 4", "rows = 30", "needs 75"),
        ("rows = 4", 'rows = 4\ninverted = "false"', "true or false"),
    ],
)
def test_a_bad_board_file_is_refused(tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        calibrate(tmp_path, CHARUCO.replace(old, new))


def test_a_board_that_is_partly_hidden_is_not_taken_for_another(tmp_path):
    pattern = charuco(5, 7)
    pattern[240:] = 150
    film(tmp_path / "views", CAMERAS[:1], waved(3, 0), pattern)
    save_rig(Rig(tuple(CAMERAS)), tmp_path / "lenses.json")
    assert not calibrate(
        tmp_path, CHARUCO.replace("rows = 4", "rows = 7"), intrinsics=tmp_path / "lenses.json"
    ).problems


def test_the_table_needs_the_boards_thickness_and_arms_need_the_table(tmp_path):
    views = film(tmp_path / "views", CAMERAS, [None], charuco())
    with pytest.raises(InputError, match="thickness"):
        calibrate(tmp_path, table=views)
    with pytest.raises(InputError, match="Give --cell, --table"):
        calibrate(tmp_path, cell="ur5e-wuji", left=views)


def test_a_cell_file_is_never_overwritten_by_one_that_extends_it(tmp_path):
    (tmp_path / "rig.cell.yaml").write_text("extends: ur5e-wuji")
    (tmp_path / "lab.yaml").write_text("extends: rig.cell.yaml")
    with pytest.raises(InputError, match="would be overwritten"):
        calibrate(tmp_path, cell=tmp_path / "lab.yaml", table="table", left="left")


def test_settings_added_to_a_written_cell_file_are_not_lost(tmp_path):
    (tmp_path / "rig.cell.yaml").write_text("extends: ur5e-wuji\narms: {left: {address: 192.0.2.1}}")
    with pytest.raises(InputError, match="settings besides the bases"):
        calibrate(tmp_path, cell="ur5e-wuji", table="table", left="left")


def test_cameras_out_of_step_fail_and_keep_the_earlier_rig(tmp_path):
    poses = waved(10, 0.5)
    film(tmp_path / "views", CAMERAS, [{0: poses[k], 1: poses[k - 1]} for k in range(10)], charuco())
    (tmp_path / "rig.json").write_text("earlier")
    result = calibrate(tmp_path)
    assert "disagrees" in result.problems[0]
    assert (tmp_path / "rig.json").read_text() == "earlier"
    assert result.report.name == "rig.failed.html"


@pytest.mark.skipif(not FOOTAGE.is_dir(), reason="needs the real footage of a board")
def test_real_footage_agrees_with_caliscopes_calibration(tmp_path):
    files = ["--board", FOOTAGE / "charuco.toml", "--intrinsics", FOOTAGE / "camera_array.toml"]
    command = [sys.executable, "-m", "bimanual", "calibrate", FOOTAGE, *files, "-o", tmp_path / "a rig", "--json"]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    found = {record["camera"]: record["position"] for record in map(json.loads, lines)}
    theirs = load_rig(FOOTAGE / "camera_array.toml")
    assert tuple(found) == theirs.names == load_rig(tmp_path / "a rig").names
    both = np.array([list(found.values()), [camera.position for camera in theirs.cameras]])
    ours, expected = np.linalg.norm(both[:, None] - both[:, :, None], axis=-1)
    assert ours == pytest.approx(expected, abs=0.02)
