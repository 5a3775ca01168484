"""Turns one box in one view into the object's masks in all of them."""

from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from bimanual_core.arrays import Bools, Floats
from bimanual_core.errors import InputError
from bimanual_reconstruction.masks.colours import histogram, likeness_of
from bimanual_reconstruction.roles import Segmenter
from bimanual_reconstruction.views import (
    Box,
    Map,
    Mask,
    View,
    back_project,
    grown,
    look_up,
    overlap,
    pixel_size,
    pixels_of,
)

RANGE_M = (0.15, 6.0)
RAYS, STEPS = 36, 160
LEAST_PIXELS, LEAST_FILL = 50, 0.3
ALIKE = 0.93
"""A mask whose colours are this like those around it (Bhattacharyya) is only a piece of the background."""
GOOD_OVERLAP, LEAST_OVERLAP = 0.8, 0.6
MOST_CUT_OFF = 0.04


def carry_prompt(views: list[View], prompted: View, box: Box, segment: Segmenter, label: str) -> list[View]:
    """The views, with masks in those where the object was found. `label` names the prompt in messages."""
    masks = segment(prompted.image, box)
    fills = [_fill(mask, box) for mask in masks]
    mask = next(mask for mask, fill in zip(masks, fills, strict=True) if fill >= 0.9 * max(fills))
    around = histogram(prompted.image, grown(mask, 12) & ~grown(mask, 2))
    if mask.sum() < LEAST_PIXELS or max(fills) < LEAST_FILL or _alike(histogram(prompted.image, mask), around) > ALIKE:
        cause = f"the box holds no object in camera {prompted.camera.name}'s first frame"
        raise InputError(label, cause, "Draw it tightly around the object, in pixels from the top left corner")
    prompted = replace(prompted, mask=mask)
    cone = _Cone(prompted, [view for view in views if view.index != prompted.index])
    solid = cone.by_colour()
    found = [cone.ask(k, solid, segment) for k in range(len(cone.others))]
    # What the other views agree on now corrects the rest.
    solid, _ = cone.by_masks(found)
    for k, view in enumerate(found):
        if overlap(cone.shadow(view, solid), np.asarray(view.mask)) < GOOD_OVERLAP:
            found[k] = cone.ask(k, solid, segment, np.asarray(view.mask))
    solid, partial = cone.by_masks(found)
    found = sorted([prompted, *found], key=lambda view: view.index)
    fits = {
        view.index: view.index not in partial
        and overlap(cone.shadow(view, solid), np.asarray(view.mask)) > LEAST_OVERLAP
        for view in found
    }
    if not fits[prompted.index] or sum(fits.values()) < max(2, len(views) / 3):
        cause = f"the other cameras do not see what the box holds in camera {prompted.camera.name}"
        raise InputError(
            label, cause, "Draw it around an object that most cameras see whole, and check the calibration"
        )
    return [view if fits[view.index] else replace(view, mask=None) for view in found]


