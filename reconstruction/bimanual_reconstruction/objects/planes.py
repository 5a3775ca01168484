"""The one solver of object poses. Every measurement says that a point of the object lies on a plane.

A line in an image is a plane through the camera, a matched pixel is two of them, and a depth reading is one.
"""

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cameras import Camera
from bimanual_core.compiled import kernel
from bimanual_core.spatial import Vector, cross, dot, subtract, vector
from bimanual_reconstruction.objects.body import Body, Pose
from bimanual_reconstruction.views import moved

Planes = Floats
"""(N, 9): a point in its part's frame, the part, the plane's normal and offset, and a weight.

The normal's length sets the unit of the residual, normal · point - offset: pixels, for an image.
"""
NO_PLANES: Planes = np.zeros((0, 9))


def on_planes(
    placements: Floats, points: Floats, parts: Ints, normals: Floats, offsets: Floats, weights: Floats
) -> Planes:
    """`points` are where the parts, as now placed, have them in the world."""
    local = np.einsum("nji,nj->ni", placements[parts, :3, :3], points - placements[parts, :3, 3])
    return np.column_stack([local, parts, normals, offsets, weights])


def on_lines(camera: Camera, placements: Floats, points: Floats, parts: Ints, lines: Floats) -> Planes:
    """`lines` (N, 5) hold a pixel on the line, the line's unit normal and a weight."""
    in_image = np.column_stack([lines[:, 2:4], -np.vecdot(lines[:, :2], lines[:, 2:4])])
    normals = (
        in_image @ (camera.matrix @ camera.camera_from_world[:3, :3]) / moved(camera.camera_from_world, points)[:, 2:]
    )
    return on_planes(placements, points, parts, normals, normals @ camera.position, lines[:, 4])


def fit(body: Body, pose: Pose, planes: Planes, tolerances: tuple[float, ...], prior: Pose, stiffness: Floats) -> Pose:
    """One Gauss-Newton step for each tolerance, which is the residual that counts a quarter as much as a perfect one.

    `stiffness` (6 + H, 6 + H) draws the pose to `prior`, and so holds what the planes leave free.
    """
    for tolerance in tolerances:
        hessian, gradient = normal_equations(body, pose, planes, tolerance)
        pull = stiffness @ body.step_between(pose, prior)
        pose = body.stepped(pose, np.asarray(np.linalg.solve(hessian + stiffness, pull - gradient)))
    return pose


def normal_equations(body: Body, pose: Pose, planes: Planes, tolerance: float) -> tuple[Floats, Floats]:
    hessians, gradients = np.zeros((len(body.parts), 6, 6)), np.zeros((len(body.parts), 6, 1))
    _accumulate(planes, body.placements(pose), body.middle(pose), tolerance, hessians, gradients)
    twists = body.twists(pose)
    return (twists.mT @ hessians @ twists).sum(0), (twists.mT @ gradients).sum(0)[:, 0]


def points_of(placements: Floats, planes: Planes) -> Floats:
    placed = placements[planes[:, 3].astype(int)]
    return np.asarray(np.einsum("nij,nj->ni", placed[:, :3, :3], planes[:, :3]) + placed[:, :3, 3])


def residuals(placements: Floats, planes: Planes) -> Floats:
    return np.asarray(np.vecdot(points_of(placements, planes), planes[:, 4:7]) - planes[:, 7])


@kernel
def place(transform: Floats, point: Vector) -> Vector:
    """A point under the first three rows of a transform."""
    return (
        dot(vector(transform[0], 0), point) + transform[0, 3],
        dot(vector(transform[1], 0), point) + transform[1, 3],
        dot(vector(transform[2], 0), point) + transform[2, 3],
    )


@kernel
def _accumulate(
    planes: Planes, placements: Floats, middle: Floats, tolerance: float, hessians: Floats, gradients: Floats
) -> None:
    for row in planes:
        part, normal = int(row[3]), vector(row, 4)
        point = place(placements[part], vector(row, 0))
        miss = dot(normal, point) - row[7]
        weight = row[8] / (1 + (miss / tolerance) ** 2) ** 2
        slope = cross(subtract(point, vector(middle, 0)), normal) + normal
        for i in range(6):
            gradients[part, i, 0] += weight * slope[i] * miss
            for j in range(6):
                hessians[part, i, j] += weight * slope[i] * slope[j]
