from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from board_scenes import SIZE, pose, ring, sightings, waved, worst_pose_error

from bimanual_calibration.board import Board
from bimanual_calibration.bundle import Bundle, jacobians
from bimanual_calibration.cameras import fit_cameras
from bimanual_calibration.table import world_from_table
from bimanual_core.errors import InputError

BOARD, SOURCE = Board(7, 6, 0.04, thickness=0.005), Path("takes")


def fit(cameras, seen, board=BOARD, given=False):
    lenses = [replace(camera, camera_from_world=np.eye(4)) for camera in cameras] if given else None
    return fit_cameras([camera.name for camera in cameras], [SIZE] * len(cameras), seen, board, SOURCE, lenses)


def test_jacobians_match_finite_differences():
    cameras, poses = ring(2, 0.5), waved(3, 0.5)
    bundle, seen = Bundle(tuple(cameras), np.array(poses)), sightings(cameras, poses, BOARD)
    analytic = jacobians(bundle, seen, lenses=True)
    for column, step in enumerate(1e-6 * np.eye(21)):
        ahead, behind = (
            bundle.stepped(np.tile(sign * step[6:], (2, 1)), np.tile(sign * step[:6], (3, 1))).residuals(seen)
            for sign in (1, -1)
        )
        assert analytic[..., column] == pytest.approx((ahead - behind) / 2e-6, abs=1e-4)


@pytest.mark.parametrize("seed", range(2))
def test_a_full_ring_is_recovered_despite_bad_corners_and_stale_frames(seed):
    cameras, rng = ring(6, np.pi / 3), np.random.default_rng(seed)
    seen = sightings(cameras, waved(72, 2 * np.pi, seed), BOARD, seed=seed)
    assert np.bincount(seen.row).max() <= 3
    pixels = seen.pixels.copy()
    pixels[rng.random(seen.seen.shape) < 0.1] = np.nan
    pixels += (rng.random(seen.seen.shape) < 0.03)[..., None] * rng.normal(0, 15, pixels.shape)
    pixels += (rng.random(len(seen)) < 0.08)[:, None, None] * rng.normal(0, 8, (len(seen), 1, 2))
    result = fit(cameras, replace(seen, pixels=pixels))
    assert not [*result.problems(range(72), SOURCE), *result.open_lenses()]
    for found, true in zip(result.bundle.cameras, cameras, strict=True):
        assert found.matrix.diagonal() == pytest.approx(true.matrix.diagonal(), rel=0.005)
        # The board stays near the middle, so even clean corners leave the principal point 3 px off.
        assert found.matrix[:2, 2] == pytest.approx(true.matrix[:2, 2], abs=6)
        assert np.linalg.norm(found.position) == pytest.approx(
            np.linalg.norm(true.position - cameras[0].position), abs=0.003
        )


@pytest.mark.parametrize("squares", [(7, 5), (6, 6)])
def test_a_symmetric_board_may_be_numbered_from_any_corner_in_each_image(squares):
    board, cameras, rng = Board(*squares, 0.04), ring(4, 0.6), np.random.default_rng(1)
    seen = sightings(cameras, waved(20, 1.8), board)
    grids = seen.pixels.reshape(len(seen), squares[1] - 1, squares[0] - 1, 2)
    quarters = rng.choice([0, 1, 2, 3] if squares[0] == squares[1] else [0, 2], len(seen))
    pixels = np.array([np.rot90(grid, k).reshape(-1, 2) for grid, k in zip(grids, quarters, strict=True)])
    result = fit(cameras, replace(seen, pixels=pixels), board, given=True)
    assert np.less(worst_pose_error(result.bundle.cameras, cameras), (2, 0.2)).all()
    assert not result.missed.any()


def test_a_symmetric_board_that_never_moves_is_refused():
    board, cameras = Board(7, 5, 0.04), ring(2, 0.6)
    with pytest.raises(InputError, match="cam_1 fits either way"):
        fit(cameras, sightings(cameras, [pose([0, 0, 0], [0, 0.3, 0])] * 5, board), board, given=True)


def test_a_board_that_is_never_tilted_leaves_the_focal_length_open():
    cameras = ring(1, 0)
    poses = [pose([x, 0, 0], [0, 0, 9 * x]) for x in np.linspace(-0.1, 0.1, 10)]
    assert "focal length of camera cam_0" in next(fit(cameras, sightings(cameras, poses, BOARD)).open_lenses())


def test_a_camera_that_shares_no_view_is_named_even_if_it_is_the_first():
    cameras = ring(3, 0.3)
    seen = sightings(cameras, waved(20, 0.6), BOARD)
    with pytest.raises(InputError, match="camera cam_0 shares under 3 views"):
        fit(cameras, seen[(seen.camera == 0) == (seen.row < 10)])


@pytest.mark.parametrize("since", [20, 34])
def test_a_camera_that_was_bumped_is_named(since):
    cameras, poses = ring(4, 0.2), waved(40, 0.6)
    bumped = replace(cameras[2], camera_from_world=pose([0, 0, 0], [0.02, 0, 0]) @ cameras[2].camera_from_world)
    before, after = (sightings([*cameras[:2], third, cameras[3]], poses, BOARD) for third in (cameras[2], bumped))
    seen = replace(before, pixels=np.where((before.row < since)[:, None, None], before.pixels, after.pixels))
    (problem,) = fit(cameras, seen).problems(range(40), SOURCE)
    assert "camera cam_2 disagrees" in problem


def test_the_table_is_under_the_board_and_a_carried_board_is_ignored():
    cameras = ring(2, 0.4)
    lying = [pose([x, 0.05, 0], [0, 0, 5 * x]) for x in (0.1, 0, -0.1)]
    poses = [pose([0, 0, -0.1], [0.2, 0, 0]), *lying, pose([0, 0, -0.02], [0, 0, 0])]
    bundle, seen = Bundle(tuple(cameras), np.array(poses)), sightings(cameras, poses, BOARD)
    expected = lying[0] @ pose([0, 0, BOARD.thickness], [np.pi, 0, 0])
    assert world_from_table(bundle, seen, BOARD, SOURCE) == pytest.approx(expected, abs=1e-9)
    with pytest.raises(InputError, match="one plane in only 1 of 3"):
        world_from_table(bundle, seen[np.isin(seen.row, [0, 1, 4])], BOARD, SOURCE)
