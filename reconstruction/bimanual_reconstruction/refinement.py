"""DONIC's last stage: hands, object poses and object scale, refined against one signed distance field a frame.

As in the paper, nothing here knows of contact or penetration.
"""

from collections.abc import Callable, Sequence

import numpy as np
import trimesh

from bimanual_core.arrays import Bools, Floats
from bimanual_reconstruction.objects.body import Body, Pose, turn_by
from bimanual_reconstruction.objects.icp import FIRST_ORDER, SECOND_ORDER, TOLERANCE_M, limited, refine_track
from bimanual_reconstruction.objects.planes import Planes, on_planes, residuals
from bimanual_reconstruction.objects.track import Track, best_steps
from bimanual_reconstruction.raster import BONES
from bimanual_reconstruction.roles import Depth
from bimanual_reconstruction.shape.fusion import add_depths

VOXEL_M, BAND_M, MOST_VIEWS = 0.003, 0.015, 32
ROUNDS, SAMPLES = 3, 600
FLESH_M = np.where(BONES[:, 0] == 0, 0.012, 0.008)
HAND_PRIOR, SCALE_PRIOR = 0.1, 0.02
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T
_AROUND = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]) / np.sqrt(3)

DepthAt = Callable[[int], list[Depth]]


def surface_near(depths: list[Depth], points: Floats) -> tuple[Bools, Floats, Floats]:
    """Which points lie in the field's band, and for those the unit normal and the signed distance.

    Only the voxels around the points are fused, which gives the same values as fusing the whole region.
    """
    cells, share = np.divmod(points / VOXEL_M, 1)
    totals = np.zeros((8 * len(points), 2))
    voxels = np.asarray((cells[:, None] + _CORNERS) * VOXEL_M).reshape(-1, 3)
    add_depths(totals, voxels, np.eye(4), depths[:MOST_VIEWS], BAND_M)
    values, counts = (totals[:, 0] / np.maximum(totals[:, 1], 1)).reshape(-1, 8), totals[:, 1].reshape(-1, 8)
    distances = (values * np.where(_CORNERS, share[:, None], 1 - share[:, None]).prod(2)).sum(1)
    slopes = values @ (2 * _CORNERS - 1) / (4 * VOXEL_M)
    steepness = np.linalg.norm(slopes, axis=1)
    known = (counts.min(1) > 0) & (np.abs(distances) < 0.9 * BAND_M) & (steepness > 0.5) & (steepness < 4)
    # Depth measures along rays, which overstates the distance to a slanted surface by the field's steepness.
    return known, slopes[known] / steepness[known, None], distances[known] / np.maximum(steepness[known], 1)


def refine_object(body: Body, track: Track, rows: Sequence[int], depth_at: DepthAt) -> tuple[Track, float]:
    """The track, and the factor by which the mesh should be scaled about its middle."""
    rest = trimesh.Trimesh(body.vertices(track[0]), body.faces, process=False)
    samples, faces = trimesh.sample.sample_surface(rest, SAMPLES, seed=0)[:2]
    parts, first = body.face_parts[faces], body.placements(track[0])

    def planes_at(row: int, pose: Pose) -> Planes:
        placements = body.placements(pose)
        motion = (placements @ np.linalg.inv(first))[parts]
        points = np.einsum("nij,nj->ni", motion[:, :3, :3], samples) + motion[:, :3, 3]
        outward = np.einsum("nij,nj->ni", motion[:, :3, :3], rest.face_normals[faces])
        known, normals, distances = surface_near(depth_at(row), points)
        weights = (np.vecdot(normals, outward[known]) > 0.5) / max(len(normals), 100)
        offsets = np.vecdot(normals, points[known]) - distances
        return on_planes(placements, points[known], parts[known], normals, offsets, weights)

    refined = refine_track(body, track, [], planes_at, 1)
    refined = refine_track(body, refined, rows, planes_at, ROUNDS, since=track)
    pull, stiffness = 0.0, SCALE_PRIOR * body.radius**2 * len(rows) + 1e-12
    for row in rows:
        planes, pose = planes_at(row, refined[row]), refined[row]
        misses = residuals(body.placements(pose), planes)
        levers = misses + planes[:, 7] - planes[:, 4:7] @ body.middle(pose)
        weights = planes[:, 8] / (1 + (misses / TOLERANCE_M) ** 2) ** 2
        pull, stiffness = pull - float(weights @ (levers * misses)), stiffness + float(weights @ levers**2)
    return refined, 1 + pull / stiffness


