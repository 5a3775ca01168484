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
    moved,
    overlap,
    pixel_size,
    pixels_of,
)

RANGE_M = (0.15, 6.0)
GRID = 48
LEAST_PIXELS, LEAST_FILL = 50, 0.3
ALIKE = 0.93
"""A mask whose colours are this like those around it (Bhattacharyya) is only a piece of the background."""
GOOD_OVERLAP, LEAST_OVERLAP = 0.85, 0.6


def carry_prompt(views: list[View], prompted: View, box: Box, segment: Segmenter, label: str) -> list[View]:
    """The views, with masks in those where the object was found. `label` names the prompt in messages."""
    mask = max(segment(prompted.image, box), key=lambda mask: _fill(mask, box))
    colours = histogram(prompted.image, mask)
    if (
        mask.sum() < LEAST_PIXELS
        or _fill(mask, box) < LEAST_FILL
        or _alike(colours, histogram(prompted.image, grown(mask, 12) & ~grown(mask, 2))) > ALIKE
    ):
        cause = f"the box holds no object in camera {prompted.camera.name}'s first frame"
        raise InputError(label, cause, "Draw it tightly around the object, in pixels from the top left corner")
    prompted = replace(prompted, mask=mask)
    others = [view for view in views if view.index != prompted.index]
    hints = [
        likeness_of(view.image, colours, histogram(view.image, np.ones(view.image.shape[:2], bool))) for view in others
    ]
    grid, spacing = _room(prompted, others, hints)
    cone = look_up(mask, prompted.camera.project(grid), False).astype(bool)
    votes = _votes(grid, others, [cv2.blur(hint, (5, 5)) for hint in hints]) * cone
    solid = _largest(votes > 0.75 * votes.max())
    found = [
        _ask(view, hint, colours, _shadow(view, grid[solid], spacing), segment)
        for view, hint in zip(others, hints, strict=True)
    ]
    # What most views agree on now corrects the rest.
    solid = _agreed(grid, cone, found)
    for k, view in enumerate(found):
        if overlap(shadow := _shadow(view, grid[solid], spacing), np.asarray(view.mask)) < GOOD_OVERLAP:
            again = _ask(view, hints[k], colours, shadow, segment)
            found[k] = max(view, again, key=lambda each: overlap(shadow, np.asarray(each.mask)))
    solid = _agreed(grid, cone, found)
    fits = {
        view.index: overlap(_shadow(view, grid[solid], spacing), np.asarray(view.mask)) > LEAST_OVERLAP
        for view in [prompted, *found]
    }
    if not fits[prompted.index] or sum(fits.values()) < max(2, len(views) / 3):
        cause = f"the other cameras do not see what the box holds in camera {prompted.camera.name}"
        raise InputError(label, cause, "Draw it around an object that most cameras see, and check the calibration")
    return sorted(
        (view if fits[view.index] else replace(view, mask=None) for view in [prompted, *found]),
        key=lambda view: view.index,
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


def _room(prompted: View, others: list[View], hints: list[Map]) -> tuple[Floats, float]:
    """A grid around the place, along the mask's rays, where the other views show its colours. Also its spacing."""
    pixels, depths = pixels_of(np.asarray(prompted.mask), 150), np.geomspace(*RANGE_M, 900)
    sheets = back_project(prompted.camera, pixels[None], depths[:, None])
    # Each ray meets the object at a depth of its own, a little before or beyond the others.
    spread = 1 + int(0.25 * np.ptp(pixels, axis=0).max() / prompted.camera.matrix[0, 0] / np.log(depths[1] / depths[0]))
    votes = ndimage.maximum_filter1d(ndimage.uniform_filter1d(_votes(sheets, others, hints), 3, 0), spread, 0)
    sheet = sheets[ndimage.uniform_filter1d(votes.mean(1), spread).argmax()]
    middle = (sheet.min(0) + sheet.max(0)) / 2
    side = np.linspace(-2, 2, GRID) * np.linalg.norm(sheet - middle, axis=1).max()
    # An object that points at the camera is longer than it looks.
    steps = np.stack(np.meshgrid(side * 0.7, side * 0.7, np.linspace(-2, 2, 3 * GRID) * side[-1], indexing="ij"), -1)
    ahead = moved(prompted.camera.camera_from_world, middle)
    steps[..., :2] += steps[..., 2:] * ahead[:2] / ahead[2]
    return middle + steps @ prompted.camera.camera_from_world[:3, :3], float(side[1] - side[0])


def _largest(solid: Bools) -> Bools:
    labels, count = ndimage.label(solid)
    return np.asarray(labels == 1 + np.bincount(labels.ravel())[1:].argmax()) if count else solid


def _agreed(grid: Floats, cone: Bools, views: list[View]) -> Bools:
    votes = np.zeros(cone.shape)
    votes[cone] = _votes(grid[cone], views, [np.asarray(view.mask, np.float32) for view in views])
    return _largest(votes > 0.8 * votes.max())


def _shadow(view: View, points: Floats, spacing: float) -> Mask:
    """The pixels that a solid of grid points covers."""
    shadow, pixels = np.zeros(view.image.shape[:2], bool), np.nan_to_num(view.camera.project(points), nan=-1).round()
    x, y = pixels[((pixels >= 0) & (pixels < view.camera.size)).all(1)].astype(int).T
    if not len(x):
        return shadow
    shadow[y, x], gap = True, int(spacing / pixel_size(view.camera, points.mean(0))) + 1
    return grown(grown(shadow, gap), -gap)


def _ask(view: View, hint: Map, colours: Floats, shadow: Mask, segment: Segmenter) -> View:
    if not shadow.any():
        return replace(view, mask=shadow)
    masks = segment(view.image, _bounds(grown(shadow, 2)), hint)
    return replace(
        view, mask=max(masks, key=lambda mask: overlap(mask, shadow) + _alike(histogram(view.image, mask), colours))
    )