class _Cone:
    """Points along the rays of the prompted mask, around the depth at which the other views show its colours."""

    def __init__(self, prompted: View, others: list[View]) -> None:
        camera, mask = prompted.camera, np.asarray(prompted.mask)
        self._prompted, self.others, self._colours = prompted, others, histogram(prompted.image, mask)
        everything = (histogram(view.image, np.ones(view.image.shape[:2], bool)) for view in others)
        self.hints = [
            likeness_of(view.image, self._colours, each) for view, each in zip(others, everything, strict=True)
        ]
        pixels, depths = pixels_of(mask, 150), np.geomspace(*RANGE_M, 900)
        width = np.ptp(pixels, axis=0).max() / camera.matrix[0, 0]
        votes = _votes(back_project(camera, pixels[None], depths[:, None]), others, self.hints)
        # Each ray meets the object at a depth of its own, a little before or beyond the others.
        spread = 1 + int(0.25 * width / np.log(depths[1] / depths[0]))
        votes = ndimage.maximum_filter1d(ndimage.uniform_filter1d(votes, 3, 0), spread, 0)
        depth = depths[ndimage.uniform_filter1d(votes.mean(1), spread).argmax()]
        left, top, right, bottom = _bounds(mask)
        rays = np.stack(np.meshgrid(np.linspace(left, right - 1, RAYS), np.linspace(top, bottom - 1, RAYS)), -1)
        # An object that points at the camera is longer than it looks.
        along = depth * np.exp(np.linspace(-2, 2, STEPS) * width)
        self._points = back_project(camera, rays[:, :, None], along)
        self._inside, self._spacing = look_up(mask, rays, False).astype(bool), depth * width / (RAYS - 1)

    def by_colour(self) -> Bools:
        """Where the views show the colours. Rays that they miss go on at the depth of the nearest that they meet."""
        votes = (
            _votes(self._points, self.others, [cv2.blur(hint, (5, 5)) for hint in self.hints]) * self._inside[..., None]
        )
        labels, count = ndimage.label(votes > 0.75 * votes.max())
        if not count:
            return np.zeros(votes.shape, bool)
        solid = labels == 1 + np.bincount(labels.ravel())[1:].argmax()
        nearest = ndimage.distance_transform_edt(~solid.any(2), return_distances=False, return_indices=True)
        return np.asarray(solid[tuple(nearest)] & self._inside[..., None])

    def by_masks(self, found: list[View]) -> tuple[Bools, set[int]]:
        """The masks' hull, and the cameras left out of it because they cut off what the others show."""
        views, points = [self._prompted, *found], self._points[self._inside].reshape(-1, 3)
        pixels = [view.camera.project(points) for view in views]
        masks = [np.asarray(view.mask) for view in views]
        votes = np.array([look_up(grown(mask, 1).astype(int), at, -1) for mask, at in zip(masks, pixels, strict=True)])
        # A camera does not speak against what lies outside its image, but half of them must speak for it.
        within = votes > 0
        against = (votes == 0) | (within.sum(0) < max(2, len(views) // 2))
        cells = [
            np.nan_to_num(at * pixel_size(view.camera, points.mean(0)) / (2 * self._spacing)).astype(int) @ (1, 4099)
            for view, at in zip(views, pixels, strict=True)
        ]
        kept = [v for v, mask in enumerate(masks) if mask.any()]
        while len(kept) > max(2, len(views) / 2):
            dissent, blame = against[kept].sum(0), np.zeros(len(views))
            disputed = np.flatnonzero((dissent > 0) & (dissent <= max(1, len(kept) // 3)))
            for v in kept:
                covered = np.unique(cells[v][(dissent == 0) & within[v]])
                spare = disputed[within[v, disputed] & ~np.isin(cells[v][disputed], covered)]
                for k in kept[1:]:
                    lost = len(np.unique(cells[v][spare[against[k, spare]]]))
                    blame[k] += lost / max(lost + len(covered), 1) / len(kept)
            if blame.max() < MOST_CUT_OFF:
                break
            kept.remove(int(blame.argmax()))
        solid = np.zeros(self._points.shape[:3], bool)
        solid[self._inside] = ~against[kept].any(0).reshape(-1, STEPS)
        return solid, {view.index for v, view in enumerate(views) if v not in kept}

    def shadow(self, view: View, solid: Bools) -> Mask:
        """The pixels that these of the points cover."""
        shadow, points = np.zeros(view.image.shape[:2], bool), self._points[solid]
        pixels = np.nan_to_num(view.camera.project(points), nan=-1).round()
        x, y = pixels[((pixels >= 0) & (pixels < view.camera.size)).all(1)].astype(int).T
        if not len(x):
            return shadow
        shadow[y, x], gap = True, int(self._spacing / pixel_size(view.camera, points.mean(0))) + 1
        return grown(grown(shadow, gap), -gap)

    def ask(self, k: int, solid: Bools, segment: Segmenter, *earlier: Mask) -> View:
        """A true mask is met by every ray, lies wholly on them, and has the prompted one's colours."""
        view = self.others[k]
        if not (shadow := self.shadow(view, solid)).any():
            return replace(view, mask=shadow)
        rays = view.camera.project(self._points[self._inside])
        band = grown(self.shadow(view, np.repeat(self._inside[..., None], STEPS, 2)), 2)

        def merit(mask: Mask) -> float:
            met, on_rays = look_up(mask, rays, False).any(1).mean(), (mask & band).sum() / max(mask.sum(), 1)
            return float(
                2 * met
                + 2 * on_rays
                + overlap(mask, shadow) / 2
                + _alike(histogram(view.image, mask), self._colours) / 2
            )

        masks = [*segment(view.image, _bounds(grown(shadow, 2)), self.hints[k]), *earlier]
        merits = [merit(mask) for mask in masks]
        return replace(
            view, mask=next(mask for mask, each in zip(masks, merits, strict=True) if each > max(merits) - 0.03)
        )


def _bounds(mask: Mask) -> Box:
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return left, top, left + width, top + height


def _fill(mask: Mask, box: Box) -> float:
    """The overlap of a box with the one around a mask."""
    boxes = np.reshape([_bounds(mask), box], (2, 2, 2))
    shared = (boxes[:, 1].min(0) - boxes[:, 0].max(0)).clip(0).prod()
    return float(shared / max(np.ptp(boxes, axis=1).prod(1).sum() - shared, 1))


def _alike(first: Floats, second: Floats) -> float:
    return float(np.sqrt(first * second).sum())


def _votes(points: Floats, views: list[View], maps: list[Map]) -> Floats:
    """The mean over the views of each point's value. A view that cannot see a point is undecided."""
    return np.asarray(
        np.mean([look_up(each, view.camera.project(points), 0.3) for view, each in zip(views, maps, strict=True)], 0)
    )
