"""Which turns of an object the images show, and what stands in for the others: the turn of the hand that holds it."""

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats

LEAST_EVIDENCE, GRIP_EVIDENCE = 0.5, 4.0
"""Multiples of a fit's stiffness: below which a turn is not seen, and at which flow is believed as much as a hand."""
TOUCH_M, SLIP_M = 0.02, 0.003


class Evidence:
    """What one fit knows of each turn, once the shift is solved for too. A plain ball's outline gives about 0.1."""

    def __init__(self, hessian: Floats, stiffness: Floats) -> None:
        shifts = hessian[3:6, 3:6] + stiffness[3:6, 3:6]
        turns = hessian[:3, :3] - hessian[:3, 3:6] @ np.linalg.solve(shifts, hessian[3:6, :3])
        self._strengths, self._axes = eigh(turns, stiffness[:3, :3])

    @property
    def complete(self) -> bool:
        return bool(self._strengths.min() >= LEAST_EVIDENCE)

    def blended(self, flowed: Floats, held: Floats | None) -> Floats:
        """One rotation vector from the flow's and the hand's, or none. Flow on a plain surface follows its outline."""
        held, worth = (np.zeros(3), LEAST_EVIDENCE) if held is None else (held, GRIP_EVIDENCE)
        doubt = 1 / (1 + (self._strengths / worth) ** 2)
        return np.asarray(flowed + self._axes @ (doubt * np.linalg.solve(self._axes, held - flowed)))


def turn_of_grip(vertices: Floats, shift: Floats, before: Floats, now: Floats) -> Floats | None:
    """The rotation vector of the hand (H, 21, 3) that carries an object, which was at `vertices` and has shifted."""
    middle, least, turn = vertices.mean(0), SLIP_M + np.linalg.norm(shift) / 2, None
    for first, second in zip(before, now, strict=True):
        if not np.isfinite([first, second]).all():
            continue
        touching = (np.linalg.norm(first[1:, None] - vertices, axis=2).min(1) < TOUCH_M).reshape(5, 4).any(1)
        rotation = Rotation.align_vectors(second - second.mean(0), first - first.mean(0))[0]
        slip = np.linalg.norm(second.mean(0) + rotation.apply(middle - first.mean(0)) - middle - shift)
        if touching.sum() >= 2 and slip < least:
            least, turn = slip, rotation.as_rotvec()
    return turn
