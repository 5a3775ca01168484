"""Remembers patches of the object's surface and finds them again, which fixes the turns that outlines cannot show.

The oldest patch that fits is always preferred, so error does not build up from frame to frame.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.compiled import kernel
from bimanual_core.spatial import dot, norm, subtract, vector
from bimanual_reconstruction.objects.planes import Planes, on_lines, place
from bimanual_reconstruction.objects.sight import Sight
from bimanual_reconstruction.raster import bilinear, within
from bimanual_reconstruction.views import Map, grown, pixel_size

RADIUS = 3
PIXELS = (2 * RADIUS + 1) ** 2
CELLS = 70
CAPACITY = 6000
WIDEST_TURN_COS = math.cos(math.radians(25))
LEAST_CORRELATION, LEAST_TEXTURE, NOISE = 0.8, 1.5, 2.0
"""The last two are in grey levels."""
BEST_PX = 0.4
STRIKES = 3

_OFFSETS = np.indices((2 * RADIUS + 1,) * 2).reshape(2, -1).T[:, ::-1] - RADIUS
# Brightness and its slope are ignored: they come from the lighting, which does not turn with the object.
_SHADING = np.linalg.qr(np.c_[np.ones(PIXELS), _OFFSETS])[0]


class _Store(NamedTuple):
    points: Floats
    """(P, PIXELS, 3) in the part's frame."""
    looks: Floats
    """(P, PIXELS) without shading, and of unit length."""
    seen_from: Floats
    """(P, 3) the direction of the camera, in the part's frame."""
    parts: Ints
    strikes: Ints


