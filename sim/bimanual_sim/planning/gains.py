"""The constants of the controller inside each rollout, and of the cost that ranks rollouts."""

from typing import NamedTuple


class Gains(NamedTuple):
    """Chosen on training clips. The same for every clip, object and hand."""

    feedback: float = 1.0
    """Zero leaves only the Reference and the sampled residual."""

    follow_rate: float = 10.0
    """1/s at which a free hand moves to its place on the simulated object."""
    correct_rate: float = 4.0
    """1/s at which a gripping hand carries the object back to its path."""
    correct_turn_rate: float = 3.0
    forget_rate: float = 0.5

    object_kp: float = 60.0
    """1/s^2, as is the next but one."""
    object_kd: float = 6.0
    object_turn_kp: float = 100.0
    object_turn_kd: float = 5.0
    hinge_kp: float = 8.0
    """Multiples of the hinge's friction for each radian of error."""
    hinge_kd: float = 1.0
    hinge_slack: float = 0.6

    touch_gap_m: float = 0.006
    """Links nearer than this take a share of the force."""
    cone: float = 0.6
    """The friction that grip forces count on."""
    squeeze_n: float = 0.8
    squeeze_per_weight: float = 0.3
    thumb_squeeze: float = 2.0
    link_squeeze: float = 0.3
    link_share: float = 1.0
    most_force_n: float = 6.0
    wrench_slack: float = 0.05
    force_lag_s: float = 0.03
    reach_n: float = 0.6
    """Draws a fingertip to the surface that the human's touches."""
    tip_stiffness: float = 10.0
    """N/m towards its place on that surface."""
    finger_stiffness: float = 0.5
    """Added to the servo's own, as a multiple."""
    finger_lead: float = 0.8

    position_cost: float = 1 / 0.02**2
    rotation_cost: float = 1 / 0.2**2
    hinge_cost: float = 1 / 0.12**2
    foresight_s: float = 0.08
    """Errors are extrapolated this far ahead, so that a slip shows before it has grown."""
    tip_cost: float = 0.1 / 0.02**2
    wrench_cost: float = 2.0
    speed_cost: float = 3.0
    overlap_cost: float = 1 / 0.002**2


OPEN_LOOP = Gains(feedback=0.0, finger_stiffness=0.0, finger_lead=0.0, foresight_s=0.0, wrench_cost=0.0)
