"""What hands and arms have in common: a tree of hinged links with position servos, and capsules for collision."""

from dataclasses import dataclass

from bimanual_core.arrays import Floats, Frozen, Ints


@dataclass(frozen=True, eq=False)
class Linkage(Frozen):
    """N joints and C capsules.

    Link 0 is the root. Joint j turns link j + 1 about that link's origin.
    Parents come before their children, depth first.
    """

    name: str
    link_names: tuple[str, ...]
    joint_names: tuple[str, ...]
    parent: Ints
    """(N,) the link that each joint is mounted on."""
    origin_pos: Floats
    """(N, 3) each joint's frame at angle zero, in its parent link's frame."""
    origin_quat: Floats
    """(N, 4)"""
    axis: Floats
    """(N, 3) in the joint's frame."""
    joint_range: Floats
    """(N, 2)"""
    max_torque: Floats
    max_speed: Floats
    kp: Floats
    kv: Floats
    armature: Floats
    mass: Floats
    """(N + 1,) of each link."""
    center_of_mass: Floats
    """(N + 1, 3)"""
    inertia: Floats
    """(N + 1, 3, 3) about the centre of mass, in the link's axes."""
    capsule_link: Ints
    """(C,)"""
    capsule_ends: Floats
    """(C, 2, 3) in the link's frame."""
    capsule_radius: Floats
    """(C,)"""
