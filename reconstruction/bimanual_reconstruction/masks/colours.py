"""Carries masks through time: tells the object's pixels from the rest by colour, and by what was there before."""

import numpy as np
from numpy.typing import NDArray

from bimanual_core.arrays import Floats
from bimanual_core.compiled import kernel
from bimanual_core.video import Image
from bimanual_reconstruction.views import Map, Mask, View, Window, grown

BINS = 20
OBJECT_RATE, SURROUNDINGS_RATE = 0.03, 0.2
UNSEEN = 0.3 / BINS**3
"""The likelihood of a colour that has not been seen yet."""
NOISE = 7.0
CLEARANCE_PX = 5
_UNCHANGED = (256 / BINS / NOISE) ** 3 / (2 * np.pi) ** 1.5 * np.exp(-np.arange(2048) / (2 * NOISE**2))
"""The likelihood of a colour's bin, by its squared distance from the colour that the pixel had."""


def histogram(image: Image, mask: Mask) -> Floats:
    """The share of a mask's pixels in each bin of colour."""
    counts = np.zeros(BINS**3)
    _count(image, mask, counts)
    return counts / max(counts.sum(), 1)


def likeness_of(image: Image, inside: Floats, outside: Floats) -> Map:
    """For each pixel, the chance that it belongs to the first of two histograms."""
    likeness = np.empty(image.shape[:2], np.float32)
    _compare(image, inside, outside, image, np.zeros(image.shape[:2], bool), _UNCHANGED, likeness)
    return likeness


class Colours:
    """One histogram of the object, and for each camera one of its surroundings and a picture without it."""

    def __init__(self, views: list[View]) -> None:
        self._object, self._lessons = np.zeros(BINS**3), 0
        self._around: dict[int, Floats] = {}
        self._backdrops: dict[int, tuple[Image, Mask]] = {}
        for view in views:
            if view.mask is not None:
                self._backdrops[view.index] = view.image.copy(), ~grown(view.mask, CLEARANCE_PX)

    def likeness(self, view: View, window: Window) -> Map:
        """For each pixel of a view that was cropped to `window`, the chance that it shows the object."""
        if view.mask is not None:
            return view.mask.astype(np.float32)
        around = self._around.get(view.index)
        if around is None:
            around = histogram(view.image, np.ones(view.image.shape[:2], bool))
        if view.index not in self._backdrops:
            return likeness_of(view.image, self._object, around)
        likeness, (backdrop, known) = np.empty(view.image.shape[:2], np.float32), self._backdrops[view.index]
        _compare(view.image, self._object, around, backdrop[window], known[window], _UNCHANGED, likeness)
        return likeness

    def vacant(self, view: View, window: Window, likeness: Map) -> Mask:
        """Pixels that surely show what is behind the object. A finger in front of it does not count."""
        if view.mask is not None or view.index not in self._backdrops:
            return likeness < 0.3
        backdrop, known = self._backdrops[view.index]
        change = np.linalg.norm(view.image.astype(np.float32) - backdrop[window], axis=2)
        return np.asarray((likeness < 0.3) & known[window] & (change < 3 * NOISE))

    def learn(self, view: View, window: Window, silhouette: Mask, visible: Mask) -> None:
        if (inner := grown(visible, -1)).any():
            self._lessons += 1
            rate = max(1 / self._lessons, OBJECT_RATE / max(len(self._around), 1))
            self._object += rate * (histogram(view.image, inner) - self._object)
        around = histogram(view.image, ~grown(silhouette, 2))
        self._around[view.index] = around + (1 - SURROUNDINGS_RATE) * (self._around.get(view.index, around) - around)
        if view.index in self._backdrops:
            backdrop, known = self._backdrops[view.index]
            _remember(view.image, grown(silhouette, CLEARANCE_PX), backdrop[window], known[window])


@kernel
def _bin(pixel: NDArray[np.uint8]) -> int:
    return int(((pixel[0] * BINS >> 8) * BINS + (pixel[1] * BINS >> 8)) * BINS + (pixel[2] * BINS >> 8))


@kernel
def _count(image: Image, mask: Mask, counts: Floats) -> None:
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            if mask[y, x]:
                counts[_bin(image[y, x])] += 1


@kernel
def _remember(image: Image, hidden: Mask, backdrop: Image, known: Mask) -> None:
    for y in range(hidden.shape[0]):
        for x in range(hidden.shape[1]):
            if not hidden[y, x]:
                known[y, x] = True
                for c in range(3):
                    backdrop[y, x, c] = image[y, x, c]


@kernel
def _compare(
    image: Image, inside: Floats, outside: Floats, backdrop: Image, known: Mask, unchanged: Floats, likeness: Map
) -> None:
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            colour = _bin(image[y, x])
            ours, other = inside[colour] + UNSEEN, outside[colour] + UNSEEN
            if known[y, x]:
                change = 0
                for c in range(3):
                    change += int(np.int32(image[y, x, c]) - np.int32(backdrop[y, x, c])) ** 2
                other = 0.4 * other + 0.6 * unchanged[min(change, len(unchanged) - 1)]
            likeness[y, x] = ours / (ours + other)