def refine_hand(start: Floats, rows: Sequence[int], depth_at: DepthAt) -> Floats:
    """(T, 21, 3) keypoints after a turn and a shift of the hand, and a bend of each finger at its knuckle."""
    offsets, keypoints = np.zeros((len(start), 11)), start
    units = np.r_[[0.05**2] * 3, 1, 1, 1, [0.03**2] * 5]
    for active in ([], *[rows] * ROUNDS):
        hessians, gradients = np.zeros((len(start), 11, 11)), np.zeros((len(start), 11))
        for row in active:
            hessians[row], gradients[row] = _hand_equations(keypoints[row], depth_at(row))
        weights = HAND_PRIOR * units, FIRST_ORDER * units, SECOND_ORDER * units
        path = offsets + np.c_[np.zeros((len(start), 3)), start[:, 0], np.zeros((len(start), 5))]
        offsets = limited(offsets + best_steps(hessians, gradients, path, offsets, weights))
        keypoints = np.array([_posed(*each) for each in zip(start, offsets, strict=True)])
    return keypoints


def _bend_axes(keypoints: Floats) -> Floats:
    across = np.array(
        [np.cross(keypoints[4] - keypoints[1], keypoints[17] - keypoints[1]), *[keypoints[17] - keypoints[5]] * 4]
    )
    return np.asarray(across / (np.linalg.norm(across, axis=1, keepdims=True) + 1e-12))


def _posed(keypoints: Floats, step: Floats) -> Floats:
    fingers = keypoints[1:].reshape(5, 4, 3)
    turns = np.array([turn_by(each) for each in _bend_axes(keypoints) * step[6:, None]])
    bent = np.vstack([keypoints[0], *((fingers - fingers[:, :1]) @ turns.mT + fingers[:, :1])])
    return np.asarray((bent - keypoints[0]) @ turn_by(step[:3]).T + keypoints[0] + step[3:6])


def _hand_equations(keypoints: Floats, depths: list[Depth]) -> tuple[Floats, Floats]:
    """The skin is taken as a tube around each bone."""
    along = keypoints[BONES[:, 1]] - keypoints[BONES[:, 0]]
    outward = np.cross(along[:, None], _AROUND)
    outward /= np.linalg.norm(outward, axis=2, keepdims=True) + 1e-12
    points = (keypoints[BONES].mean(1)[:, None] + FLESH_M[:, None, None] * outward).reshape(-1, 3)
    known, normals, distances = surface_near(depths, points)
    points, bones = points[known], np.flatnonzero(known) // len(_AROUND)
    fingers, slopes = bones // 4, np.zeros((len(points), 11))
    slopes[:, :6] = np.c_[np.cross(points - keypoints[0], normals), normals]
    bending = np.vecdot(np.cross(points - keypoints[1 + 4 * fingers], normals), _bend_axes(keypoints)[fingers])
    slopes[np.arange(len(points)), 6 + fingers] = bending * (bones % 4 > 0)
    weights = (
        (np.vecdot(normals, outward.reshape(-1, 3)[known]) > 0.5)
        / (1 + (distances / TOLERANCE_M) ** 2) ** 2
        / max(len(points), 40)
    )
    return slopes.T * weights @ slopes, slopes.T @ (weights * distances)
