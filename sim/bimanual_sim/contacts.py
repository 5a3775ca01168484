"""Where the human hands touch the objects."""

import numpy as np
from scipy.ndimage import median_filter

from bimanual_core.arrays import Floats, Ints
from bimanual_core.demonstration import Demonstration
from bimanual_core.distance_field import DistanceFields, distances
from bimanual_core.reference import NO_CONTACT
from bimanual_core.resting import OFF_TABLE_M, assemblies, lowest_points, rotation_matrices

FLESH_M = 0.007
"""Joint centres lie this far under the skin. Fingertips lie on it."""
TOUCH_M = 0.009
"""Captured skin that holds an object is often this far from it."""
USUAL_GAP_M, LARGEST_BIAS_M = 0.004, 0.02
SHORTEST_CONTACT_S = 0.06


def skin_gaps(demo: Demonstration, fields: DistanceFields) -> Floats:
    """(T, H, K, 21) distance from each object to the skin at each keypoint.

    An object in the air must be held, so a gap that lasts there is the capture's error, and is taken off.
    """
    keypoints = np.stack(list(demo.hands.values()), 1)
    gaps = np.empty((demo.frames, len(demo.hands), len(demo.objects), 21))
    for k in range(len(demo.objects)):
        local = (keypoints - demo.object_pos[:, k, None, None]) @ rotation_matrices(demo.object_quat[:, k, None])
        gaps[:, :, k] = distances(fields, k, local) - FLESH_M
    gaps[..., 4::4] += FLESH_M
    heights = lowest_points(demo.objects, demo.object_pos, demo.object_quat) - demo.table_height
    for parts in assemblies(demo):
        nearest = gaps[heights[:, parts].min(1) > OFF_TABLE_M][:, :, parts].min((1, 2, 3))
        # Far from every hand, it stands on another object.
        if len(held := nearest[nearest < USUAL_GAP_M + 2 * LARGEST_BIAS_M]):
            gaps[:, :, parts] -= np.clip(np.median(held) - USUAL_GAP_M, 0, LARGEST_BIAS_M)
    return gaps


def contact_labels(demo: Demonstration, fields: DistanceFields) -> dict[str, Ints]:
    """For each hand, (T, 5) the object that the last segment of each finger touches, or NO_CONTACT."""
    gaps, window = skin_gaps(demo, fields), 2 * round(SHORTEST_CONTACT_S * demo.fps) + 1
    pads = median_filter(np.minimum(gaps[..., 3::4], gaps[..., 4::4]), (window, 1, 1, 1), mode="nearest")
    labels = np.where(pads.min(2) < TOUCH_M, pads.argmin(2), NO_CONTACT)
    return dict(zip(demo.hands, labels.swapaxes(0, 1), strict=True))
