"""The generated demonstrations, measured against their own meshes as captured motion would be."""

import itertools
from functools import cache
from pathlib import Path

import igl
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Bools, Floats
from bimanual_core.clip_file import load_demonstration, save_demonstration
from bimanual_core.demonstration import FINGERTIPS, Demonstration
from bimanual_core.errors import InputError
from bimanual_core.examples import EXAMPLES, generate

SEEDS = range(4)
ENDS = np.arange(1, 21)
STARTS = np.where(ENDS % 4 == 1, 0, ENDS - 1)
example = cache(generate)


@pytest.fixture(params=itertools.product(EXAMPLES, SEEDS), ids=lambda case: f"{case[0]}-{case[1]}")
def demo(request: pytest.FixtureRequest) -> Demonstration:
    return example(*request.param)


def turns(demo: Demonstration, k: int) -> Rotation:
    return Rotation.from_quat(np.array(demo.object_quat[:, k]), scalar_first=True)


def world_vertices(demo: Demonstration, k: int) -> Floats:
    return demo.objects[k].vertices @ turns(demo, k).as_matrix().swapaxes(1, 2) + demo.object_pos[:, k, None]


def to_surface(demo: Demonstration, k: int, points: Floats) -> tuple[Floats, Floats]:
    """The signed distance of (T, N, 3) world points from object k, and the direction from its surface."""
    local = ((points - demo.object_pos[:, k, None]) @ turns(demo, k).as_matrix()).reshape(-1, 3)
    vertices, faces = np.array(demo.objects[k].vertices), np.array(demo.objects[k].faces)
    squared, _, nearest = igl.point_mesh_squared_distance(local, vertices, faces)
    sign = np.where(igl.fast_winding_number(vertices, faces, local) > 0.5, -1, 1)
    direction = (local - nearest) / np.sqrt(squared + 1e-18)[:, None]
    return (sign * np.sqrt(squared)).reshape(points.shape[:2]), direction.reshape(points.shape)


def with_bone_middles(hand: Floats) -> Floats:
    return np.concatenate([hand, (hand[:, STARTS] + hand[:, ENDS]) / 2], axis=1)


def holds(demo: Demonstration, side: str, k: int) -> Bools:
    """In which frames all five tips are on the object, with the thumb's against the middle finger's."""
    distance, normal = to_surface(demo, k, demo.hands[side][:, FINGERTIPS])
    return (np.abs(distance - 0.002) < 0.0015).all(axis=1) & ((normal[:, 0] * normal[:, 2]).sum(axis=1) < -0.9)


def test_both_hands_act_for_five_to_eight_seconds(demo: Demonstration) -> None:
    assert list(demo.hands) == ["left", "right"]
    assert demo.fps == 30
    assert 5 <= demo.seconds <= 8


def test_bones_keep_human_lengths(demo: Demonstration) -> None:
    for hand in demo.hands.values():
        lengths = np.linalg.norm(hand[:, ENDS] - hand[:, STARTS], axis=2)
        assert np.ptp(lengths, axis=0).max() < 1e-9
        assert 0.16 < lengths[0, 8:12].sum() < 0.2
        assert lengths.min() > 0.016


def test_fingers_curl_towards_the_palm_of_the_named_side(demo: Demonstration) -> None:
    for side, hand in demo.hands.items():
        thumbwards = hand[:, 5] - hand[:, 13]
        thumbwards /= np.linalg.norm(thumbwards, axis=1, keepdims=True)
        bones = (hand[:, ENDS] - hand[:, STARTS]).reshape(-1, 5, 4, 3)[:, 1:]
        sine = np.einsum("tfjx,tx->tfj", np.cross(bones[:, :, :-1], bones[:, :, 1:]), thumbwards)
        flexion = np.arctan2(sine if side == "right" else -sine, (bones[:, :, :-1] * bones[:, :, 1:]).sum(axis=3))
        assert flexion.min() > -0.3
        assert flexion.max() < 1.6
        assert flexion.sum(axis=2).min() > 0.2
    assert (demo.hands["left"][:, 0, 1] > demo.hands["right"][:, 0, 1]).all()


def test_hands_move_smoothly_at_human_speeds(demo: Demonstration) -> None:
    for hand in demo.hands.values():
        speed, acceleration = (np.linalg.norm(np.diff(hand, n, axis=0), axis=2) * demo.fps**n for n in (1, 2))
        assert 0.2 < speed.max() < 1.0
        assert acceleration.max() < 6
        assert speed[[0, -1]].max() < 0.01


