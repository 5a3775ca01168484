"""What a miss costs.

When a camera delivers a frame early or late, all the corners of a moving board miss together. So a sighting's mean
miss is one observation, and each corner's miss from that mean is another. Small misses cost what they do in least
squares. Cauchy's loss rejects the large ones: a stale frame as a whole, and a bad corner alone.
"""

import numpy as np

from bimanual_calibration.sightings import Sightings
from bimanual_core.arrays import Floats

_CAUCHY_MEDIANS, _LEAST_NOISE_PX = 2.5, 0.02
_STRAY_MEDIANS = 4
"""A corner whose miss is this far from those of its sighting stays out of their mean."""


class Loss:
    def __init__(self, sightings: Sightings, residuals: Floats) -> None:
        """Takes its scale from the median of `residuals` (S, N, 2)."""
        self._seen = sightings.seen
        apart = np.linalg.norm(residuals - np.nanmedian(residuals, 1, keepdims=True), axis=-1)
        self._averaged = apart <= _STRAY_MEDIANS * np.nanmedian(apart, 1, keepdims=True)
        lengths = np.linalg.norm(self._split(residuals[..., None])[..., 0], axis=-1)
        self._scale = np.ones_like(lengths)
        self._scale[:, 0] /= np.sqrt(self._averaged.sum(1))
        # Of the two numbers a view in one moment's mean misses, the board's position takes up three in all.
        views = np.bincount(sightings.row)[sightings.row]
        shifts = (lengths[:, 0] / self._scale[:, 0])[views > 1] / np.sqrt(1 - 1.5 / views[views > 1])
        medians = [np.median(each) for each in (lengths[:, 1:][self._seen], shifts) if len(each)]
        self._scale *= max(_LEAST_NOISE_PX, *medians)

    def __call__(self, residuals: Floats) -> float:
        return float(_CAUCHY_MEDIANS**2 * np.log1p(self._excess(self._split(residuals[..., None])[..., 0])).sum())

    def weighted(self, jacobian: Floats, residuals: Floats) -> Floats:
        """(S, 2 + 2N, P + 1) the rows of the reweighted least-squares problem, with the residual last."""
        rows = self._split(np.concatenate([jacobian, residuals[..., None]], -1))
        rows /= (self._scale * np.sqrt(1 + self._excess(rows[..., -1])))[..., None, None]
        return rows.reshape(len(rows), -1, rows.shape[-1])

    def _split(self, values: Floats) -> Floats:
        """(S, N, 2, P) to (S, 1 + N, 2, P): the corners' mean, then each one's difference from it."""
        seen, averaged = self._seen[..., None, None], self._averaged[..., None, None]
        values = np.where(seen, values, 0)
        mean = (values * averaged).sum(1, keepdims=True) / averaged.sum(1, keepdims=True)
        return np.concatenate([mean, (values - mean) * seen], 1)

    def _excess(self, misses: Floats) -> Floats:
        return np.asarray((misses**2).sum(-1) / (_CAUCHY_MEDIANS * self._scale) ** 2)
