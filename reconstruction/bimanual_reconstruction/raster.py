"""Draws meshes and hands into depth maps, and samples images, without OpenGL."""

import math

import numpy as np
from numpy.typing import NDArray

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cameras import Camera
from bimanual_core.compiled import kernel
from bimanual_reconstruction.views import Map, moved

NEAREST_M = 0.02
BONES = np.array([(0 if joint % 4 == 1 else joint - 1, joint) for joint in range(1, 21)])
FINGER_M, PALM_M, FOREARM_M, FOREARM_LENGTH_M = 0.011, 0.018, 0.035, 0.2


def draw_mesh(camera: Camera, vertices: Floats, faces: Ints) -> tuple[Map, NDArray[np.int32], Map]:
    """Each pixel's depth and face, or infinity and -1; and the depth at which its ray leaves the mesh."""
    depth, drawn = np.full(camera.size[::-1], np.inf, np.float32), np.full(camera.size[::-1], -1, np.int32)
    far = np.zeros_like(depth)
    _triangles(_on_screen(camera, vertices), faces, depth, drawn, far)
    return depth, drawn, far


def hand_capsules(keypoints: Floats) -> Floats:
    """(N, 7) ends and radius of capsules that cover (H, 21, 3) hands and their forearms. NaN hands are left out."""
    hands = keypoints[np.isfinite(keypoints).all((1, 2))]
    radii = np.broadcast_to(np.where(BONES[:, :1] == 0, PALM_M, FINGER_M), (len(hands), 20, 1))
    bones = np.concatenate([hands[:, BONES[:, 0]], hands[:, BONES[:, 1]], radii], 2).reshape(-1, 7)
    back = hands[:, 0] - hands[:, 9]
    back /= np.linalg.norm(back, axis=1, keepdims=True)
    arms = np.c_[hands[:, 0], hands[:, 0] + FOREARM_LENGTH_M * back, np.full(len(hands), FOREARM_M)]
    return np.vstack([bones, arms])


def draw_capsules(camera: Camera, capsules: Floats) -> Map:
    """The depth of the nearest capsule's front, or infinity."""
    depth = np.full(camera.size[::-1], np.inf, np.float32)
    if len(capsules):
        ends = _on_screen(camera, capsules[:, :3]), _on_screen(camera, capsules[:, 3:6])
        _capsules(*ends, capsules[:, 6].copy(), camera.matrix[0, 0], depth)
    return depth


def _on_screen(camera: Camera, points: Floats) -> Floats:
    screen = moved(camera.camera_from_world, points) @ camera.matrix.T
    screen[:, :2] /= np.maximum(screen[:, 2:], NEAREST_M)
    return screen


@kernel
def bilinear(values: Map, x: float, y: float) -> float:
    """The caller keeps the point a pixel inside the border."""
    i, j = int(y), int(x)
    down, right = y - i, x - j
    top = values[i, j] + right * (values[i, j + 1] - values[i, j])
    bottom = values[i + 1, j] + right * (values[i + 1, j + 1] - values[i + 1, j])
    return top + down * (bottom - top)  # type: ignore[no-any-return]


@kernel
def within(values: Map, x: float, y: float) -> bool:
    return bool(x >= 0 and y >= 0 and x < values.shape[1] - 1 and y < values.shape[0] - 1)


@kernel
def _triangles(screen: Floats, faces: Ints, depth: Map, drawn: NDArray[np.int32], far: Map) -> None:
    for f in range(len(faces)):
        a, b, c = screen[faces[f, 0]], screen[faces[f, 1]], screen[faces[f, 2]]
        area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        if not abs(area) > 1e-9 or min(a[2], b[2], c[2]) < NEAREST_M:
            continue
        left, right = max(math.ceil(min(a[0], b[0], c[0])), 0), min(max(a[0], b[0], c[0]), depth.shape[1] - 1)
        top, bottom = max(math.ceil(min(a[1], b[1], c[1])), 0), min(max(a[1], b[1], c[1]), depth.shape[0] - 1)
        share, near_a, near_b, near_c = 1 / area, 1 / a[2], 1 / b[2], 1 / c[2]
        for y in range(top, math.floor(bottom) + 1):
            for x in range(left, math.floor(right) + 1):
                u = ((x - a[0]) * (c[1] - a[1]) - (y - a[1]) * (c[0] - a[0])) * share
                v = ((b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0])) * share
                if u >= -1e-9 and v >= -1e-9 and u + v <= 1 + 1e-9:
                    z = 1 / ((1 - u - v) * near_a + u * near_b + v * near_c)
                    far[y, x] = max(far[y, x], z)
                    if z < depth[y, x]:
                        depth[y, x], drawn[y, x] = z, f


@kernel
def _capsules(starts: Floats, ends: Floats, radii: Floats, focal: float, depth: Map) -> None:
    for k in range(len(radii)):
        a, b = starts[k], ends[k]
        if min(a[2], b[2]) < NEAREST_M:
            continue
        reach, dx, dy = radii[k] * focal / min(a[2], b[2]), b[0] - a[0], b[1] - a[1]
        share = 1 / (dx * dx + dy * dy + 1e-9)
        for y in range(max(int(min(a[1], b[1]) - reach), 0), min(int(max(a[1], b[1]) + reach) + 1, depth.shape[0])):
            for x in range(max(int(min(a[0], b[0]) - reach), 0), min(int(max(a[0], b[0]) + reach) + 1, depth.shape[1])):
                along = min(max(((x - a[0]) * dx + (y - a[1]) * dy) * share, 0.0), 1.0)
                if (x - a[0] - along * dx) ** 2 + (y - a[1] - along * dy) ** 2 < reach * reach:
                    depth[y, x] = min(depth[y, x], a[2] + along * (b[2] - a[2]) - radii[k])
