"""Finds where the object's outline really is, along short lines across the outline that its pose predicts."""

import math

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.compiled import kernel
from bimanual_reconstruction.objects.planes import Planes, on_lines
from bimanual_reconstruction.objects.sight import Sight
from bimanual_reconstruction.raster import bilinear, within
from bimanual_reconstruction.views import Map, back_project

LINES = 120
SIDE = 3
"""Pixels on each side of an edge that must look like the object, and unlike it."""
LEAST_CONTRAST = 0.35


def match_outline(sight: Sight, likeness: Map, reach: int) -> tuple[Planes, Ints]:
    """The edges of `likeness` within `reach` pixels of the outline, and how many lines of each part were free."""
    found = np.empty((2 * LINES, 7))
    count = _search(sight.depth, sight.crop.hands, likeness, reach, np.empty(2 * (reach + SIDE) + 2), found)
    pixels, sharp = found[:count, :2].astype(int), found[:count, 6] > 0
    parts = sight.body.face_parts[sight.faces[pixels[:, 1], pixels[:, 0]]]
    pixels, lines, tried = pixels[sharp], found[:count][sharp, 2:], np.bincount(parts, minlength=len(sight.body.parts))
    at, camera = (pixels[:, 1], pixels[:, 0]), sight.crop.view.camera
    # The outermost pixels of a drawn shape have their centres, on average, this far inside its outline.
    rim = pixels + lines[:, 2:4] * np.abs(lines[:, 2:4]).max(1, keepdims=True) / 2
    # A ray that grazes a round surface touches it halfway between where the next ray in enters and leaves.
    points = back_project(camera, rim, (sight.depth[at] + sight.far[at]) / 2)
    return on_lines(camera, sight.placements, points, parts[sharp], lines), tried


@kernel
def _on_rim(depth: Map, x: int, y: int) -> bool:
    return bool(
        depth[y, x] < np.inf and max(depth[y, x - 1], depth[y, x + 1], depth[y - 1, x], depth[y + 1, x]) == np.inf
    )


@kernel
def _outward(depth: Map, x: int, y: int) -> tuple[float, float]:
    nx = ny = 0.0
    for i in range(-3, 4):
        for j in range(-3, 4):
            if i * i + j * j <= 10 and depth[y + i, x + j] == np.inf:
                nx, ny = nx + j, ny + i
    length = math.hypot(nx, ny)
    return (nx / length, ny / length) if length > 6 else (0.0, 0.0)


@kernel
def _edge(profile: Floats, reach: int) -> tuple[float, float]:
    """The best step from object to surroundings, as a distance from the middle of the profile, and its contrast."""
    best, place, contrast = -1.0, 0, 0.0
    for gap in range(SIDE, len(profile) - SIDE + 1):
        drop = 0.0
        for i in range(SIDE):
            drop += (profile[gap - 1 - i] - profile[gap + i]) / SIDE
        score = drop - 0.3 * ((gap - len(profile) / 2) / reach) ** 2
        if score > best:
            best, place, contrast = score, gap, drop
    inner, outer = profile[place - SIDE], profile[place + SIDE - 1]
    # The area under the step says where it is, to a fraction of a pixel.
    shift = -1.0
    for i in (-1, 0):
        shift += min(max((profile[place + i] - outer) / max(inner - outer, LEAST_CONTRAST), 0.0), 1.0)
    return place - len(profile) / 2 + shift, contrast


@kernel
def _search(depth: Map, hands: Map, likeness: Map, reach: int, profile: Floats, found: Floats) -> int:
    height, width = depth.shape
    rim = 0
    for y in range(3, height - 3):
        for x in range(3, width - 3):
            rim += _on_rim(depth, x, y)
    count = 0
    due = 0.0
    for y in range(3, height - 3):
        for x in range(3, width - 3):
            if not _on_rim(depth, x, y):
                continue
            # The golden ratio thins the rim evenly. A stride would pick the same side in every row.
            due = (due + 0.618034) % 1
            if due * rim > LINES or count == len(found):
                continue
            nx, ny = _outward(depth, x, y)
            free = (nx != 0 or ny != 0) and hands[y, x] > depth[y, x]
            for i in range(len(profile)):
                along = i - len(profile) / 2 + 1
                u, v = x + nx * along, y + ny * along
                if not (free and within(likeness, u, v)):
                    free = False
                    break
                row, column = int(v + 0.5), int(u + 0.5)
                if 2 <= along <= SIDE + 1 and (depth[row, column] < np.inf or hands[row, column] < depth[y, x]):
                    free = False
                profile[i] = bilinear(likeness, u, v)
            if free:
                offset, contrast = _edge(profile, reach)
                out = found[count]
                out[0], out[1], out[2], out[3] = x, y, x + nx * (offset + 0.5), y + ny * (offset + 0.5)
                out[4], out[5], out[6] = nx, ny, contrast * contrast * (contrast > LEAST_CONTRAST)
                count += 1
    return count
