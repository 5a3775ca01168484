"""The default source of metric depth: PatchMatch stereo with slanted windows, between neighbouring cameras."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.compiled import kernel
from bimanual_core.spatial import Vector, add, dot, norm, scale, vector
from bimanual_reconstruction.objects.planes import place
from bimanual_reconstruction.raster import bilinear, within
from bimanual_reconstruction.roles import Depth
from bimanual_reconstruction.views import Map, View, back_project, look_up, moved, pixel_size, pixels_of

NEIGHBOURS, WIDEST_COS = 4, math.cos(math.radians(80))
REACH, STRIDE = 2, 2
"""A window has 2 REACH + 1 samples a side, STRIDE pixels apart."""
SAMPLES = (2 * REACH + 1) ** 2
SWEEPS, TRIES = 4, 6
LEAST_CORRELATION, LEAST_TEXTURE = 0.7, 2.0
BEFORE_M, BEHIND = 0.015, 0.6
"""The surface is sought from this far before the guess to this share of the thing's width behind it."""
AGREE_PX, SMOOTH_PX, LEAST_ALIKE = 3.0, 3.5, 13


class _Pair(NamedTuple):
    lens: Floats
    """fx, fy, cx and cy of the view whose depth is sought."""
    shade: Map
    others: Map
    """(N, H, W), padded to one size."""
    screens: Floats
    """(N, 3, 4) from its camera's frame to the others' pixels."""
    eyes: Floats


class Stereo:
    def __init__(self, points: int = 3000) -> None:
        """About that many depths are found in each view."""
        self._points = points

    def __call__(self, row: int, views: list[View], guesses: list[Map]) -> list[Depth]:
        shades = [cv2.GaussianBlur(view.gray.astype(np.float32), (3, 3), 0.8) for view in views]
        padded = np.zeros((len(views), *np.max([(1, 1), *(shade.shape for shade in shades)], 0)), np.float32)
        for pad, shade in zip(padded, shades, strict=True):
            pad[: len(shade), : shade.shape[1]] = shade
        depths = [self._match(v, views, padded, guess) for v, guess in enumerate(guesses) if np.isfinite(guess).any()]
        return [_confirmed(depth, depths, views[0].camera.matrix[0, 0]) for depth in depths]

    def _match(self, v: int, views: list[View], padded: Map, guess: Map) -> Depth:
        camera, known = views[v].camera, np.isfinite(guess)
        middle = back_project(camera, pixels_of(known).mean(0), np.asarray(guess[known].mean()))
        eyes = np.array([view.camera.position for view in views])
        rays = (eyes - middle) / np.linalg.norm(eyes - middle, axis=1, keepdims=True)
        near = [k for k in np.argsort(-rays @ rays[v]) if k != v and rays[k] @ rays[v] > WIDEST_COS][:NEIGHBOURS]
        screens = np.array([view.camera.matrix @ view.camera.camera_from_world[:3] for view in views])[near]
        lens = np.r_[camera.matrix.diagonal()[:2], camera.matrix[:2, 2]]
        pair = _Pair(
            lens,
            padded[v],
            padded[near],
            screens @ np.linalg.inv(camera.camera_from_world),
            moved(camera.camera_from_world, eyes[near]),
        )
        coarse = camera.scaled(min(0.5, math.sqrt(self._points / known.sum())))
        start = cv2.resize(guess, coarse.size, interpolation=cv2.INTER_NEAREST_EXACT)
        rays = np.dstack([coarse.normalize(np.indices(coarse.size).T), np.ones(start.shape)])
        width = np.ptp(pixels_of(known), axis=0).max() * pixel_size(camera, middle)
        state = np.dstack([start, -rays / np.linalg.norm(rays, axis=2, keepdims=True), np.full(start.shape, -1.0)])
        luck = np.random.default_rng(v).uniform(-1, 1, (4093, 4))
        _patch_match(pair, rays, start, BEHIND * width, luck, np.empty(SAMPLES), state)
        metres = np.where(state[..., 4] > LEAST_CORRELATION, state[..., 0], np.nan).astype(np.float32)
        return Depth(coarse, _without_specks(metres, SMOOTH_PX * pixel_size(coarse, middle)))


