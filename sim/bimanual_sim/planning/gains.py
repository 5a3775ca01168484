"""The constants of the controller inside each rollout, and of the cost that ranks rollouts."""

from typing import NamedTuple


class Gains(NamedTuple):
    """Chosen on training clips. The same for every clip, object and hand."""

    feedback: float = 1.0
    """Zero leaves only the Reference and the sampled residual."""

    follow_rate: float = 6.0
    """1/s at which a free hand moves to its place on the simulated object."""
    follow_share: float = 1.0
    follow_turn_share: float = 0.29
    correct_rate: float = 7.4
    """1/s at which a gripping hand carries the object back to its path."""
    correct_turn_rate: float = 6.2
    give: float = 0.07
    """Share of an object's error by which a gripping hand yields at once."""
    wrist_press: float = 4.5
    """Multiplies the grip's net force at the wrist, which makes up for soft fingers."""
    wrist_twist: float = 1.5
    forget_rate: float = 0.31

    object_kp: float = 42.0
    """1/s^2, as is the next but one."""
    object_kd: float = 9.1
    object_turn_kp: float = 130.0
    object_turn_kd: float = 4.5
    hinge_kp: float = 5.0
    """Multiples of the hinge's friction for each radian of error."""
    hinge_kd: float = 1.2
    hinge_most: float = 1.5
    hinge_slack: float = 0.58

    touch_gap_m: float = 0.0073
    """Links nearer than this take a share of the force."""
    shear_gap_m: float = 0.0095
    """And a share of the friction force, when nearer than this."""
    seek_share: float = 0.12
    """Share of links that are further off, which draws them in when the others fall short."""
    table_cone: float = 0.45
    table_share: float = 2.0
    cone: float = 0.7
    """The friction that grip forces count on."""
    squeeze_n: float = 1.6
    squeeze_per_weight: float = 0.25
    thumb_squeeze: float = 2.1
    link_squeeze: float = 0.49
    link_share: float = 0.92
    most_force_n: float = 8.5
    strength: float = 1.9
    """A link is asked for at most this multiple of the push that its joints can give."""
    wrench_slack: float = 0.025
    force_lag_s: float = 0.016
    reach_n: float = 0.9
    """Draws a fingertip to the surface that the human's touches."""
    spare_reach_n: float = 0.19
    """Draws the other fingertips of a gripping hand, when they are near."""
    avoid_n: float = 0.28
    """Pushes links off an object that the human's hand does not touch."""
    full_hold: float = 1.5
    """Links in contact, beyond the first half, at which a hand counts as gripping."""
    tip_stiffness: float = 5.6
    """N/m towards its place on that surface."""
    finger_stiffness: float = 3.4
    """As a multiple of the servo's own, and at most the next times the joint's torque limit."""
    stiffest: float = 3.5
    finger_damping: float = 0.23
    """Added to the servo's own, as a multiple."""
    grip_stiffness: float = 0.6
    finger_lead: float = 0.87

    position_cost: float = 1 / 0.02**2
    rotation_cost: float = 13.0
    hinge_cost: float = 30.0
    foresight_s: float = 0.056
    """Errors are extrapolated this far ahead, so that a slip shows before it has grown."""
    tip_cost: float = 920.0
    free_tip_cost: float = 100.0
    offset_cost: float = 0.021
    """On a hand's distance from its place on the simulated object, in units of 2 cm and 0.2 rad."""
    joint_cost: float = 1.5
    """On the mean square of a hand's joint errors."""
    wrench_cost: float = 0.8
    speed_cost: float = 3.0
    overlap_cost: float = 1 / 0.002**2


OPEN_LOOP = Gains(feedback=0.0, finger_lead=0.0, foresight_s=0.0, wrench_cost=0.0, offset_cost=0.0)