def test_hands_start_and_end_clear_and_penetrate_nothing(demo: Demonstration) -> None:
    left, right = (with_bone_middles(hand) for hand in demo.hands.values())
    assert np.linalg.norm(left[:, :, None] - right[:, None], axis=3).min() > 0.025
    for hand in (left, right):
        assert hand[..., 2].min() > demo.table_height + 0.012
        tips = hand[:, FINGERTIPS]
        assert (np.linalg.norm(tips[:, :, None] - tips[:, None], axis=3) + np.eye(5)).min() > 0.015
        for k in range(len(demo.objects)):
            distance = to_surface(demo, k, hand)[0]
            assert distance[[0, -1]].min() > 0.1
            assert distance.min() > 0.001
            assert np.delete(distance[:, :21], FINGERTIPS, axis=1).min() > 0.007


def test_objects_rest_on_the_table_and_move_only_in_an_opposed_grasp(demo: Demonstration) -> None:
    for k, part in enumerate(demo.objects):
        vertices = world_vertices(demo, k)
        moving = np.abs(np.diff(vertices, axis=0)).max(axis=(1, 2)) > 1e-9
        held = holds(demo, "left", k) | holds(demo, "right", k)
        assert held.sum() > 2 * demo.fps
        assert (held[1:] & held[:-1])[moving].all()
        assert vertices[..., 2].min() > demo.table_height - 1e-6
        if not part.hinge:
            np.testing.assert_allclose(vertices[~held, :, 2].min(axis=1), demo.table_height, atol=1e-9)


def test_objects_do_not_pass_through_each_other(demo: Demonstration) -> None:
    for a, b in itertools.permutations(range(len(demo.objects)), 2):
        assert to_surface(demo, a, world_vertices(demo, b)[:, :64])[0].min() > -1e-4


def test_parts_are_solids_of_the_usual_density(demo: Demonstration) -> None:
    for part in demo.objects:
        mesh = trimesh.Trimesh(np.array(part.vertices), np.array(part.faces))
        assert mesh.is_volume
        assert part.mass_kg == pytest.approx(400 * mesh.volume)
        np.testing.assert_allclose(part.center_of_mass, mesh.center_mass, atol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_both_hands_carry_the_box(seed: int) -> None:
    demo = example("lift", seed)
    highest = demo.object_pos[:, 0, 2].argmax()
    assert demo.object_pos[highest, 0, 2] > 0.1
    assert all(holds(demo, side, 0)[highest] for side in demo.hands)
    assert np.linalg.norm(demo.object_pos[-1, 0] - demo.object_pos[0, 0]) > 0.1


@pytest.mark.parametrize("seed", SEEDS)
def test_the_tool_works_on_a_target_that_the_other_hand_carries(seed: int) -> None:
    demo = example("tool", seed)
    lead, other = ("left", "right") if seed % 2 else ("right", "left")
    touching = np.abs(to_surface(demo, 1, demo.object_pos[:, :1])[0][:, 0]) < 0.001
    assert demo.parents == [-1, -1]
    assert (touching & holds(demo, lead, 0) & holds(demo, other, 1)).sum() > 1.5 * demo.fps
    on_target = turns(demo, 1).inv().apply(demo.object_pos[:, 0] - demo.object_pos[:, 1])[touching]
    assert np.linalg.norm(np.diff(on_target, axis=0), axis=1).sum() > 0.1
    assert (np.linalg.norm(demo.object_pos - demo.object_pos[0], axis=2).max(axis=0) > [0.2, 0.1]).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_lid_opens_about_its_hinge_and_closes(seed: int) -> None:
    demo = example("lid", seed)
    lid = demo.objects[1]
    assert lid.hinge
    relative = (turns(demo, 0).inv() * turns(demo, 1)).as_rotvec()
    angle = relative @ lid.hinge.axis
    np.testing.assert_allclose(relative, np.outer(angle, lid.hinge.axis), atol=1e-9)
    np.testing.assert_allclose(angle[[0, -1]], 0, atol=1e-9)
    assert 1.2 < angle.max() < lid.hinge.range[1]
    assert lid.hinge.friction_nm == pytest.approx(1.2 * lid.mass_kg * 9.81 * np.hypot(*lid.center_of_mass[1:]))


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_seed_fixes_an_example_and_another_varies_it(name: str) -> None:
    first, other = example(name, 0), example(name, 2)
    np.testing.assert_array_equal(generate(name).hands["left"], first.hands["left"])
    assert first.objects[0].mass_kg != other.objects[0].mass_kg
    assert not np.allclose(first.object_pos[0], other.object_pos[0], atol=0.001)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_passes_the_checks_on_a_users_clip(name: str, tmp_path: Path) -> None:
    save_demonstration(example(name, 1), tmp_path / name)
    np.testing.assert_allclose(load_demonstration(tmp_path / name).object_pos, example(name, 1).object_pos, atol=1e-5)


def test_an_unknown_name_or_a_negative_seed_is_refused() -> None:
    with pytest.raises(InputError, match="lift, tool, lid"):
        generate("juggle")
    with pytest.raises(InputError, match="negative"):
        generate("lift", -1)
