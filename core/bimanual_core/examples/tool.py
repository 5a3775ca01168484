"""The left hand picks up a jar, the right hand scrubs its lid with a brush, and both put them down."""

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.demonstration import Demonstration, Part
from bimanual_core.examples.grasp import Bar, find_grasp
from bimanual_core.examples.motion import Track, about, clock, ease, from_the_side, reach_and_hold, sway
from bimanual_core.examples.scene import HAND_SCALES, assemble
from bimanual_core.examples.shapes import turned

_JAR_GRIP_HEIGHT, _BRUSH_GRIP_HEIGHT = 0.068, 0.1
_HOVER = 0.03
"""The brush crosses the jar's rim this far above it."""


def perform(random: np.random.Generator) -> Demonstration:
    times = clock(7.6, random)
    jar_radius, jar_height = random.uniform([0.029, 0.122], [0.035, 0.138])
    handle_radius, head_radius, length = random.uniform([0.016, 0.027, 0.15], [0.02, 0.031, 0.17])
    jar = _carry_jar(times, random)
    brush = _scrub(times, jar.then([0, 0, jar_height]), random)

    scale = random.uniform(*HAND_SCALES)
    hands = {}
    for side, track, radius, height, held in (
        ("left", jar, jar_radius, _JAR_GRIP_HEIGHT, (1.42, 6.15)),
        ("right", brush, handle_radius, _BRUSH_GRIP_HEIGHT, (1.32, 6.28)),
    ):
        frame = track.then([0, 0, height], from_the_side(side, random.uniform(-0.25, 0)))
        hands[side] = reach_and_hold(side, find_grasp(Bar(radius), scale), frame, times, held, random)
    parts = _brush(handle_radius, head_radius, length), _jar(jar_radius, jar_height)
    return assemble("tool", hands, [(parts[0], brush), (parts[1], jar)])


def _carry_jar(times: Floats, random: np.random.Generator) -> Track:
    """It is brought to the middle and tipped towards the other hand."""
    aloft = ease(times, 1.5, 2.3) - ease(times, 5.25, 6.05)
    inwards, back = ease(times, 1.7, 2.6), ease(times, 4.95, 5.85)
    start = random.uniform([0.37, 0.13, 0], [0.45, 0.18, 0])
    middle = random.uniform([0.34, 0.0, 0], [0.4, 0.04, 0])
    end = start + random.uniform([-0.03, -0.02, 0], [0.03, 0.02, 0])
    pos = start + inwards * (middle - start) + back * (end - middle)
    pos += aloft * (np.array([0, 0, random.uniform(0.04, 0.07)]) + sway(times, 0.003, random))
    tilt = random.uniform([0.1, -0.15, -0.2], [0.25, 0, 0]) + sway(times, 0.025, random)
    return Track(pos, about(tilt, aloft * (inwards - back)))


def _scrub(times: Floats, lid: Track, random: np.random.Generator) -> Track:
    """Twice round the lid, in circles that open out from its middle and close again."""
    angle = random.uniform(0, 2 * np.pi) + random.choice([-1, 1]) * 2 * np.pi * 1.25 * times
    radius = random.uniform(0.011, 0.015) * (ease(times, 2.85, 3.3) - ease(times, 4.3, 4.75))
    hover = _HOVER * (1 - ease(times, 2.5, 3.0) + ease(times, 4.6, 5.0))
    work = lid.then(np.column_stack([radius * np.column_stack([np.cos(angle), np.sin(angle)]), hover]))

    aloft = ease(times, 1.4, 2.35) - ease(times, 5.25, 6.2)
    over = ease(times, 1.8, 2.75) - ease(times, 4.8, 5.75)
    home = random.uniform([0.36, -0.19, 0], [0.45, -0.14, 0])
    home = home + ease(times, 3, 4) * random.uniform([-0.03, -0.02, 0], [0.03, 0.02, 0])
    pos = home + np.hstack([over, over, aloft]) * (work.pos - home)
    turn = work.turn * about([0, 0, 1], random.uniform(0.15, 0.35))
    return Track(pos, about(turn.as_rotvec(), over * aloft))


def _brush(handle: float, head: float, length: float) -> Part:
    """It stands on its bristles."""
    profile = [(head, 0), (head - 0.002, 0.018), (head - 0.003, 0.028), (handle, 0.038), (handle, length - 0.006)]
    return turned("brush", [*profile, (handle - 0.002, length - 0.002), (handle - 0.006, length)])


def _jar(radius: float, height: float) -> Part:
    neck = [(radius, height - 0.018), (radius - 0.002, height - 0.015), (radius - 0.002, height - 0.013)]
    return turned("jar", [(radius - 0.001, 0), (radius, 0.002), *neck, (radius, height - 0.013), (radius, height)])
