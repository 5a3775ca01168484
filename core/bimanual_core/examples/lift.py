"""Both hands pick up a long box by its ends, carry it aside and put it down."""

import numpy as np

from bimanual_core.demonstration import Demonstration
from bimanual_core.examples.grasp import Bar, find_grasp
from bimanual_core.examples.motion import Track, about, clock, ease, from_above, reach_and_hold, sway
from bimanual_core.examples.scene import HAND_SCALES, assemble
from bimanual_core.examples.shapes import block

_GRIP_DEPTH = 0.028
_GRIP_INSET = 0.058
"""From each end to the middle of the hand."""


def perform(random: np.random.Generator) -> Demonstration:
    times = clock(5.8, random)
    size = random.uniform([0.052, 0.28, 0.062], [0.064, 0.31, 0.072])
    aloft = ease(times, 1.5, 2.6) - ease(times, 3.1, 4.2)
    across = ease(times, 1.9, 3.8)
    pos = (
        random.uniform([0.36, 0.02, 0], [0.44, 0.09, 0])
        + across * random.uniform([-0.04, -0.18, 0], [0.08, -0.12, 0])
        + aloft * (random.uniform([-0.05, 0, 0.12], [0, 0, 0.18]) + sway(times, 0.005, random))
    )
    tilt = aloft**2 * (random.uniform([-0.1, -0.2, 0], [0.1, 0, 0]) + sway(times, 0.04, random))
    box = Track(pos, about([0, 0, 1], random.uniform(-0.05, 0.2) - across * random.uniform(0.1, 0.3)) * about(tilt, 1))

    grasp = find_grasp(Bar(size[0] / 2, _GRIP_DEPTH), random.uniform(*HAND_SCALES))
    hands = {}
    for side, sign, held in (("left", 1, (1.42, 4.38)), ("right", -1, (1.35, 4.3))):
        frame = box.then([0, sign * (size[1] / 2 - _GRIP_INSET), size[2] - _GRIP_DEPTH], from_above())
        hands[side] = reach_and_hold(side, grasp, frame, times, held, random)
    return assemble("lift", hands, [(block("box", size), box)])
