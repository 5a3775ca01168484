"""The stages after detection, on keypoints that arrive through another model's files."""

from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from bimanual_core.cameras import Camera, Rig
from bimanual_core.errors import InputError
from bimanual_core.human.fitting import RELAXED
from bimanual_core.human.model import bone_lengths, open_hand
from bimanual_core.human.shape import scaled
from bimanual_core.recording import open_recording
from bimanual_reconstruction.hands import LiveHands, track_hands
from bimanual_reconstruction.hands.filtering import kalman
from bimanual_reconstruction.hands.keypoint_files import KeypointFiles
from bimanual_reconstruction.hands.participant import load_participant, save_participant
from bimanual_reconstruction.hands.rays import triangulate_robustly

FRAMES, HIDDEN, SCALE = 31, range(12, 17), 0.9


def camera(number):
    angle = 1.2 * number
    forward, right = -np.array([np.cos(angle), np.sin(angle), 0.5]) / 1.25**0.5, [-np.sin(angle), np.cos(angle), 0]
    pose = np.r_[np.c_[[right, np.cross(forward, right), forward], [0, 0, 0.8]], [[0, 0, 0, 1]]]
    matrix = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])
    return Camera(f"cam_{number}", (640, 480), matrix, np.array([-0.3, 0.1, 0, 0, 0]), pose)


CAMERAS = tuple(map(camera, range(5)))


def motion(side):
    times = np.arange(FRAMES)[:, None] / 30
    start = [-0.1, 0.12 if side == "left" else -0.12, 0, 0.3, 0.2, 0]
    poses = np.c_[start + times * [0.1, 0, 0.05, 0.3, 0, 0], RELAXED * (1 + 0.3 * times)]
    return scaled(open_hand(side), SCALE).keypoints(poses)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """The left hand hides for a while. Camera 4 is far off, and no picture can tell the sides apart."""
    folder, rng = tmp_path_factory.mktemp("views"), np.random.default_rng(0)
    (folder / "hands").mkdir()
    for view, each in enumerate(CAMERAS):
        (folder / each.name).mkdir()
        PIL.Image.new("L", each.size).save(first := folder / each.name / "00.jpg")
        for row in range(1, FRAMES):
            (folder / each.name / f"{row:02}.jpg").hardlink_to(first)
        rows = np.r_[np.arange(FRAMES), np.setdiff1d(np.arange(FRAMES), HIDDEN)]
        points = np.r_[motion("right"), np.delete(motion("left"), HIDDEN, axis=0)]
        pixels = replace(each, distortion=np.zeros(5)).project(points) + rng.normal(0, 1, (len(rows), 21, 2))
        ones = np.ones(len(rows))
        np.savez(
            folder / f"hands/{view}.npz", row=rows, pixels=pixels + 60 * (view == 4), confidence=ones, right=ones / 2
        )
    return open_recording(folder, Rig(CAMERAS))


@pytest.mark.parametrize(("preset", "tolerance_m"), [("default", 0.002), ("paper", 0.003)])
def test_both_hands_are_told_apart_in_3d_measured_and_marked_where_hidden(recording, preset, tolerance_m):
    tracks = track_hands(recording, preset=preset, detector=KeypointFiles(recording.path, CAMERAS))
    assert list(tracks) == ["left", "right"]
    for side, track in tracks.items():
        assert np.linalg.norm(track.keypoints - motion(side), axis=2).mean() < tolerance_m
        np.testing.assert_allclose(bone_lengths(track.keypoints), bone_lengths(motion(side)), atol=0.002)
        assert np.isnan(track.pixels[:, 4]).all()
    assert tracks["right"].seen.all()
    assert not tracks["left"].seen[HIDDEN].any()
    assert tracks["left"].seen[:10].all()
    assert tracks["left"].seen[18:].all()


