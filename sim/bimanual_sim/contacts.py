"""Where the human hand touches the objects."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats, Ints
from bimanual_core.demonstration import Demonstration
from bimanual_core.distance_field import DistanceFields, distances
from bimanual_core.reference import NO_CONTACT

FLESH_M = 0.007
"""Joint centres lie this far under the skin. Fingertips lie on it."""
TOUCH_M = 0.009
"""Captured skin that holds an object is often this far from it."""
SHORTEST_CONTACT_S = 0.06


def skin_gaps(demo: Demonstration, side: str, fields: DistanceFields) -> Floats:
    """(T, K, 21) distance from each object to the skin at each keypoint."""
    gaps = np.empty((demo.frames, len(demo.objects), 21))
    for k in range(len(demo.objects)):
        turn = Rotation.from_quat(np.array(demo.object_quat[:, k]), scalar_first=True).as_matrix()
        gaps[:, k] = distances(fields, k, (demo.hands[side] - demo.object_pos[:, k, None]) @ turn) - FLESH_M
    gaps[:, :, 4::4] += FLESH_M
    return gaps


def contact_labels(demo: Demonstration, side: str, fields: DistanceFields) -> Ints:
    """(T, 5) the object that the last segment of each finger touches, or NO_CONTACT."""
    gaps = skin_gaps(demo, side, fields)
    window = 2 * round(SHORTEST_CONTACT_S * demo.fps) + 1
    pads = median_filter(np.minimum(gaps[:, :, 3::4], gaps[:, :, 4::4]), (window, 1, 1), mode="nearest")
    return np.where(pads.min(1) < TOUCH_M, pads.argmin(1), NO_CONTACT)
