"""What retargeting minimises. The papers' objectives and the default differ only in these numbers."""

from typing import NamedTuple


class Objective(NamedTuple):
    """Weights are on squared metres, or squared radians where a field says so."""

    wrist: float
    knuckles: float
    middle_joints: float
    last_joints: float
    fingertips: float
    linear_beyond_m: float = 1.0
    """Keypoint errors beyond this count linearly: Huber's loss, which is the plain distance when this is small."""
    wrist_position: float = 0.0
    """Ties the wrist to the human's."""
    wrist_turn: float = 0.0
    """Ties the palm's orientation to the human's, in radians."""
    joint_change: float = 0.0
    """On each joint's change from the frame before, in radians."""
    wrist_change: float = 0.0
    """On the wrist's change from the frame before, beyond the human's own."""
    posture: float = 0.0
    """Draws joints towards the middle of their range, in radians."""
    table: float = 0.0
    penetration: float = 0.0
    self_collision: float = 0.0
    contact: float = 0.0
    """Draws a fingertip onto the object that the human's touches."""
    clearance_m: float = 0.0
    """Kept from objects by a hand whose fingertips touch nothing."""
    press_m: float = 0.0
    """A touching fingertip aims this far under the surface."""
    iterations: int = 3
    smoothing_s: float = 0.0
    """Width of a Gaussian filter over the result."""


KEYPOINTS = Objective(0.05, 0.03, 0.05, 0.15, 1.0, wrist_turn=1e-4, joint_change=2e-5, posture=4e-6, iterations=2)

OBJECTIVES = {
    "default": KEYPOINTS._replace(
        wrist=0.12,
        knuckles=0.22,
        middle_joints=0.15,
        last_joints=0.16,
        wrist_turn=0.00046,
        joint_change=0.00037,
        wrist_change=0.52,
        posture=4e-06,
        table=7.8,
        penetration=9.1,
        self_collision=2.5,
        contact=2.6,
        clearance_m=0.0024,
        press_m=0.0004,
        iterations=5,
        smoothing_s=0.021,
    ),
    "keypoints": KEYPOINTS,
    # The loss is SmoothL1 with scale 0.02, averaged over 15 x 3 coordinates, plus 4e-3 |q - previous|^2.
    # Multiplied by 2 * 0.02 * 45 it has unit weights. The wrist is the human's, not solved for.
    "donic": Objective(
        5.0, 0.0, 0.0, 1.0, 1.0, 0.02, wrist_position=1e6, wrist_turn=1e6, joint_change=4e-3 * 2 * 0.02 * 45
    ),
    # Equation 6: weighted distances, not squared. The paper gives no weights.
    "egomatrix": Objective(
        0.5, 0.2, 0.2, 0.5, 1.0, 1e-3, wrist_turn=1e-4, joint_change=2e-5, wrist_change=0.05, table=5.0, iterations=6
    ),
}