class Patches:
    def __init__(self) -> None:
        shapes = (CAPACITY, PIXELS, 3), (CAPACITY, PIXELS), (CAPACITY, 3)
        points, looks, seen_from = map(np.zeros, shapes)
        self._store = _Store(points, looks, seen_from, np.zeros(CAPACITY, int), np.zeros(CAPACITY, int))
        self._count = 0
        self._covered: dict[int, Floats] = {}

    def match(self, sight: Sight) -> Planes:
        view, store, cell = sight.crop.view, self._store, _cell(sight)
        screens = view.camera.matrix @ (view.camera.camera_from_world @ sight.placements)[:, :3]
        eyes = _in_parts(sight.placements, view.camera.position)
        chosen = np.full((len(sight.depth) // cell + 1, sight.depth.shape[1] // cell + 1), -1)
        slack = 4 * pixel_size(view.camera, sight.placements[0, :3, 3])
        _choose(store, self._count, screens, eyes, sight.depth, sight.crop.hands, slack, cell, chosen)
        numbers, shade = chosen[chosen >= 0], _smooth(sight)
        slopes = [cv2.Sobel(shade, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0)]
        found = np.zeros((len(numbers), 2, 5))
        _align(
            store,
            numbers,
            screens,
            shade,
            slopes[0],
            slopes[1],
            _SHADING,
            np.empty((PIXELS, 2)),
            np.empty((3, 7)),
            found,
        )
        matched = found[:, 0, 4] > 0
        store.strikes[numbers] = np.where(matched, 0, store.strikes[numbers] + 1)
        self._covered[view.index] = found[matched, 0, :2] // cell
        numbers = numbers[matched].repeat(2)
        placed = sight.placements[store.parts[numbers]]
        points = np.einsum("nij,nj->ni", placed[:, :3, :3], store.points[numbers, PIXELS // 2]) + placed[:, :3, 3]
        return on_lines(view.camera, sight.placements, points, store.parts[numbers], found[matched].reshape(-1, 5))

    def learn(self, sight: Sight, likeness: Map) -> None:
        """Adds a patch wherever the last `match` of this view found none."""
        view, cell = sight.crop.view, _cell(sight)
        clear = grown(sight.visible, -RADIUS - 1) & (cv2.blur(likeness, (2 * RADIUS + 1,) * 2) > 0.6)
        clear[:RADIUS] = clear[-RADIUS:] = clear[:, :RADIUS] = clear[:, -RADIUS:] = False
        free = clear[cell // 2 :: cell, cell // 2 :: cell]
        x, y = self._covered.pop(view.index, np.zeros((0, 2))).astype(int).T
        free[y.clip(0, len(free) - 1), x.clip(0, free.shape[1] - 1)] = False
        pixels = (np.argwhere(free)[:, ::-1] * cell + cell // 2)[:, None] + _OFFSETS
        looks = _smooth(sight)[pixels[..., 1], pixels[..., 0]].astype(float)
        looks -= looks @ _SHADING @ _SHADING.T
        points, parts = sight.surface(pixels)
        facing = np.ptp(sight.depth[pixels[..., 1], pixels[..., 0]], axis=1) < 4 * RADIUS * pixel_size(
            view.camera, sight.placements[0, :3, 3]
        )
        good = facing & (looks.std(1) > LEAST_TEXTURE) & (np.ptp(parts, axis=1) == 0)
        parts, placed = parts[good, 0], sight.placements[parts[good, 0]]
        local = (points[good] - placed[:, None, :3, 3]) @ placed[:, :3, :3]
        toward = _in_parts(sight.placements, view.camera.position)[parts] - local[:, PIXELS // 2]
        unit = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in (looks[good], toward)]
        self._add(_Store(local, unit[0], unit[1], parts, np.zeros(len(parts), int)))

    def _add(self, new: _Store) -> None:
        column: np.ndarray
        if self._count + len(new.parts) > CAPACITY:
            kept = np.flatnonzero(self._store.strikes[: self._count] < STRIKES)
            kept = kept[:: 1 + (len(kept) > 0.8 * CAPACITY)]
            for column in self._store:
                column[: len(kept)] = column[kept]
            self._count = len(kept)
        count = min(len(new.parts), CAPACITY - self._count)
        for column, values in zip(self._store, new, strict=True):
            column[self._count : self._count + count] = values[:count]
        self._count += count


def _cell(sight: Sight) -> int:
    return max(RADIUS + 1, round(math.sqrt(np.count_nonzero(sight.silhouette) / CELLS)))


def _smooth(sight: Sight) -> Map:
    return np.asarray(cv2.GaussianBlur(sight.crop.view.gray.astype(np.float32), (3, 3), 0.7), np.float32)


def _in_parts(placements: Floats, point: Floats) -> Floats:
    return np.asarray(np.einsum("kji,kj->ki", placements[:, :3, :3], point - placements[:, :3, 3]))


@kernel
def _choose(
    store: _Store,
    count: int,
    screens: Floats,
    eyes: Floats,
    depth: Map,
    hands: Map,
    slack: float,
    cell: int,
    chosen: Ints,
) -> None:
    for p in range(count):
        middle, part = store.points[p, PIXELS // 2], store.parts[p]
        toward = subtract(vector(eyes[part], 0), vector(middle, 0))
        if store.strikes[p] >= STRIKES or dot(toward, vector(store.seen_from[p], 0)) < WIDEST_TURN_COS * norm(toward):
            continue
        x, y, z = place(screens[part], vector(middle, 0))
        if within(depth, x / z, y / z):
            row, column = int(y / z + 0.5), int(x / z + 0.5)
            if (
                chosen[row // cell, column // cell] < 0
                and abs(depth[row, column] - z) < slack
                and hands[row, column] > z
            ):
                chosen[row // cell, column // cell] = p


@kernel
def _gather(
    look: Floats, at: Floats, dx: float, dy: float, shade: Map, across: Map, down: Map, shading: Floats, sums: Floats
) -> bool:
    """Products of the image and its two slopes with each other, with the shading and with the patch."""
    sums[:] = 0
    for i in range(PIXELS):
        x, y = at[i, 0] + dx, at[i, 1] + dy
        if not within(shade, x, y):
            return False
        values = bilinear(shade, x, y), bilinear(across, x, y), bilinear(down, x, y)
        for a in range(3):
            for b in range(3):
                sums[a, b] += values[a] * values[b]
                sums[a, 3 + b] += values[a] * shading[i, b]
            sums[a, 6] += values[a] * look[i]
    for a in range(3):
        for b in range(3):
            for c in range(3, 7):
                sums[a, b] -= sums[a, c] * sums[b, c]
    return True


@kernel
def _align(
    store: _Store,
    numbers: Ints,
    screens: Floats,
    shade: Map,
    across: Map,
    down: Map,
    shading: Floats,
    at: Floats,
    sums: Floats,
    found: Floats,
) -> None:
    """Lucas-Kanade for each patch. A match is written as two lines, each weighted by how sharply it is fixed."""
    for n in range(len(numbers)):
        p = numbers[n]
        for i in range(PIXELS):
            x, y, z = place(screens[store.parts[p]], vector(store.points[p, i], 0))
            at[i, 0], at[i, 1] = x / z, y / z
        dx = dy = 0.0
        for _ in range(6):
            if not _gather(store.looks[p], at, dx, dy, shade, across, down, shading, sums):
                break
            damping = 0.02 * (sums[1, 1] + sums[2, 2]) + 1e-3
            xx, xy, yy = sums[1, 1] + damping, sums[1, 2], sums[2, 2] + damping
            step_x = (xy * sums[0, 2] - yy * sums[0, 1]) / (xx * yy - xy * xy)
            step_y = (xy * sums[0, 1] - xx * sums[0, 2]) / (xx * yy - xy * xy)
            dx, dy = dx + min(max(step_x, -1.0), 1.0), dy + min(max(step_y, -1.0), 1.0)
            if math.hypot(step_x, step_y) > 0.15:
                continue
            if sums[0, 6] > LEAST_CORRELATION * math.sqrt(sums[0, 0] + sums[0, 6] ** 2):
                for k in range(2):
                    angle = math.atan2(2 * xy, xx - yy) / 2 + k * math.pi / 2
                    nx, ny, line = math.cos(angle), math.sin(angle), found[n, k]
                    sharpness = max(nx * nx * xx + 2 * nx * ny * xy + ny * ny * yy - damping, 1e-6)
                    line[0], line[1], line[2], line[3] = at[PIXELS // 2, 0] + dx, at[PIXELS // 2, 1] + dy, nx, ny
                    line[4] = 1 / (BEST_PX**2 + (sums[0, 0] + PIXELS * NOISE**2) / sharpness)
            break
