from dataclasses import replace

import numpy as np
import trimesh

from bimanual_core.demonstration import Demonstration, Part
from bimanual_core.distance_field import distance_fields
from bimanual_core.reference import NO_CONTACT
from bimanual_sim.contacts import contact_labels

BOX = trimesh.creation.box([0.06] * 3)
CUBE = Part("cube", np.array(BOX.vertices), np.array(BOX.faces), 0.1, np.zeros(3))
FIELDS = distance_fields([CUBE])


def pinch(gap, height):
    """The thumb and index tips on either side of a cube, and every other keypoint far above it."""
    hand = np.tile([0.0, 0.0, height + 0.2], (50, 21, 1))
    hand[:, 4], hand[:, 8] = [0.03 + gap, 0, height], [-0.03 - gap, 0, height]
    pos, quat = np.tile([0.0, 0.0, height], (50, 1, 1)), np.tile([1.0, 0, 0, 0], (50, 1, 1))
    return Demonstration("pinch", 50.0, {"right": hand}, (CUBE,), pos, quat, 0.0)


def touching(demo):
    return contact_labels(demo, FIELDS)["right"] != NO_CONTACT


def test_only_fingers_on_the_surface_touch_and_a_dropout_is_bridged():
    demo = pinch(0.002, 0.03)
    hand = demo.hands["right"].copy()
    hand[20:22, 4, 0] += 0.05
    assert (touching(replace(demo, hands={"right": hand})) == [True, True, False, False, False]).all()


def test_a_gap_is_hovering_on_the_table_but_capture_error_in_the_air():
    assert not touching(pinch(0.015, 0.03)).any()
    assert touching(pinch(0.015, 0.2))[:, :2].all()
    assert not touching(pinch(0.06, 0.2)).any()
