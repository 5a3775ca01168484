"""A small triangle rasteriser for benchmark scenes. It needs no OpenGL, and redraws only what moves."""

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.compiled import allocating_kernel


@allocating_kernel
def draw(
    screen: Floats, faces: Ints, colours: Floats, places: Floats, pattern: Floats, image: Floats, nearness: Floats
) -> None:
    """Draws front faces into an image and its buffer of inverse depths.

    `screen` (V, 3) holds pixels and inverse depth. Each vertex's colour is multiplied by the cube of colours
    `pattern`, looked up at the interpolated `places`.
    """
    height, width = nearness.shape
    cells = len(pattern)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay, bx, by, cx, cy = screen[a, 0], screen[a, 1], screen[b, 0], screen[b, 1], screen[c, 0], screen[c, 1]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if not area < 0:
            continue
        for y in range(max(0, int(np.ceil(min(ay, by, cy)))), min(height, int(max(ay, by, cy)) + 1)):
            for x in range(max(0, int(np.ceil(min(ax, bx, cx)))), min(width, int(max(ax, bx, cx)) + 1)):
                u = ((bx - x) * (cy - y) - (cx - x) * (by - y)) / area
                v = ((cx - x) * (ay - y) - (ax - x) * (cy - y)) / area
                if u < 0 or v < 0 or u + v > 1:
                    continue
                u, v, w = u * screen[a, 2], v * screen[b, 2], (1 - u - v) * screen[c, 2]
                near = u + v + w
                if near <= nearness[y, x]:
                    continue
                nearness[y, x] = near
                u, v, w = u / near, v / near, w / near
                i = int(np.floor(u * places[a, 0] + v * places[b, 0] + w * places[c, 0])) % cells
                j = int(np.floor(u * places[a, 1] + v * places[b, 1] + w * places[c, 1])) % cells
                k = int(np.floor(u * places[a, 2] + v * places[b, 2] + w * places[c, 2])) % cells
                for n in range(3):
                    colour = u * colours[a, n] + v * colours[b, n] + w * colours[c, n]
                    image[y, x, n] = min(255.0, colour * pattern[i, j, k, n])
