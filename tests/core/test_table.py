from dataclasses import replace

import numpy as np
import pytest
import trimesh
from clip_factory import HAND, HEIGHT, START, box, carry, moved
from scipy.spatial.transform import Rotation

from bimanual_core.table import infer_table

FOOTPRINTS = START[:2] + np.array([[x, y] for x in (-0.03, 0.13) for y in (-0.04, 0.04)])


def inset(table, points):
    """How far inside the nearest edge each point is."""
    cos, sin = np.cos(table.yaw), np.sin(table.yaw)
    return (table.half_size - np.abs((points[..., :2] - table.center) @ [[cos, -sin], [sin, cos]])).min(-1)


def with_left_hand(demo, wrist):
    return replace(demo, hands={"left": np.tile(HAND + START + wrist, (demo.frames, 1, 1)), **demo.hands})


def test_every_resting_place_gets_full_room():
    table = infer_table(carry(50.0))
    assert table.height == HEIGHT
    assert inset(table, FOOTPRINTS) == pytest.approx(0.15)


def test_a_hand_beside_the_edge_is_cleared():
    demo = with_left_hand(carry(50.0), [0, -0.27, -0.03])
    table = infer_table(demo)
    assert inset(table, demo.hands["left"]).max() <= -0.015
    assert inset(table, FOOTPRINTS).min() >= 0.029


def test_a_hand_under_the_table_takes_no_room():
    assert inset(infer_table(with_left_hand(carry(50.0), [0, -0.1, -0.1])), FOOTPRINTS) == pytest.approx(0.15)


def test_fingers_that_graze_the_top_leave_the_support():
    assert inset(infer_table(with_left_hand(carry(50.0), [0, -0.2, -0.004])), FOOTPRINTS).min() >= 0.029


def test_support_wins_over_a_hand_that_passes_right_through():
    assert inset(infer_table(with_left_hand(carry(50.0), [0, -0.12, -0.02])), FOOTPRINTS).min() > 0


def test_an_object_that_dips_beside_the_edge_is_cleared():
    demo = carry(50.0)
    pos = demo.object_pos.copy()
    pos[90:110] = np.add(START, [0.05, 0.14, -0.05])
    table = infer_table(replace(demo, object_pos=pos))
    assert inset(table, pos[100, 0, :2] + np.array([[-0.03, -0.04], [0.03, -0.04]])).max() < 0
    assert inset(table, FOOTPRINTS).min() >= 0.029


def test_a_large_object_overhangs_where_fingers_reach_under_it():
    demo = with_left_hand(carry(50.0, size=(0.3, 0.4, 0.03)), [0.05, -0.32, -0.02])
    table = infer_table(demo)
    assert inset(table, demo.hands["left"]).max() <= -0.015
    assert inset(table, demo.object_pos[[0, -1], 0]).min() > 0.045


def test_an_object_on_legs_keeps_its_legs_on_the_table():
    feet = np.array([[x, y, 0] for x in (-0.15, 0.15) for y in (-0.2, 0.2)])
    pieces = [box("", foot - [0.01, 0.01, 0], np.add(foot, [0.01, 0.01, 0.05])) for foot in feet]
    pieces.append(box("", [-0.16, -0.21, 0.05], [0.16, 0.21, 0.06]))
    mesh = trimesh.util.concatenate([trimesh.Trimesh(piece.vertices, piece.faces) for piece in pieces])
    stool = replace(pieces[-1], name="stool", vertices=mesh.vertices, faces=mesh.faces)
    demo = with_left_hand(replace(carry(50.0), objects=(stool,)), [0.05, -0.32, -0.02])
    assert inset(infer_table(demo), START + feet).min() > -0.01


def test_a_rest_some_millimetres_off_the_stated_height_is_supported():
    assert inset(infer_table(replace(carry(50.0), table_height=HEIGHT + 0.008)), FOOTPRINTS) == pytest.approx(0.15)


def test_an_object_that_never_rests_gets_a_table_below_it():
    assert inset(infer_table(replace(carry(50.0), table_height=HEIGHT - 0.2)), START) == pytest.approx(0.15)


@pytest.mark.parametrize("yaw", [0.4, 2.0, -2.9])
def test_the_table_turns_and_moves_with_the_world(yaw):
    demo, shift = with_left_hand(carry(50.0, lid=1.0), [-0.1, -0.25, -0.03]), np.array([3.0, -7.0, 0.4])
    table, turned = infer_table(demo), infer_table(moved(demo, [0, 0, yaw], shift))
    points = START + np.random.default_rng(0).normal(0, 0.3, (50, 3))
    np.testing.assert_allclose(
        inset(turned, Rotation.from_rotvec([0, 0, yaw]).apply(points) + shift), inset(table, points), atol=1e-9
    )
    assert turned.height == pytest.approx(table.height + 0.4)
