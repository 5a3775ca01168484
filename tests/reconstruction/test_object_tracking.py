from dataclasses import replace

import numpy as np
import pytest
import trimesh
from boxes import Studio, pose_at, pose_error, ring, save_hinged, whole
from scipy.spatial.transform import Rotation

from bimanual_core.errors import InputError
from bimanual_core.human.model import open_hand
from bimanual_reconstruction.following import as_part
from bimanual_reconstruction.masks.grabcut import grabcut
from bimanual_reconstruction.masks.prompts import carry_prompt
from bimanual_reconstruction.objects import LiveTracker
from bimanual_reconstruction.objects.body import Body, Pose, load_scan
from bimanual_reconstruction.objects.consensus import consensus
from bimanual_reconstruction.objects.omitted import with_omitted_parts
from bimanual_reconstruction.objects.registration import register
from bimanual_reconstruction.objects.sight import NO_HANDS
from bimanual_reconstruction.objects.track import Track, repair_spikes, smooth
from bimanual_reconstruction.objects.tracker import Tracker
from bimanual_reconstruction.objects.voting import VotingTracker
from bimanual_reconstruction.raster import draw_mesh
from bimanual_reconstruction.views import overlap

RIGID = np.zeros(0)


@pytest.fixture(scope="module")
def studio():
    return Studio(ring())


@pytest.fixture(scope="module")
def body():
    return Body([as_part(whole().vertices, whole().faces)])


def images(studio, pose, angle=0.0):
    return [shot.image for shot in studio.shoot(pose, angle)]


def test_drawn_depth_is_that_of_cast_rays(studio, body):
    for camera, shot in zip(studio.cameras, studio.shoot(pose_at(0.7)), strict=True):
        depth = draw_mesh(camera, body.vertices(Pose(pose_at(0.7), RIGID)), body.faces)[0]
        assert overlap(np.isfinite(depth), shot.mask) > 0.999
        both = np.isfinite(depth) & shot.mask
        assert np.percentile(np.abs(depth[both] - shot.depth[both]), 99.5) < 1e-5


def test_one_box_gives_masks_in_every_view(studio):
    views, shots = studio.views(pose_at(0)), studio.shoot(pose_at(0))
    found = carry_prompt(views, views[2], shots[2].box, grabcut, "box")
    assert min(overlap(view.mask, shot.mask) for view, shot in zip(found, shots, strict=True)) > 0.9


def test_a_box_on_the_table_is_refused(studio):
    views = studio.views(pose_at(0))
    with pytest.raises(InputError, match="holds no object"):
        carry_prompt(views, views[0], (10, 10, 70, 60), grabcut, "box")


def test_a_hinged_scan_is_found_and_followed_through_two_bent_lenses(tmp_path):
    studio = Studio(ring(2, distortion=(-0.3, 0.1, 0.002, 0, 0)))
    tracker = LiveTracker(studio.cameras, save_hinged(tmp_path))
    tracker.start(images(studio, pose_at(0), 0.5), studio.shoot(pose_at(0), 0.5)[0].box)
    for share in np.linspace(0, 1, 12):
        sighting = tracker.update(images(studio, pose_at(share), 0.5 + share))
        assert sighting.seen
        assert sighting.turn_seen
        assert np.less(pose_error(sighting.world_from_object, pose_at(share)), 2).all()
        assert sighting.angles[0] == pytest.approx(0.5 + share, abs=0.05)


def test_a_lid_that_the_masks_leave_out_is_found_by_its_colours(tmp_path):
    studio, body = Studio(ring(), lid_colour=(60, 70, 220)), Body(load_scan(save_hinged(tmp_path)))
    whole_views, closed = studio.views(pose_at(0), 1.7, masks=True), Pose(pose_at(0), np.zeros(1))
    lidless = [replace(view, mask=view.mask & (view.image[..., 0] > view.image[..., 2])) for view in whole_views]
    fuller = with_omitted_parts(body, [closed], lidless, NO_HANDS)
    assert min(overlap(ours.mask, true.mask) for ours, true in zip(fuller, whole_views, strict=True)) > 0.95
    assert register(body, fuller, near=closed)[0][0].angles[0] == pytest.approx(1.7, abs=0.05)
    assert with_omitted_parts(body, [closed], whole_views, NO_HANDS) is None


def test_a_lid_at_the_wrong_angle_is_not_reported_as_seen(studio, tmp_path):
    body, views = Body(load_scan(save_hinged(tmp_path))), studio.views(pose_at(0))
    tracker = Tracker(body, Pose(pose_at(0), np.array([2.0])), studio.views(pose_at(0), masks=True))
    sighting = [tracker.update(views) for _ in range(8)][-1]
    assert sighting.angles[0] > 1
    assert pose_error(sighting.world_from_object, pose_at(0))[0] < 3
    assert not sighting.seen


