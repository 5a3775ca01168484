"""The errors that a rollout reports, one column each, and what the verdict allows of them."""

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.metrics import (
    LOST_HINGE_RAD,
    LOST_POSITION_M,
    LOST_ROTATION_RAD,
    MEAN_HINGE_RAD,
    MEAN_POSITION_M,
    MEAN_ROTATION_RAD,
)
from bimanual_sim.verification import MEAN_WRIST_M, OVERLAP_SHARE, SPEEDING_SHARE

# At the last step: the worst object's and hinge's errors, and two wrists' distances from the human's.
POSITION, ROTATION, HINGE, WRISTS = 0, 1, 2, 3
# Shares of the steps: with a deep overlap, and with each of the hands' degrees of freedom past its top speed.
OVERLAP, SPEEDING = 5, 6

MARGIN = 0.97
"""The cleaned motion differs a little from the clip's, and the search samples its means once a stage."""
LOST = MARGIN * np.array([LOST_POSITION_M, LOST_ROTATION_RAD, LOST_HINGE_RAD])
NEVER_LOST = np.full(3, np.inf)


def mean_limits(hand_dofs: int) -> Floats:
    tracking = [MEAN_POSITION_M, MEAN_ROTATION_RAD, MEAN_HINGE_RAD, MEAN_WRIST_M, MEAN_WRIST_M]
    return np.array([*tracking, OVERLAP_SHARE, *[SPEEDING_SHARE] * hand_dofs], np.float64) * MARGIN