def _without_specks(metres: Map, step: float) -> Map:
    """Chance matches are alone, and a surface is not."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(metres, 2, constant_values=np.nan), (5, 5))
    return np.where((np.abs(around - metres[..., None, None]) < step).sum((2, 3)) >= LEAST_ALIKE, metres, np.nan)


def _confirmed(depth: Depth, depths: list[Depth], focal: float) -> Depth:
    """Keeps what another view found too."""
    pixels, metres = pixels_of(np.isfinite(depth.metres)), np.full_like(depth.metres, np.nan)
    values = depth.metres[pixels[:, 1], pixels[:, 0]]
    points, agreed = back_project(depth.camera, pixels, values), np.zeros(len(pixels), bool)
    for other in depths:
        if other is not depth:
            expected = moved(other.camera.camera_from_world, points)[:, 2]
            agreed |= (
                np.abs(look_up(other.metres, other.camera.project(points), np.nan) / expected - 1) < AGREE_PX / focal
            )
    metres[pixels[agreed, 1], pixels[agreed, 0]] = values[agreed]
    return Depth(depth.camera, metres)


@kernel
def _window(pair: _Pair, ray: Vector, look: Floats) -> bool:
    """Fills `look` with the window around a ray, at zero mean and unit length. False where it has no texture."""
    total = squares = 0.0
    for i in range(SAMPLES):
        x = ray[0] * pair.lens[0] + pair.lens[2] + STRIDE * (i % (2 * REACH + 1) - REACH)
        y = ray[1] * pair.lens[1] + pair.lens[3] + STRIDE * (i // (2 * REACH + 1) - REACH)
        if not within(pair.shade, x, y):
            return False
        look[i] = bilinear(pair.shade, x, y)
        total, squares = total + look[i], squares + look[i] ** 2
    spread = squares - total * total / SAMPLES
    for i in range(SAMPLES):
        look[i] = (look[i] - total / SAMPLES) / math.sqrt(max(spread, 1.0))
    return spread > SAMPLES * LEAST_TEXTURE**2


@kernel
def _score(pair: _Pair, ray: Vector, depth: float, normal: Vector, look: Floats) -> float:
    """The correlation in the two neighbours that match best, if the surface were this plane."""
    point, facing = scale(ray, depth), dot(normal, ray)
    if facing > -0.2:
        return -1.0
    right, down = (ray[0] + STRIDE / pair.lens[0], ray[1], 1.0), (ray[0], ray[1] + STRIDE / pair.lens[1], 1.0)
    right, down = scale(right, depth * facing / dot(normal, right)), scale(down, depth * facing / dot(normal, down))
    best = second = -1.0
    for k in range(len(pair.eyes)):
        toward, image = add(vector(pair.eyes[k], 0), scale(point, -1.0)), pair.others[k]
        if dot(toward, normal) < 0.2 * norm(toward):
            continue
        a, b, c = place(pair.screens[k], point), place(pair.screens[k], right), place(pair.screens[k], down)
        x, y = a[0] / a[2], a[1] / a[2]
        xu, yu, xv, yv = b[0] / b[2] - x, b[1] / b[2] - y, c[0] / c[2] - x, c[1] / c[2] - y
        wide, high = REACH * (abs(xu) + abs(xv)) + 0.01, REACH * (abs(yu) + abs(yv)) + 0.01
        if not (within(image, x - wide, y - high) and within(image, x + wide, y + high)):
            continue
        total = squares = product = 0.0
        for i in range(-REACH, REACH + 1):
            for j in range(-REACH, REACH + 1):
                value = bilinear(image, x + j * xu + i * xv, y + j * yu + i * yv)
                total, squares = total + value, squares + value * value
                product += value * look[(i + REACH) * (2 * REACH + 1) + j + REACH]
        correlation = product / math.sqrt(squares - total * total / SAMPLES + SAMPLES)
        best, second = max(best, correlation), max(second, min(best, correlation))
    return 0.75 * best + 0.25 * max(second, 0.3)


@kernel
def _patch_match(
    pair: _Pair, rays: Floats, start: Map, behind: float, luck: Floats, look: Floats, state: Floats
) -> None:
    """`state` (H, W, 5) holds each pixel's depth, normal and score."""
    (height, width), drawn = start.shape, 0
    for sweep in range(SWEEPS):
        step = 1 - 2 * (sweep % 2)
        for cell in range(height * width):
            y, x = divmod(cell if step > 0 else height * width - 1 - cell, width)
            ray, own = vector(rays[y, x], 0), state[y, x]
            if not (start[y, x] < np.inf and _window(pair, ray, look)):
                continue
            for attempt in range(2 + TRIES):
                if attempt < 2:
                    i, j = min(max(y - step * attempt, 0), height - 1), min(max(x - step * (1 - attempt), 0), width - 1)
                    normal = vector(state[i, j], 1)
                    depth = state[i, j, 0] * dot(normal, vector(rays[i, j], 0)) / dot(normal, ray)
                else:
                    drawn = (drawn + 1) % len(luck)
                    size = 0.4 ** (attempt - 2)
                    normal = add(vector(own, 1), scale(vector(luck[drawn], 0), 0.8 * math.sqrt(size)))
                    normal = scale(normal, 1 / norm(normal))
                    depth = own[0] + luck[drawn, 3] * size * size * behind
                    if attempt == 2:
                        depth = start[y, x] - BEFORE_M + luck[drawn, 3] ** 2 * behind
                if start[y, x] - BEFORE_M <= depth <= start[y, x] + behind:
                    score = _score(pair, ray, depth, normal, look)
                    if score > own[4]:
                        own[0], own[1], own[2], own[3], own[4] = depth, normal[0], normal[1], normal[2], score
