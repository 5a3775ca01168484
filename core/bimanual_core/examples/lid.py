"""The left hand steadies a tall tea box while the right hand swings its lid open to the right, and shuts it."""

from dataclasses import replace

import numpy as np

from bimanual_core.demonstration import Demonstration
from bimanual_core.examples.grasp import Bar, find_grasp
from bimanual_core.examples.motion import Track, about, clock, ease, from_above, from_the_side, reach_and_hold
from bimanual_core.examples.scene import HAND_SCALES, assemble
from bimanual_core.examples.shapes import hinge_for, tray

_WALL, _SEAM = 0.007, 0.001
_AXIS = np.array([1.0, 0.0, 0.0])
_WIDEST = 2.0
_BOX_GRIP_DEPTH, _BOX_GRIP_HEIGHT = 0.028, 0.068
_LID_GRIP_DEPTH, _LID_GRIP_INSET = 0.024, 0.085


def perform(random: np.random.Generator) -> Demonstration:
    times = clock(6.2, random)
    width, length, height, lid_height = random.uniform([0.056, 0.18, 0.112, 0.04], [0.068, 0.2, 0.125, 0.045])
    # Both meshes have their origin in the middle of the hinge, on the box's top right edge.
    box = tray("box", np.array([width, length, height]), _WALL, np.array([0, length / 2, 0]))
    lid = tray("lid", np.array([width, length, lid_height]), _WALL, np.array([0, length / 2, _SEAM]), upside_down=True)
    lid = replace(lid, hinge=hinge_for(lid, box, _AXIS, _WIDEST))

    still = np.ones((len(times), 1))
    place = random.uniform([0.36, -0.13, height], [0.44, -0.06, height])
    box_track = Track(still * place, about([0, 0, 1], still * random.uniform(-0.1, 0.25)))
    opening = ease(times, 1.7, random.uniform(2.8, 3.0)) - ease(times, random.uniform(3.25, 3.45), 4.5)
    lid_track = box_track.then(turn=about(_AXIS, random.uniform(1.3, 1.5) * opening))

    scale = random.uniform(*HAND_SCALES)
    on_box = box_track.then([0, length - _BOX_GRIP_DEPTH, _BOX_GRIP_HEIGHT - height], from_the_side("left"))
    on_lid = lid_track.then([0, length - _LID_GRIP_INSET, _SEAM + lid_height - _LID_GRIP_DEPTH], from_above())
    hands = {
        side: reach_and_hold(side, find_grasp(Bar(width / 2, depth), scale), frame, times, held, random)
        for side, depth, frame, held in (
            ("left", _BOX_GRIP_DEPTH, on_box, (1.35, 4.8)),
            ("right", _LID_GRIP_DEPTH, on_lid, (1.6, 4.6)),
        )
    }
    return assemble("lid", hands, [(box, box_track), (lid, lid_track)])
