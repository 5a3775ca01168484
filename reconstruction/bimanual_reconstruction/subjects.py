"""What the user points at, checked before any slow work, and found in every view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bimanual_core.demonstration import Part
from bimanual_core.errors import InputError
from bimanual_core.recording import Recording
from bimanual_reconstruction.masks.prompts import carry_prompt
from bimanual_reconstruction.roles import Segmenter
from bimanual_reconstruction.views import Box, Pinhole, View

LATEST_START_S = 0.9
LEAST_SIDE_PX = 8


@dataclass(frozen=True, eq=False)
class Subject:
    label: str
    """Names it in messages."""
    box: Box
    camera: int
    scan: tuple[Part, ...] | None = None


def parse_subject(prompt: str | Sequence[float], recording: Recording) -> Subject:
    """From "X0,Y0,X1,Y1", "CAMERA:X0,Y0,X1,Y1" or four numbers."""
    text = prompt if isinstance(prompt, str) else ",".join(map(str, np.ravel(prompt)))
    label, (name, _, numbers) = f"--object {text}", text.rpartition(":")
    try:
        left, top, right, bottom = map(float, numbers.strip("[]() ").split(","))
    except ValueError:
        raise InputError(label, "this is not a box", "Write four numbers, as in 410,220,530,360") from None
    if name and name not in recording.names:
        raise InputError(label, f"there is no camera {name!r}", f"Name one of {', '.join(recording.names):.300}")
    camera = recording.names.index(name) if name else 0
    width, height = recording.sizes[camera]
    if not (right - left >= LEAST_SIDE_PX and bottom - top >= LEAST_SIDE_PX):
        cause = f"the box is not {LEAST_SIDE_PX} pixels wide and high"
        raise InputError(label, cause, "Give its top left corner, then its bottom right corner, in pixels")
    if min(left, top) < -0.1 * height or right > 1.1 * width or bottom > 1.1 * height or left >= width or top >= height:
        cause = f"the box is outside camera {recording.names[camera]}'s {width}x{height} image"
        raise InputError(label, cause, "Give it in that image's pixels, or name another camera, as in NAME:X0,Y0,X1,Y1")
    return Subject(label, (max(left, 0), max(top, 0), min(right, width), min(bottom, height)), camera)


def first_row(recording: Recording, subjects: Sequence[Subject]) -> int:
    """Where cameras start at different times, the first row that has as many of them as any early row has."""
    present = recording.present[recording.times <= LATEST_START_S]
    for subject in subjects:
        if not present[:, subject.camera].any():
            cause = f"camera {recording.names[subject.camera]} has no frame in the first {LATEST_START_S} s"
            raise InputError(subject.label, cause, "Draw the box in another camera, as in NAME:X0,Y0,X1,Y1")
    counts = present.sum(1) * present[:, [subject.camera for subject in subjects]].all(1)
    if counts.max() < 2:
        cause = f"no two cameras have a frame together in the first {LATEST_START_S} s"
        raise InputError(recording.path, cause, "Cut the views so that they start together")
    return int(counts.argmax())


def find_subject(subject: Subject, recording: Recording, views: list[View], segment: Segmenter) -> list[View]:
    assert recording.rig
    prompted = next((view for view in views if view.index == subject.camera), None)
    if prompted is None or len(views) < 2:
        cause = f"the first frame of camera {recording.names[subject.camera]}, or of all the others, is damaged"
        raise InputError(subject.label, cause, "Draw the box in another camera, or cut that frame off")
    return carry_prompt(
        views, prompted, Pinhole(recording.rig.cameras[subject.camera]).box(subject.box), segment, subject.label
    )


def resized(views: list[View], scale: float) -> list[View]:
    smaller = []
    for view in views:
        lens = Pinhole(view.camera, scale)
        mask = None if view.mask is None else lens.straighten(view.mask.astype(np.float32)) > 0.5
        smaller.append(replace(view, camera=lens.camera, image=lens.straighten(view.image), mask=mask))
    return smaller
