"""Joins placed arms into one tree whose root is the world, with an adapter on each flange."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Arms, Mount
from bimanual_core.cells.arm import ArmModel
from bimanual_core.cells.arm_entry import PlacedArm
from bimanual_core.cells.frames import frame, from_quat, moved, tidy, to_quat
from bimanual_core.cells.hand_entry import FittedHand
from bimanual_core.cells.pairs import with_pairs
from bimanual_core.hands.rows import DRIVE

_STACKED = (
    "origin_pos",
    "origin_quat",
    "axis",
    "joint_range",
    *DRIVE,
    "max_acceleration",
    "capsule_ends",
    "capsule_radius",
)


def assemble(placed: Sequence[PlacedArm], hands: Mapping[str, FittedHand]) -> Arms:
    parts: list[ArmModel] = []
    mounts, offset = {}, 0
    for arm in placed:
        part = _in_world(arm.model, arm.world_from_base)
        for side, flange in part.flanges.items():
            link_from_flange = frame(flange.pos, from_quat(flange.quat))
            palm = link_from_flange @ hands[side].flange_from_palm
            mounts[side] = Mount(flange.link + offset, tidy(palm[:3, 3]), to_quat(palm[:3, :3]))
            part = _with_adapter(part, flange.link, link_from_flange, hands[side])
        parent, capsule_link = (np.where(links > 0, links + offset, 0) for links in (part.parent, part.capsule_link))
        close = part.close_pairs + sum(len(earlier.capsule_link) for earlier in parts)
        parts.append(replace(part, parent=parent, capsule_link=capsule_link, close_pairs=close))
        offset += len(parent)

    def of_links(field: str) -> Floats:
        """The world has no mass: a base never moves."""
        rows = [getattr(part, field) for part in parts]
        return np.concatenate([np.zeros_like(rows[0][:1]), *(row[1:] for row in rows)])

    arms = Arms(
        name="+".join(dict.fromkeys(part.name for part in parts)),
        link_names=("world", *(name for part in parts for name in part.link_names[1:])),
        joint_names=tuple(name for part in parts for name in part.joint_names),
        **{
            field: np.concatenate([getattr(part, field) for part in parts])
            for field in ("parent", "capsule_link", *_STACKED)
        },
        mass=of_links("mass"),
        center_of_mass=of_links("center_of_mass"),
        inertia=of_links("inertia"),
        home=np.concatenate([arm.home for arm in placed]),
        capsule_pairs=np.empty((0, 2), np.int64),
        hand_pairs={},
        mounts={side: mounts[side] for side in hands},
    )
    close = np.concatenate([part.close_pairs for part in parts])
    return with_pairs(arms, close, {side: hand.model for side, hand in hands.items()})


def _in_world(arm: ArmModel, world_from_base: Floats) -> ArmModel:
    pos, quat, ends = arm.origin_pos.copy(), arm.origin_quat.copy(), arm.capsule_ends.copy()
    for j in np.flatnonzero(arm.parent == 0):
        pos[j], quat[j] = tidy(moved(world_from_base, pos[j])), to_quat(world_from_base[:3, :3] @ from_quat(quat[j]))
    ends[arm.capsule_link == 0] = tidy(moved(world_from_base, ends[arm.capsule_link == 0]))
    return replace(arm, origin_pos=pos, origin_quat=quat, capsule_ends=ends)


def _with_adapter(arm: ArmModel, link: int, link_from_flange: Floats, hand: FittedHand) -> ArmModel:
    """Its mass is that of a ball half-way to the palm."""
    mass, center, inertia = arm.mass.copy(), arm.center_of_mass.copy(), arm.inertia.copy()
    lever = moved(link_from_flange, hand.flange_from_palm[:3, 3] / 2) - center[link]
    share = hand.adapter_mass / (mass[link] + hand.adapter_mass)
    added = share * mass[link] * (lever @ lever * np.eye(3) - np.outer(lever, lever))
    inertia[link] = tidy(inertia[link] + added + 0.4 * hand.adapter_mass * hand.adapter_radius**2 * np.eye(3))
    mass[link], center[link] = tidy(mass[link] + hand.adapter_mass), tidy(center[link] + share * lever)
    at = int(np.searchsorted(arm.capsule_link, link, side="right"))
    # The adapter need not keep from what no capsule of its link keeps from.
    close = np.zeros((len(arm.capsule_link),) * 2, bool)
    close[*arm.close_pairs.T] = True
    own = (close | close.T)[arm.capsule_link == link]
    beside = own.all(0) if len(own) else arm.capsule_link == arm.parent[link - 1]
    close = np.insert(np.insert(close, at, False, axis=1), at, np.insert(beside, at, False), axis=0)
    return replace(
        arm,
        close_pairs=np.argwhere(close),
        mass=mass,
        center_of_mass=center,
        inertia=inertia,
        capsule_link=np.insert(arm.capsule_link, at, link),
        capsule_ends=np.insert(arm.capsule_ends, at, tidy(moved(link_from_flange, hand.adapter_ends)), axis=0),
        capsule_radius=np.insert(arm.capsule_radius, at, hand.adapter_radius),
    )
