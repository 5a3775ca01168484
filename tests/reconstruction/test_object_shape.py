import igl
import numpy as np
import pytest
import trimesh
from boxes import Studio, pose_at, pose_error, ring, whole

from bimanual_core.examples import generate
from bimanual_reconstruction.contact import bimanual_share
from bimanual_reconstruction.following import as_part
from bimanual_reconstruction.objects.body import Body
from bimanual_reconstruction.objects.icp import refine_by_icp
from bimanual_reconstruction.objects.sight import NO_HANDS
from bimanual_reconstruction.objects.track import Track, corrected
from bimanual_reconstruction.raster import BONES, draw_mesh
from bimanual_reconstruction.refinement import FLESH_M, refine_hand, refine_object
from bimanual_reconstruction.roles import Depth
from bimanual_reconstruction.shape.building import Sculptor
from bimanual_reconstruction.shape.fusion import cloud
from bimanual_reconstruction.shape.scale import fused_cloud, metric_scale
from bimanual_reconstruction.shape.stereo import Stereo


@pytest.fixture(scope="module")
def studio():
    return Studio(ring())


def true_depths(studio, pose):
    shots = zip(studio.cameras, studio.shoot(pose), strict=True)
    return [Depth(camera, np.where(shot.mask, shot.depth, np.nan)) for camera, shot in shots]


def distances(points, mesh):
    return np.sqrt(igl.point_mesh_squared_distance(np.array(points), np.array(mesh.vertices), np.array(mesh.faces))[0])


def test_stereo_finds_the_surface_behind_a_rough_guess(studio):
    guesses = [shot.depth - 0.02 for shot in studio.shoot(pose_at(0))]
    points = np.vstack([cloud(depth) for depth in Stereo(800)(0, studio.views(pose_at(0)), guesses)])
    assert len(points) > 1500
    assert np.percentile(distances(points, whole().apply_transform(pose_at(0))), 90) < 0.003


def test_a_closed_mesh_is_carved_from_one_frame(studio):
    sculptor = Sculptor(0, studio.views(pose_at(0), masks=True), NO_HANDS, Stereo(1500), floor=0.0)
    built = trimesh.Trimesh(*sculptor.mesh()).apply_transform(sculptor.world_from_object)
    true = whole().apply_transform(pose_at(0))
    assert built.is_watertight
    assert built.volume == pytest.approx(true.volume, rel=0.15)
    assert np.percentile(distances(built.vertices, true), 95) < 0.005


def test_scale_comes_from_depth_despite_a_wild_view(studio):
    depths = true_depths(studio, pose_at(0.5))
    depths[1] = Depth(depths[1].camera, depths[1].metres * 1.6)
    assert metric_scale(whole().vertices * 7, whole().faces, fused_cloud(depths)) == pytest.approx(1 / 7, rel=0.06)


@pytest.fixture(scope="module")
def astray(studio):
    """True poses, their depth, a body, and a track that is 7 mm and 3° off."""
    true, body = (
        np.array([pose_at(share) for share in np.linspace(0.4, 0.5, 5)]),
        Body([as_part(whole().vertices, whole().faces)]),
    )
    track = corrected(
        body,
        Track(true, np.zeros((5, 0)), *np.ones((2, 5), bool)),
        np.tile([0.03, 0, 0.04, 0.004, -0.004, 0.004], (5, 1)),
    )
    return true, {row: true_depths(studio, true[row]) for row in (0, 2, 4)}, body, track


def test_icp_corrects_a_track_between_its_depth_frames_too(astray):
    true, depths, body, track = astray
    refined = refine_by_icp(body, track, list(depths), lambda row: fused_cloud(depths[row])[::20])
    assert max(max(pose_error(*pair)) for pair in zip(refined.poses, true, strict=True)) < 1.5


def test_the_distance_field_corrects_poses_and_scale(astray):
    true, depths, body, track = astray
    refined, scale = refine_object(body, track, list(depths), depths.get)
    assert max(max(pose_error(*pair)) for pair in zip(refined.poses, true, strict=True)) < 2.5
    assert scale == pytest.approx(1, abs=0.015)
    small = Body([as_part(body.center + 0.94 * (whole().vertices - body.center), whole().faces)])
    assert refine_object(small, Track(true, track.angles, track.seen, track.seen), list(depths), depths.get)[
        1
    ] == pytest.approx(1 / 0.94, abs=0.02)


def test_the_distance_field_draws_a_hand_to_its_skin(studio):
    hand = generate("lift", 0).hands["right"][0]
    hand = hand - hand.mean(0) + [0, 0, 0.06]
    skin = trimesh.util.concatenate(
        [
            trimesh.creation.cylinder(radius, segment=hand[bone], sections=12)
            for bone, radius in zip(BONES, FLESH_M, strict=True)
        ]
    )
    drawn = [draw_mesh(camera, np.array(skin.vertices), np.array(skin.faces))[0] for camera in studio.cameras]
    depths = [
        Depth(camera, np.where(np.isfinite(each), each, np.nan))
        for camera, each in zip(studio.cameras, drawn, strict=True)
    ]
    start = np.tile(hand + np.array([0.003, -0.003, 0.004]), (3, 1, 1))
    assert np.linalg.norm(refine_hand(start, [0, 1, 2], lambda row: depths) - hand, axis=2).mean() < 0.003


def test_the_bimanual_share_pools_the_frames_with_contact():
    two_hands = np.array([[1, 1], [1, 0], [0, 0], [0, 0]], bool)
    assert bimanual_share([two_hands, np.ones((6, 1), bool)]) == 1 / 8
    assert bimanual_share([np.zeros((5, 2), bool)]) is None
