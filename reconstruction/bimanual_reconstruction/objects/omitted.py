"""Finds hinged parts that the masks leave out, as a segmenter does with a cap of another colour.

The part is swung through its range. Where it really is, its colours in each view are those that the other views show
of it, and they stop at its outline.
"""

from dataclasses import replace

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_reconstruction.masks.colours import histogram, likeness_of
from bimanual_reconstruction.objects.body import Body, Pose
from bimanual_reconstruction.objects.sight import Crop, crops_around, sights_of
from bimanual_reconstruction.views import Mask, View, grown

STEP_RAD, RIM_PX = 0.12, 4
LEAST_PIXELS, LEAST_OMITTED = 30, 0.3
LEAST_CONTRAST = 0.35


def with_omitted_parts(body: Body, poses: list[Pose], views: list[View], capsules: Floats) -> list[View] | None:
    """The views with fuller masks, or None where no part is found outside them. `poses` fit the masks as they are."""
    masks, found = {view.index: view.mask.copy() for view in views if view.mask is not None}, False
    for hinge, (low, high) in enumerate(body.limits if poses else ()):
        angles = np.linspace(low, high, int((high - low) / STEP_RAD) + 2)
        others = np.arange(len(body.limits)) != hinge
        swung = [replace(pose, angles=np.where(others, pose.angles, angle)) for pose in poses for angle in angles]
        reach = np.vstack([body.vertices(pose)[::7] for pose in swung])
        crops = crops_around([view for view in views if view.mask is not None], reach, 3 * RIM_PX, capsules)
        trials = (_omitted(body, pose, body.hinged[hinge], crops) for pose in swung)
        contrast, pieces = max(trials, key=lambda trial: trial[0])
        if contrast > LEAST_CONTRAST:
            found = True
            for crop, piece in pieces:
                masks[crop.view.index][crop.window] |= piece
    return [replace(view, mask=masks.get(view.index)) for view in views] if found else None


def _omitted(body: Body, pose: Pose, part: int, crops: list[Crop]) -> tuple[float, list[tuple[Crop, Mask]]]:
    """How much more the part's unmasked pixels look like it than those around them do, and the ones that do."""
    shown = []
    for sight in sights_of(body, pose, crops):
        free = ~np.asarray(sight.crop.view.mask) & np.isinf(sight.crop.hands)
        whole = sight.visible & (body.face_parts[sight.faces] == part)
        if (inside := whole & free).sum() > max(LEAST_PIXELS, LEAST_OMITTED * whole.sum()):
            around = free & ~grown(sight.silhouette, 1)
            if (rim := grown(inside, RIM_PX) & around).any():
                shown.append((sight.crop, inside, rim, around))
    if len(shown) < max(2, len(crops) / 2):
        return 0.0, []
    colours = np.array([histogram(crop.view.image, inside) for crop, inside, _, _ in shown])
    contrasts, pieces = [], []
    for (crop, inside, rim, around), own in zip(shown, colours, strict=True):
        image = crop.view.image
        likeness = likeness_of(image, (colours.sum(0) - own) / (len(shown) - 1), histogram(image, around))
        contrasts.append(likeness[inside].mean() - likeness[rim].mean())
        pieces.append((crop, grown(grown(grown(inside, 2) & (likeness > 0.5), 2), -2)))
    return float(np.mean(contrasts)), pieces