class Shy(KeypointFiles):
    """Its search finds nothing before row 9, and only two cameras see anything from row 22."""

    def search(self, shot, known):
        return [] if shot.row < 9 else self._found[shot.view].get(shot.row, [])

    def follow(self, shot, expected):
        found = self._found[shot.view].get(shot.row, []) if shot.row < 22 or shot.view < 2 else []
        return min(found, key=lambda each: np.abs(each.pixels - expected).sum(), default=None)


def test_a_hand_is_followed_back_from_where_it_is_found_and_on_through_two_views(recording):
    tracks = track_hands(recording, detector=Shy(recording.path, CAMERAS))
    for side, track in tracks.items():
        assert np.linalg.norm(track.keypoints - motion(side), axis=2).mean(1).max() < 0.004
        assert track.seen[:10].all()
        assert not track.seen[22:].any()
    assert len(tracks) == 2


def test_live_hands_report_only_what_is_seen_now(recording):
    live, images = LiveHands(CAMERAS, KeypointFiles(recording.path, CAMERAS)), [np.zeros((1, 1, 3), np.uint8)] * 5
    for row in range(20):
        hands = live.update(images, row / 30)
        assert set(hands) == ({"right"} if row in HIDDEN else {"left", "right"})
        assert np.linalg.norm(hands["right"] - motion("right")[row], axis=1).mean() < 0.008
    assert live.update([None] * 5, 20 / 30) == {}


def test_a_stored_participant_keeps_their_shape(recording, tmp_path):
    person = scaled(open_hand("right"), 0.95)
    save_participant({"right": person}, path := tmp_path / "a person.json")
    tracks = track_hands(recording, participant=load_participant(path), detector=KeypointFiles(recording.path, CAMERAS))
    np.testing.assert_allclose(tracks["right"].hand.rest_vertices, person.rest_vertices, atol=1e-9)
    save_participant({"right": scaled(person, 1000)}, path)
    with pytest.raises(InputError, match="in metres"):
        load_participant(path)


def test_unusable_input_is_named(recording, tmp_path):
    with pytest.raises(InputError, match="two calibrated views"):
        track_hands(replace(recording, rig=None))
    (tmp_path / "hands").mkdir()
    np.savez(tmp_path / "hands/0.npz", row=[0], pixels=np.zeros((1, 21, 3)), confidence=[1], right=[1])
    with pytest.raises(InputError, match=r"0\.npz: pixels is not"):
        KeypointFiles(tmp_path, CAMERAS)


def test_triangulation_outvotes_two_wrong_views_and_needs_three_that_agree():
    points = motion("left")[0]
    pixels = np.array([each.project(points) for each in CAMERAS])
    pixels[0] += 300
    pixels[3] -= [250, 400]
    pixels[1, 7] = np.nan
    points[7] = np.nan
    np.testing.assert_allclose(triangulate_robustly(CAMERAS, pixels), points, atol=1e-6)


def test_the_smoother_equals_batch_least_squares_and_the_filter_ends_where_it_does():
    rng = np.random.default_rng(1)
    times, points = np.cumsum(rng.uniform(0.05, 0.15, 12)), rng.normal(0, 0.02, (12, 1, 3))
    points[4:6] = np.nan
    # The unknowns are the first position and velocity, and each step's acceleration.
    position, velocity, rows = np.eye(13)[0], np.eye(13)[1], [np.eye(13)[0]]
    for step, push in zip(np.diff(times), np.eye(13)[2:], strict=True):
        position, velocity = position + step * velocity + step**2 / 2 * push, velocity + step * push
        rows.append(position)
    known = np.isfinite(points[:, 0, 0])
    design = np.r_[np.array(rows)[known] / 0.01, np.eye(13)[2:] / 0.12]
    best = rows @ np.linalg.lstsq(design, np.r_[points[known, 0] / 0.01, np.zeros((11, 3))])[0]
    np.testing.assert_allclose(kalman(times, points, 0.01, 0.12, smooth=True)[:, 0], best, atol=1e-6)
    np.testing.assert_allclose(kalman(times, points, 0.01, 0.12, smooth=False)[-1, 0], best[-1], atol=1e-6)
