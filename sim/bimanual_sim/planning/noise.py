"""Random residuals for the hands."""

from typing import NamedTuple

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.hand import HandModel
from bimanual_core.reference import Reference
from bimanual_sim.planning.task import FORCES


class Noise(NamedTuple):
    """Standard deviations."""

    shift_m: float = 0.0016
    turn_rad: float = 0.027
    lead_s: float = 0.024
    joint_rad: float = 0.02
    curl_rad: float = 0.02
    """Shared by the joints of one finger, and again by the whole hand."""
    force_n: float = 1.0
    spread: float = 0.25
    """Of the logarithm of each sample's own scale, so that small and large changes are both tried."""


def sample_noise(
    noise: Noise, rng: np.random.Generator, reference: Reference, count: int, hand_scale: Floats
) -> Floats:
    """(count, R) residuals, laid out as the controller reads them."""
    columns = []
    for model, scale in zip(reference.models.values(), hand_scale, strict=True):
        wrist = rng.standard_normal((count, FORCES)) * np.repeat(
            [noise.shift_m, noise.turn_rad, noise.lead_s], [3, 3, 1]
        )
        joints = noise.joint_rad * rng.standard_normal((count, len(model.joint_names)))
        joints += noise.curl_rad * _fingers_and_hand(rng, count) @ _curls(model)
        sample = np.hstack([wrist, noise.force_n * _fingers_and_hand(rng, count), joints])
        columns.append(sample * scale * rng.lognormal(0.0, noise.spread, (count, 1)))
    return np.hstack(columns)


def _fingers_and_hand(rng: np.random.Generator, count: int) -> Floats:
    return rng.standard_normal((count, 5)) + rng.standard_normal((count, 1))


def _curls(model: HandModel) -> Floats:
    """(5, N) how each joint closes each finger: towards the long end of its range, and not at all if it is even."""
    low, high = model.joint_range.T
    return np.asarray((np.arange(5)[:, None] == model.link_finger[1:]) * (low + high) / (high - low))
