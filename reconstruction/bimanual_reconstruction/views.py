"""Images as an ideal pinhole camera would have taken them, which is how every stage sees them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from bimanual_core.arrays import Floats
from bimanual_core.cameras import Camera
from bimanual_core.recording import Recording
from bimanual_core.video import Image

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""
Map = NDArray[Any]
"""One float32 for each pixel."""
Mask = NDArray[np.bool_]
Window = tuple[slice, slice]
"""Rows and columns."""


@dataclass(frozen=True, eq=False)
class View:
    index: int
    """The camera's place in the rig."""
    camera: Camera
    """Without distortion."""
    image: Image
    mask: Mask | None = None
    """The object's visible pixels, where they are known."""

    def crop(self, window: Window) -> "View":
        mask = None if self.mask is None else self.mask[window]
        return View(self.index, cropped(self.camera, window), self.image[window], mask)

    @cached_property
    def gray(self) -> NDArray[Any]:
        return cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY)


class Pinhole:
    """Resizes one camera's images and takes the lens's distortion out of them."""

    def __init__(self, camera: Camera, scale: float = 1.0) -> None:
        self.source, bent = camera, camera.scaled(scale)
        self.camera, self._maps = replace(bent, distortion=np.zeros(5)), None
        if camera.distortion.any():
            lens = np.r_[bent.distortion, np.zeros(8 - len(bent.distortion))]
            self._maps = cv2.initUndistortRectifyMap(bent.matrix, lens, np.eye(3), bent.matrix, bent.size, cv2.CV_32FC1)

    def straighten(self, image: NDArray[Any], *, blend: bool = True) -> NDArray[Any]:
        if image.shape[1::-1] != self.camera.size:
            image = cv2.resize(
                image, self.camera.size, interpolation=cv2.INTER_AREA if blend else cv2.INTER_NEAREST_EXACT
            )
        if self._maps is None:
            return image
        return cv2.remap(image, *self._maps, cv2.INTER_LINEAR if blend else cv2.INTER_NEAREST)

    def box(self, box: Box) -> Box:
        """Where a box that was drawn on the camera's own image lies in the straightened one."""
        corners = np.array([[x, y] for x in box[::2] for y in box[1::2]])
        pixels = self.source.normalize(corners) * self.camera.matrix.diagonal()[:2] + self.camera.matrix[:2, 2]
        (left, top), (right, bottom) = np.clip([pixels.min(0), pixels.max(0)], 0, self.camera.size)
        return left, top, right, bottom


def read_views(
    recording: Recording, rows: Sequence[int], scale: float = 1.0, cameras: Sequence[int] | None = None
) -> Iterator[list[View]]:
    """The views that are present in each row. The next row is decoded while the caller works on this one."""
    assert recording.rig
    lenses = [Pinhole(camera, scale) for camera in recording.rig.cameras]
    streams = {v: recording.frames(v, rows, scale=scale) for v in cameras or range(len(lenses))}

    def read() -> list[View]:
        images = [(v, next(stream)) for v, stream in streams.items()]
        return [View(v, lenses[v].camera, lenses[v].straighten(image)) for v, image in images if image is not None]

    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(read)
        for left in reversed(range(len(rows))):
            views = ahead.result()
            if left:
                ahead = pool.submit(read)
            yield views


def window_around(pixels: Floats, margin: float, size: tuple[int, int]) -> Window | None:
    """None where the points are behind the camera, or leave next to nothing in the image."""
    if not np.isfinite(pixels).all():
        return None
    low, high = np.clip([pixels.min(0) - margin, pixels.max(0) + margin + 1], 0, size).astype(int)
    return (slice(low[1], high[1]), slice(low[0], high[0])) if (high - low).min() > 8 else None


def cropped(camera: Camera, window: Window) -> Camera:
    rows, columns = window
    matrix = camera.matrix - np.array([[0, 0, columns.start], [0, 0, rows.start], [0, 0, 0]])
    return replace(camera, size=(int(columns.stop - columns.start), int(rows.stop - rows.start)), matrix=matrix)


def moved(transform: Floats, points: Floats) -> Floats:
    return np.asarray(points @ transform[:3, :3].T + transform[:3, 3])


def back_project(camera: Camera, pixels: NDArray[Any], depths: NDArray[Any]) -> Floats:
    """World points at these distances along the camera's axis."""
    rays = np.concatenate([camera.normalize(pixels), np.ones((*pixels.shape[:-1], 1))], -1)
    return np.asarray((rays * depths[..., None] - camera.camera_from_world[:3, 3]) @ camera.camera_from_world[:3, :3])


def pixel_size(camera: Camera, point: Floats) -> float:
    """Metres that one pixel covers at a point."""
    return float(np.linalg.norm(point - camera.position) / camera.matrix[0, 0])


def look_up(values: NDArray[Any], pixels: Floats, outside: float) -> NDArray[Any]:
    """The values at the nearest pixels."""
    x, y = np.moveaxis(np.nan_to_num(pixels, nan=-1).clip(-1, 1e6).round().astype(int), -1, 0)
    inside = (x >= 0) & (y >= 0) & (x < values.shape[1]) & (y < values.shape[0])
    return np.where(inside, values[y * inside, x * inside], outside)


def pixels_of(mask: Mask, most: int | None = None) -> NDArray[np.int64]:
    """(N, 2) columns and rows of a mask, thinned on a regular grid to about `most`."""
    step = max(1, round(np.sqrt(np.count_nonzero(mask) / most))) if most else 1
    return np.argwhere(mask[::step, ::step])[:, ::-1] * step


def grown(mask: Mask, pixels: int) -> Mask:
    """Dilated, or eroded by a negative number."""
    square = np.ones((2 * abs(pixels) + 1,) * 2, np.uint8)
    return np.asarray((cv2.dilate if pixels > 0 else cv2.erode)(mask.astype(np.uint8), square)).view(bool)


def overlap(first: Mask, second: Mask) -> float:
    """Intersection over union."""
    return int(np.count_nonzero(first & second)) / max(int(np.count_nonzero(first | second)), 1)


def largest_blob(mask: Mask) -> Mask:
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return np.asarray(labels == 1 + stats[1:, cv2.CC_STAT_AREA].argmax()) if count > 1 else mask
