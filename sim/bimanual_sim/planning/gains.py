"""The constants of the controller inside each rollout, and of the cost that ranks rollouts."""

from typing import NamedTuple


class Gains(NamedTuple):
    """Chosen on training clips. The same for every clip, object and hand."""

    feedback: float = 1.0
    """Zero leaves only the Reference and the sampled residual."""

    follow_rate: float = 6.0
    """1/s at which a free hand moves to its place on the simulated object."""
    follow_share: float = 1.0
    follow_turn_share: float = 0.46
    correct_rate: float = 10.0
    """1/s at which a gripping hand carries the object back to its path."""
    correct_turn_rate: float = 13.0
    forget_rate: float = 0.35

    object_kp: float = 42.0
    """1/s^2, as is the next but one."""
    object_kd: float = 9.1
    object_turn_kp: float = 130.0
    object_turn_kd: float = 4.5
    hinge_kp: float = 4.6
    """Multiples of the hinge's friction for each radian of error."""
    hinge_kd: float = 1.2
    hinge_slack: float = 0.58

    touch_gap_m: float = 0.0073
    """Links nearer than this take a share of the force."""
    shear_gap_m: float = 0.0095
    """And a share of the friction force, when nearer than this."""
    cone: float = 0.52
    """The friction that grip forces count on."""
    squeeze_n: float = 2.1
    squeeze_per_weight: float = 0.25
    thumb_squeeze: float = 2.1
    link_squeeze: float = 0.49
    link_share: float = 0.92
    most_force_n: float = 6.6
    strength: float = 1.5
    """A link is asked for at most this multiple of the push that its joints can give."""
    wrench_slack: float = 0.064
    force_lag_s: float = 0.016
    reach_n: float = 0.8
    """Draws a fingertip to the surface that the human's touches."""
    spare_reach_n: float = 0.19
    """Draws the other fingertips of a gripping hand, when they are near."""
    avoid_n: float = 0.28
    """Pushes links off an object that the human's hand does not touch."""
    full_hold: float = 1.5
    """Links in contact, beyond the first half, at which a hand counts as gripping."""
    tip_stiffness: float = 7.0
    """N/m towards its place on that surface."""
    finger_stiffness: float = 2.6
    """As a multiple of the servo's own, and at most the next times the joint's torque limit."""
    stiffest: float = 3.5
    finger_damping: float = 0.23
    """Added to the servo's own, as a multiple."""
    finger_lead: float = 0.87

    position_cost: float = 1 / 0.02**2
    rotation_cost: float = 1 / 0.2**2
    hinge_cost: float = 1 / 0.12**2
    foresight_s: float = 0.08
    """Errors are extrapolated this far ahead, so that a slip shows before it has grown."""
    tip_cost: float = 0.1 / 0.02**2
    offset_cost: float = 0.1
    """On a hand's distance from its place on the simulated object, in units of 2 cm and 0.2 rad."""
    joint_cost: float = 1.0
    """On the mean square of a hand's joint errors."""
    wrench_cost: float = 2.0
    speed_cost: float = 3.0
    overlap_cost: float = 1 / 0.002**2


OPEN_LOOP = Gains(feedback=0.0, finger_lead=0.0, foresight_s=0.0, wrench_cost=0.0, offset_cost=0.0)
