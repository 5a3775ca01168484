"""Finds a scan's pose from its masks alone, with no first guess.

Each tangent of a mask is a plane that the object must touch. For any orientation, the position that suits those
planes best is linear, so thousands of orientations can be ranked at once. The best are then fitted to the outlines.
"""

from itertools import product

import igl
import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats
from bimanual_reconstruction.objects.body import Body, Pose
from bimanual_reconstruction.objects.outline_fit import fit_views
from bimanual_reconstruction.objects.sight import NO_HANDS, Crop, crops_around, sights_of
from bimanual_reconstruction.views import View, overlap, pixels_of

ORIENTATIONS, TANGENTS, DIRECTIONS = 4000, 12, 300
HINGE_STEP_RAD, MOST_SETTINGS = 0.35, 20
STARTS, FINALISTS, RIVALS = 40, 8, 4
AS_WELL, SAME_M = 0.008, 0.0007
DISTINCT_RAD = 0.4
LEAST_OVERLAP = 0.7
"""Below this, the mesh is of another object or at another scale."""
CLOSED_BONUS = 0.002
"""Overlap that a hinge must gain for each radian that it is open, so that a round cap counts as closed."""


def register(
    body: Body, views: list[View], capsules: Floats = NO_HANDS, near: Pose | None = None
) -> tuple[list[Pose], float]:
    """The pose that fits the masks best, then others that fit about as well; and its mean intersection over union.

    With `near`, only that orientation is tried as a start.
    """
    views = [view for view in views if view.mask is not None and view.mask.any()]
    if len(views) < 2:
        return [], 0.0
    turns = near.world_from_object[None, :3, :3] if near else Rotation.random(ORIENTATIONS, rng=0).as_matrix()
    poses = _starts(body, turns, *_tangent_planes(views))
    crops = crops_around(views, np.vstack([body.vertices(pose)[::7] for pose in poses]), 24, capsules)
    masks = [np.asarray(crop.view.mask, np.float32) for crop in crops]
    for reaches, kept, slack in (((16, 8), FINALISTS, 1.0), ((8, 6, 4, 3, 3, 3), RIVALS, AS_WELL)):
        fitted = [fit_views(body, pose, crops, masks, reaches).pose for pose in poses]
        scores = np.array([_overlap(body, pose, crops) - CLOSED_BONUS * np.abs(pose.angles).sum() for pose in fitted])
        poses = []
        for k in np.argsort(-scores):
            if (
                len(poses) < kept
                and scores[k] >= scores.max() - slack
                and not any(_same(body, fitted[k], pose) for pose in poses)
            ):
                poses.append(fitted[k])
    return poses, _overlap(body, poses[0], crops)


def _same(body: Body, first: Pose, second: Pose) -> bool:
    """Whether two poses are near each other, or put every part's surface in the same place."""
    step = body.step_between(first, second)
    if np.linalg.norm(np.delete(step, (3, 4, 5))) < DISTINCT_RAD / 2:
        return True
    if body.hinged:
        return False
    squares = igl.point_mesh_squared_distance(body.vertices(first)[::5] + step[3:6], body.vertices(second), body.faces)[
        0
    ]
    return bool(squares.max() < SAME_M**2)


def _overlap(body: Body, pose: Pose, crops: list[Crop]) -> float:
    shares = [
        overlap(sight.visible, np.asarray(sight.crop.view.mask) & (sight.visible | np.isinf(sight.crop.hands)))
        for sight in sights_of(body, pose, crops)
    ]
    return float(np.mean(shares or 0.0))


def _tangent_planes(views: list[View]) -> tuple[Floats, Floats]:
    """Outward unit normals and offsets."""
    turn = np.linspace(0, 2 * np.pi, TANGENTS, endpoint=False)
    outward, normals, offsets = np.c_[np.cos(turn), np.sin(turn)], [], []
    for view in views:
        pixels = pixels_of(np.asarray(view.mask))
        reach = pixels @ outward.T
        touching = pixels[reach.argmax(0)]
        whole = ((touching > 0) & (touching < np.subtract(view.camera.size, 1))).all(1)
        planes = np.c_[outward, -reach.max(0) - 0.5] @ view.camera.matrix @ view.camera.camera_from_world[:3, :3]
        normals.append(planes[whole] / np.linalg.norm(planes[whole], axis=1, keepdims=True))
        offsets.append(normals[-1] @ view.camera.position)
    return np.vstack(normals), np.concatenate(offsets)


def _starts(body: Body, turns: Floats, normals: Floats, offsets: Floats) -> list[Pose]:
    directions, solve = (normals @ turns).astype(np.float32), np.linalg.pinv(normals)
    settings = _hinge_settings(body)
    costs, places = np.empty((len(settings), len(turns))), np.empty((len(settings), len(turns), 3))
    for s, angles in enumerate(settings):
        corners = _corners(body.vertices(Pose(np.eye(4), angles)))
        reach = np.concatenate([(corners @ some.reshape(-1, 3).T).max(0) for some in np.array_split(directions, 200)])
        gaps = offsets - reach.reshape(len(turns), -1)
        places[s] = gaps @ solve.T
        costs[s] = np.abs(gaps - places[s] @ normals.T).mean(1)
    starts: list[Pose] = []
    while len(starts) < STARTS and np.isfinite(costs).any():
        s, o = divmod(int(costs.argmin()), len(turns))
        placed = np.eye(4)
        placed[:3, :3], placed[:3, 3] = turns[o], places[s, o]
        starts.append(Pose(placed, settings[s]))
        alike = (np.einsum("nij,ij->n", turns, turns[o]) - 1) / 2 > np.cos(DISTINCT_RAD)
        costs[np.ix_(np.abs(settings - settings[s]).sum(1) < 3 * HINGE_STEP_RAD, alike)] = np.inf
    return starts


def _hinge_settings(body: Body) -> Floats:
    """Angles to try, from the most nearly closed."""
    most = max(2, int(MOST_SETTINGS ** (1 / max(len(body.limits), 1))))
    choices = [
        np.unique(
            np.r_[np.clip(0, low, high), np.linspace(low, high, min(int((high - low) / HINGE_STEP_RAD) + 1, most))]
        )
        for low, high in body.limits
    ]
    return np.array(sorted(product(*choices), key=lambda angles: np.abs(angles).sum())[: MOST_SETTINGS + 1])


def _corners(vertices: Floats) -> np.ndarray:
    """The few vertices that reach furthest in some direction."""
    hull = vertices[ConvexHull(vertices).vertices]
    directions = np.random.default_rng(0).normal(size=(3, DIRECTIONS))
    return np.asarray(hull[np.unique((hull @ directions).argmax(0))], np.float32)