@pytest.mark.parametrize(("reach_m", "turn_rad"), [(0.0, 0.7), (0.2, 0.0)])
def test_a_plain_balls_turn_is_unseen_and_follows_only_a_hand_that_holds_it(studio, reach_m, turn_rad):
    ball, start = trimesh.creation.icosphere(3, 0.03), np.eye(4)
    start[2, 3] = 0.05
    hand = open_hand("right").rest_keypoints
    hand = hand - hand[10] + [0, 0, 0.04 + reach_m]
    centres = start[:3, 3] + np.arange(8)[:, None] * [0.003, 0, 0.004]
    hands = np.array([[Rotation.from_rotvec([0.1 * n, 0, 0]).apply(hand) + centres[n]] for n in range(8)])
    tracker = Tracker(Body([as_part(ball.vertices, ball.faces)]), Pose(start, RIGID), studio.ball(centres[0], 0.03))
    for n, centre in enumerate(centres):
        views = [replace(view, mask=None) for view in studio.ball(centre, 0.03)]
        sighting = tracker.update(views, hands=hands[[max(n - 1, 0), n]])
        assert sighting.seen
        assert not sighting.turn_seen
    assert sighting.world_from_object[:3, 3] == pytest.approx(centres[-1], abs=0.001)
    turned = Rotation.from_matrix(sighting.world_from_object[:3, :3]).as_rotvec()
    assert turned == pytest.approx([turn_rad, 0, 0], abs=0.15)


def test_a_rough_pose_is_enough_to_start_and_an_empty_table_is_not(studio, tmp_path):
    whole().export(tmp_path / "scan.stl")
    tracker, rough = LiveTracker(studio.cameras, tmp_path / "scan.stl"), pose_at(0.2)
    rough[:2, 3] += 0.008
    assert np.less(
        pose_error(tracker.start_at(images(studio, pose_at(0)), rough).world_from_object, pose_at(0)), 2
    ).all()
    with pytest.raises(InputError, match="not what the cameras see"):
        tracker.start_at(images(studio, None), rough)


def test_an_object_that_vanishes_is_unseen_and_is_found_again_elsewhere(studio, body):
    tracker = Tracker(body, Pose(pose_at(0), RIGID), studio.views(pose_at(0), masks=True))
    assert tracker.update(studio.views(pose_at(0))).seen
    assert not tracker.update(studio.views(None)).seen
    views = studio.views(pose_at(0.7))
    sighting = [tracker.update(views) for _ in range(4)][-1]
    assert sighting.seen
    assert np.less(pose_error(sighting.world_from_object, pose_at(0.7)), 2).all()


def test_a_standing_object_does_not_wander_while_the_cameras_aim_is_learnt(body):
    studio = Studio(ring(2))
    views, tracker = (
        studio.views(pose_at(0)),
        Tracker(body, Pose(pose_at(0), RIGID), studio.views(pose_at(0), masks=True)),
    )
    places = [tracker.update(views).world_from_object[:3, 3] for _ in range(120)]
    assert np.linalg.norm(places[-1] - places[20]) < 0.0001


def test_voting_follows_the_object_though_one_view_shows_it_elsewhere(studio, body):
    tracker = VotingTracker(body, Pose(pose_at(0), RIGID), studio.views(pose_at(0), masks=True))
    stuck = studio.views(pose_at(1))[3]
    for share in np.linspace(0, 0.3, 5):
        sighting = tracker.update([stuck if view.index == 3 else view for view in studio.views(pose_at(share))])
    assert sighting.seen
    assert np.less(pose_error(sighting.world_from_object, pose_at(0.3)), 5).all()


def test_consensus_needs_four_views_that_all_agree():
    poses = np.tile(np.eye(4), (6, 1, 1))
    poses[:, 0, 3] = [0, 0.01, 0.02, 0.03, 0.2, 0]
    poses[:, :3, :3] = Rotation.from_euler("z", [[0], [5], [10], [15], [0], [90]], degrees=True).as_matrix()
    pose, leader = consensus(poses, np.array([1.0, 1, 4, 2, 9, 9]))
    assert leader == 2
    assert pose[0, 3] == pytest.approx((0.01 + 0.08 + 0.06) / 8)
    assert np.allclose(pose[:3, :3], poses[2, :3, :3])
    poses[3, 0, 3] = 0.055  # Near two of the others, but not all three.
    assert consensus(poses, np.ones(6)) is None


def errors(track, true):
    return np.array([pose_error(*pair) for pair in zip(track.poses, true, strict=True)])


def test_short_spikes_are_repaired_and_long_departures_kept(body):
    true = np.array([pose_at(share) for share in np.linspace(0, 1, 90)])
    true[50:70, 1, 3] += 0.1
    track = Track(true.copy(), np.zeros((90, 0)), *np.ones((2, 90), bool))
    track.poses[10:12, 0, 3] += 0.08
    track.poses[30] = body.stepped(track[30], np.array([0, 1.0, 0, 0, 0, 0])).world_from_object
    assert errors(repair_spikes(body, track, 30), true).max() < 0.5


def test_smoothing_lessens_noise_and_bridges_unseen_frames(body):
    true = np.array([pose_at(share) for share in np.linspace(0, 1, 60)])
    track = Track(true, np.zeros((60, 0)), np.arange(60) // 3 != 10, np.ones(60, bool))
    noise = (
        np.random.default_rng(0).normal(size=(60, 6))
        * np.repeat([0.02, 0.002], 3)
        * np.where(track.seen, 1, 20)[:, None]
    )
    noisy = replace(
        track, poses=np.array([body.stepped(track[row], noise[row]).world_from_object for row in range(60)])
    )
    after = errors(smooth(body, noisy, 30, 0.003, 1.0), true)
    assert (after[track.seen].mean(0) < 0.6 * errors(noisy, true)[track.seen].mean(0)).all()
    assert after[~track.seen].max() < 6
