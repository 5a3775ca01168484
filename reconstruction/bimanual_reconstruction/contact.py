"""DONIC's measure of how two-handed a demonstration is."""

from collections.abc import Iterable

import numpy as np

from bimanual_core.arrays import Bools


def bimanual_share(clips: Iterable[Bools]) -> float | None:
    """Of the frames in which a hand touches an object, the share in which both do. None if there is no such frame.

    Each clip is (T, hands): whether any fingertip of the hand has a contact label. Frames are pooled across clips.
    """
    touching = np.concatenate([np.zeros(0), *(active.sum(1) for active in clips)])
    return float((touching == 2).sum() / np.count_nonzero(touching)) if touching.any() else None
