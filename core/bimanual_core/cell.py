"""A robot cell as data: arms with a hand on each, the table, obstacles and the devices that drive the joints."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bimanual_core.arrays import Floats, Frozen, Ints
from bimanual_core.demonstration import Table
from bimanual_core.hand import HandModel
from bimanual_core.linkage import Linkage

Driver = Literal["ur", "rby1", "wuji", "xhand"]


@dataclass(frozen=True, eq=False)
class Mount(Frozen):
    """Where a hand's palm frame is on an arm."""

    link: int
    pos: Floats
    quat: Floats
    """wxyz, palm frame to the link's frame."""


@dataclass(frozen=True, eq=False)
class Arms(Linkage):
    """Every joint of a cell between the world (link 0) and the hands: two separate arms, or two on a torso.

    The left arm comes before the right. A servo's lag is its kv over its kp.
    """

    max_acceleration: Floats
    home: Floats
    """(N,) a pose that is clear of everything with open hands. An arm that a task does not use stays in it."""
    capsule_pairs: Ints
    """(P, 2) the capsules that must keep apart. Those that are close by construction are left out."""
    hand_pairs: Mapping[str, Ints]
    """For each hand, the capsules that it must keep away from: all but those of its own mount."""
    mounts: Mapping[str, Mount]

    def chain(self, side: str) -> list[int]:
        """The joints that move a hand, from the world outwards."""
        joints, link = [], self.mounts[side].link
        while link:
            joints.append(link - 1)
            link = int(self.parent[link - 1])
        return joints[::-1]


@dataclass(frozen=True, eq=False)
class Obstacle(Frozen):
    """A box."""

    name: str
    center: Floats
    half_size: Floats
    quat: Floats


@dataclass(frozen=True, eq=False)
class Device(Frozen):
    """One thing to connect to. Every joint of a cell belongs to exactly one."""

    name: str
    """"left_arm" and "right_arm", or "body" for arms on a torso; "left_hand" and "right_hand"."""
    driver: Driver | None
    """None for a robot that can only be simulated."""
    joint_names: tuple[str, ...]
    """In the cell's order, which a driver maps to its SDK's."""
    address: str | None
    settings: Mapping[str, str | float | tuple[float, ...]]
    """What the driver sets on the device, such as a payload, gains or a filter's cutoff."""
    max_tracking_error: float
    """In radians, beyond what the servo's lag explains."""
    max_force_n: float | None
    """At the wrist, for a device that measures it."""


@dataclass(frozen=True, eq=False)
class Cell(Frozen):
    """In the cell's frame, with z up."""

    name: str
    arms: Arms
    hands: Mapping[str, HandModel]
    """"left" and "right", with the cell's gains."""
    hand_lag_s: Mapping[str, float]
    """The time constant of the first-order filter between each hand's targets and its servos."""
    table: Table
    obstacles: tuple[Obstacle, ...]
    devices: tuple[Device, ...]
    object_mass_kg: Mapping[str, float]
    """Weighed masses, by the objects' names in clips."""

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The order of every whole-cell array: the arms, the left hand, the right hand."""
        return self.arms.joint_names + self.hands["left"].joint_names + self.hands["right"].joint_names

    @property
    def home(self) -> Floats:
        """The arms' home pose with open hands."""
        return np.concatenate([self.arms.home, *(np.clip(0.0, *hand.joint_range.T) for hand in self.hands.values())])

    def of_joints(self, field: str) -> Floats:
        """A field of Linkage that has a row for each joint, such as "max_speed", for the whole cell."""
        return np.concatenate([getattr(part, field) for part in (self.arms, *self.hands.values())])
