"""A Reference: the robot motion that matches a Demonstration, before any physics."""

from collections.abc import Mapping
from dataclasses import dataclass

from bimanual_core.arrays import Floats, Frozen, Ints
from bimanual_core.demonstration import Demonstration, Table
from bimanual_core.hand import HandModel

NO_CONTACT = -1


@dataclass(frozen=True, eq=False)
class HandMotion(Frozen):
    """One robot hand over time."""

    wrist_pos: Floats
    """(T, 3)"""
    wrist_quat: Floats
    """(T, 4) wxyz, palm frame to world."""
    joints: Floats
    """(T, N)"""
    contact: Ints
    """(T, 5) the object that each fingertip touches, or NO_CONTACT."""


@dataclass(frozen=True, eq=False)
class Reference(Frozen):
    """Robot hands on the frames of a cleaned Demonstration, which also gives the objects' motion."""

    demonstration: Demonstration
    table: Table
    models: Mapping[str, HandModel]
    hands: Mapping[str, HandMotion]
