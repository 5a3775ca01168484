"""DONIC's refinement of a whole track against metric depth, by iterative closest points."""

from collections.abc import Callable, Sequence

import igl
import numpy as np

from bimanual_core.arrays import Floats
from bimanual_reconstruction.objects.body import Body, Pose
from bimanual_reconstruction.objects.planes import NO_PLANES, Planes, normal_equations, on_planes
from bimanual_reconstruction.objects.track import Track, best_steps, corrected, path_of

FURTHEST_M = 0.03
MOST_SHIFT_M, MOST_TURN_RAD = 0.03, np.radians(20)
ROUNDS = 4
POINT_TO_POINT = 0.1
TOLERANCE_M = 0.01
PRIOR, FIRST_ORDER, SECOND_ORDER = 0.01, 0.1, 0.02
"""Beside a frame's mean squared residual. The paper names these terms, and gives no weights."""


def refine_by_icp(body: Body, track: Track, rows: Sequence[int], cloud_at: Callable[[int], Floats]) -> Track:
    """`cloud_at` gives the object's depth points in each of `rows`."""
    return refine_track(body, track, rows, lambda row, pose: closest_planes(body, pose, cloud_at(row)), ROUNDS)


def refine_track(
    body: Body,
    start: Track,
    rows: Sequence[int],
    planes_at: Callable[[int, Pose], Planes],
    rounds: int,
    since: Track | None = None,
) -> Track:
    """Alternates between measuring and solving for every frame at once. Priors and limits refer to `since`."""
    track, since, size = start, since or start, 6 + len(body.hinged)
    units = np.where(np.isin(np.arange(size), (3, 4, 5)), 1.0, (body.radius / 2) ** 2)
    for _ in range(rounds):
        hessians, gradients = np.zeros((len(track), size, size)), np.zeros((len(track), size))
        for row in rows:
            hessians[row], gradients[row] = normal_equations(body, track[row], planes_at(row, track[row]), TOLERANCE_M)
        offsets = np.array([body.step_between(since[row], track[row]) for row in range(len(track))])
        offsets += best_steps(
            hessians,
            gradients,
            path_of(body, track),
            offsets,
            (PRIOR * units, FIRST_ORDER * units, SECOND_ORDER * units),
        )
        track = corrected(body, since, limited(offsets))
    return track


def limited(steps: Floats) -> Floats:
    steps = steps.copy()
    for some, most in ((steps[:, :3], MOST_TURN_RAD), (steps[:, 3:6], MOST_SHIFT_M)):
        some[:] *= most / np.maximum(np.linalg.norm(some, axis=1, keepdims=True), most)
    return steps


def closest_planes(body: Body, pose: Pose, points: Floats) -> Planes:
    """For each point near the surface, one plane along the surface and three weaker ones through the point."""
    if not len(points):
        return NO_PLANES
    vertices = body.vertices(pose)
    squares, faces, closest = igl.point_mesh_squared_distance(np.array(points), vertices, body.faces)
    near = squares < FURTHEST_M**2
    corners, count = vertices[body.faces[faces[near]]], int(near.sum())
    across = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    across /= np.linalg.norm(across, axis=1, keepdims=True) + 1e-30
    normals = np.concatenate([across[:, None], np.broadcast_to(np.eye(3), (count, 3, 3))], 1).reshape(-1, 3)
    weights = np.tile([1, *[POINT_TO_POINT] * 3], count) / max(count, 100)
    offsets = np.vecdot(normals, points[near].repeat(4, 0))
    return on_planes(
        body.placements(pose),
        closest[near].repeat(4, 0),
        body.face_parts[faces[near]].repeat(4),
        normals,
        offsets,
        weights,
    )
