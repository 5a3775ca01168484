"""A robot hand as data: a tree of hinged links on a palm, with capsules for collision."""

from dataclasses import dataclass

from bimanual_core.arrays import Floats, Frozen, Ints


@dataclass(frozen=True, eq=False)
class HandModel(Frozen):
    """One hand with N joints and C capsules.

    Link 0 is the palm, in the maker's root frame, which is also the wrist frame.
    Joint j turns link j + 1 about that link's origin. Parents come before their children, depth first.
    """

    name: str
    side: str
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
    keypoint_link: Ints
    """(21,) the link that carries the match of each human keypoint."""
    keypoint_offset: Floats
    """(21, 3) in that link's frame."""

    @property
    def link_finger(self) -> list[int]:
        """For each link, its finger from 0 (thumb) to 4, or -1 for the palm and links that lead to no fingertip."""
        fingers = [-1] * len(self.link_names)
        for finger, tip in enumerate(self.keypoint_link[4::4]):
            link = tip
            while link:
                fingers[link], link = finger, self.parent[link - 1]
        return fingers
