"""Puts an example together. The person faces along x with y to their left, and the table's top is at z = 0."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.demonstration import SIDES, Demonstration, Part
from bimanual_core.examples.motion import FPS, Track

HAND_SCALES = (0.98, 1.08)


def assemble(name: str, hands: Mapping[str, Floats], objects: Sequence[tuple[Part, Track]]) -> Demonstration:
    return Demonstration(
        name=name,
        fps=FPS,
        hands={side: hands[side] for side in SIDES},
        objects=tuple(part for part, _ in objects),
        object_pos=np.stack([track.pos for _, track in objects], axis=1),
        object_quat=np.stack([track.turn.as_quat(scalar_first=True) for _, track in objects], axis=1),
        table_height=0.0,
    )


def mirrored(demo: Demonstration) -> Demonstration:
    """The same task done by a person of the other handedness."""
    flip = np.array([1.0, -1.0, 1.0])
    parts = tuple(
        replace(
            part,
            vertices=part.vertices * flip,
            faces=part.faces[:, ::-1],
            center_of_mass=part.center_of_mass * flip,
            hinge=replace(part.hinge, axis=part.hinge.axis * -flip) if part.hinge else None,
        )
        for part in demo.objects
    )
    return replace(
        demo,
        hands={side: demo.hands[other] * flip for side, other in zip(SIDES, SIDES[::-1], strict=True)},
        objects=parts,
        object_pos=demo.object_pos * flip,
        object_quat=demo.object_quat * np.r_[1, -flip],
    )
