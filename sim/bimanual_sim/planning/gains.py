"""The constants of the controller inside each rollout, and of the cost that ranks rollouts."""

from typing import NamedTuple


class Gains(NamedTuple):
    """Fitted by an evolution strategy on training clips. The same for every clip, object and hand."""

    feedback: float = 1.0
    """Zero leaves only the Reference and the sampled residual."""

    # The wrist. Rates are in 1/s.
    follow_rate: float = 8.2
    """At which a free hand moves to its place on the simulated object."""
    follow_turn_share: float = 0.34
    correct_rate: float = 4.8
    """At which a gripping hand carries the object back to its path."""
    correct_turn_rate: float = 2.8
    forget_rate: float = 0.31
    wrist_press: float = 1.5
    """Multiplies the grip's net force at the wrist, which makes up for soft fingers."""

    # The wanted wrench: accelerations for each unit of error, and for hinges multiples of their friction.
    object_kp: float = 110.0
    object_kd: float = 9.1
    object_turn_kp: float = 280.0
    object_turn_kd: float = 4.5
    hinge_kp: float = 3.2
    hinge_kd: float = 1.2
    hinge_most: float = 2.4
    hinge_slack: float = 0.58
    """What a hinge at rest may be trusted to hold."""

    # Sharing the wrench among the contacts.
    touch_gap_m: float = 0.0078
    """Links nearer than this take a share of the force."""
    shear_gap_m: float = 0.0095
    """The friction that a link is counted on for falls to nothing at this gap."""
    seek_share: float = 0.058
    """Share of links that are further off, which draws them in when the others fall short."""
    table_share: float = 2.0
    cone: float = 0.64
    """The friction coefficient that is counted on."""
    table_cone: float = 0.33
    squeeze_n: float = 1.9
    squeeze_per_weight: float = 0.32
    thumb_squeeze: float = 2.2
    link_squeeze: float = 0.58
    """Of links other than fingertips."""
    most_force_n: float = 9.4
    strength: float = 2.2
    """A link is asked for at most this multiple of the push that its servos can give."""
    wrench_slack: float = 0.012
    force_lag_s: float = 0.016

    # The fingers.
    reach_n: float = 0.52
    """Draws a fingertip to the surface that the human's touches."""
    tip_stiffness: float = 11.0
    """N/m towards its place on that surface."""
    spare_reach_n: float = 0.19
    """Draws in the other fingertips of a gripping hand."""
    avoid_n: float = 0.46
    """Pushes links off an object that the human's hand does not touch."""
    finger_stiffness: float = 2.5
    """Stiffness that the targets imitate, as a multiple of the servo's own."""
    stiffest: float = 4.5
    """Its bound, in torque limits for each radian."""
    grip_stiffness: float = 0.48
    """Share of it that is left in a gripping hand."""
    finger_damping: float = 0.38
    """Added to the servo's own, as a multiple."""
    finger_lead: float = 0.87
    """Share of the servo's lag that the targets run ahead by."""

    # The cost: weights on squared metres and radians.
    position_cost: float = 2500.0
    rotation_cost: float = 12.0
    hinge_cost: float = 22.0
    foresight_s: float = 0.047
    """Errors are extrapolated this far ahead, so that a slip shows before it has grown."""
    tip_cost: float = 1700.0
    """Fingertips that stay where the human's are on the object are the best sign that a rollout will last."""
    free_tip_cost: float = 29.0
    slip_cost: float = 0.035
    """On a hand's distance from its place on the simulated object, in units of 2 cm and 0.2 rad."""
    joint_cost: float = 0.97
    wrench_cost: float = 0.66
    """On the share of the objects' weight by which the grip falls short."""
    speed_cost: float = 3.0
    overlap_cost: float = 250_000.0


OPEN_LOOP = Gains(
    feedback=0.0, finger_lead=0.0, foresight_s=0.0, rotation_cost=25.0, hinge_cost=70.0, tip_cost=250.0, slip_cost=0.0
)
