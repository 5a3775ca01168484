from dataclasses import replace

import numpy as np
import pytest
from approach_bench import CELLS, World, assert_gentle, blocked_move, box_shift, built_in, hooked, with_box

from bimanual_core.errors import InputError
from bimanual_deployment.approach import NoPathError, moveit_search, ompl_search, plan_move, plan_retreat

ROUNDING = 3e-4
"""MuJoCo's distances to a mesh, against a sampled distance field."""


@pytest.fixture(autouse=True)
def _without_moveit(monkeypatch):
    monkeypatch.setattr(moveit_search, "find_spec", lambda name: None)


@pytest.mark.parametrize("name", CELLS)
def test_a_move_goes_round_a_wall_and_is_near_things_only_at_its_ends(name):
    world, start, goal = blocked_move(name)
    assert world.gaps(np.linspace(start, goal, 20)).min() < -0.01

    rows = plan_move(*world.arguments, start, goal)

    assert_gentle(world.cell, rows, start, goal)
    arms, hands = world.gaps(rows).T
    assert arms.min() >= 0.02
    assert hands.min() >= 0.004 - ROUNDING
    assert np.count_nonzero(np.diff(hands >= 0.02 - ROUNDING)) == 2
    left = [joint.startswith("left") for joint in world.cell.joint_names]
    assert np.ptp(rows[:, left], axis=0).max() < 1e-9


def test_a_move_is_the_same_whatever_was_planned_before():
    world, start, goal = blocked_move("ur5e-wuji")
    first = plan_move(*world.arguments, start, goal)
    plan_move(*world.arguments, goal, start)
    np.testing.assert_array_equal(plan_move(*world.arguments, start, goal), first)


@pytest.mark.parametrize("name", CELLS)
def test_moves_between_random_clear_poses_stay_clear(name):
    world, rng = World(built_in(name)), np.random.default_rng(0)
    cell, poses = world.cell, []
    while len(poses) < 3:
        pose = np.clip(cell.home + rng.uniform(-0.6, 0.6, len(cell.home)), *cell.of_joints("joint_range").T)
        if world.gaps([pose]).min() > 0.02:
            poses.append(pose)
    for start, goal in zip(poses, np.roll(poses, 1, axis=0), strict=True):
        rows = plan_move(*world.arguments, start, goal, timestep=0.004, speed=0.6)
        assert_gentle(cell, rows, start, goal, timestep=0.004, speed=0.6)
        arms, hands = world.gaps(rows[::3]).min(0)
        assert arms >= 0.02
        assert hands >= 0.005


def test_a_ur_turns_its_wrist_over_through_the_narrow_way():
    world = World(built_in("ur5e-xhand"))
    goal = world.cell.home.copy()
    goal[world.cell.joint_names.index("right_wrist_2_joint")] *= -1
    rows = plan_move(*world.arguments, world.cell.home, goal)
    assert world.gaps(rows).min() >= 0.02


def test_a_robot_that_is_nearly_there_does_not_back_away():
    world, _, goal = blocked_move("ur5e-wuji")
    for start in (goal, goal + 0.001):
        rows = plan_move(*world.arguments, start, goal)
        assert_gentle(world.cell, rows, start, goal)
        assert np.abs(rows - goal).max() <= 0.001 + 1e-12


@pytest.mark.parametrize("name", CELLS)
def test_a_retreat_lets_go_of_a_box_without_moving_it(name):
    world, start = hooked(name)
    rows = plan_retreat(*world.arguments, start)
    assert_gentle(world.cell, rows, start, world.cell.home)
    arms, hands = world.gaps(rows[::2]).T
    assert arms.min() >= 0.02
    assert hands.min() >= hands[0] - 0.001 - ROUNDING
    assert box_shift(world, rows) < 0.0015 < 0.004 < box_shift(world, np.linspace(start, world.cell.home, 200))


def test_only_a_retreat_may_start_in_contact():
    world, start = hooked("ur5e-wuji")
    with pytest.raises(NoPathError, match=r"in collision: the right hand .* into the object 'box'"):
        plan_move(*world.arguments, start, world.cell.home)


def test_a_retreat_does_not_drop_what_a_hand_holds():
    world, start = hooked("ur5e-wuji")
    cell = replace(world.cell, table=replace(world.cell.table, height=world.cell.table.height - 0.05))
    with pytest.raises(NoPathError, match="'box' would fall"):
        plan_retreat(cell, world.demo, world.pos, world.quat, start)


def test_fingers_open_only_once_there_is_room():
    world, goal = World(built_in("ur5e-wuji")), built_in("ur5e-wuji").home
    fist = goal.copy()
    fist[-16:] = np.tile([1.2, 0, 1.2, 1.2], 4)
    start = world.reach("right", [0.6, -0.35, world.cell.table.height + 0.06], fist)
    assert world.gaps([start]).min() > 0 > world.gaps([np.r_[start[:-16], goal[-16:]]]).min()
    rows = plan_move(*world.arguments, start, goal)
    assert_gentle(world.cell, rows, start, goal)
    assert world.gaps(rows).min() >= 0.005 - ROUNDING


def test_what_stands_at_either_end_is_named():
    world = World(built_in("rby1-wuji"))
    home, away = world.cell.home, world.reach("right", [0.65, -0.5, 1.0])
    cell = with_box(world.cell, "camera", world.knuckles(away, "right")[1], [0.02] * 3)
    with pytest.raises(NoPathError, match=r"in collision: the right hand .* into the obstacle 'camera'"):
        plan_move(cell, None, None, None, away, home)
    with pytest.raises(NoPathError, match=r"no room at the goal: the right hand .* the obstacle 'camera'"):
        plan_move(cell, None, None, None, home, away)


def test_a_wall_with_no_way_round_is_named(monkeypatch):
    monkeypatch.setattr(ompl_search, "ATTEMPTS", [(True, np.pi, 100)])
    cell = built_in("ur5e-wuji")
    start, goal, pan = cell.home.copy(), cell.home.copy(), cell.joint_names.index("right_shoulder_pan_joint")
    goal[pan] -= np.pi / 2
    wrists = [World(cell).knuckles(pose, "right")[0] for pose in (start, goal)]
    cell = with_box(cell, "fence", np.mean(wrists, axis=0) * [1, 1, 0] + [0.05, -0.05, 0], [0.01, 0.01, 9])
    locked = np.c_[start, start][:12]
    locked[pan] = goal[pan], start[pan]
    cell = replace(cell, arms=replace(cell.arms, joint_range=locked))
    with pytest.raises(NoPathError, match=r"No collision-free path.*the obstacle 'fence'"):
        plan_move(cell, None, None, None, start, goal)


def test_a_path_through_a_wall_is_never_returned(monkeypatch):
    world, start, goal = blocked_move("ur5e-wuji")
    monkeypatch.setattr(ompl_search, "search", lambda room, start, goal, floors: np.array([start, goal]))
    with pytest.raises(NoPathError, match="'wall'"):
        plan_move(*world.arguments, start, goal)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"start": np.zeros(3)}, "start is not 52 finite angles"),
        ({"goal": np.full(52, np.nan)}, "goal is not 52 finite angles"),
        ({"goal": np.full(52, 4.0)}, "goal is out of range"),
        ({"speed": 1.5}, "speed 1.5"),
        ({"timestep": 0}, "timestep 0"),
        ({"object_pos": np.full((1, 3), np.nan)}, "objects' poses"),
        ({"object_quat": np.zeros((1, 4))}, "objects' poses"),
    ],
)
def test_unusable_arguments_are_refused(change, cause):
    world, start, goal = blocked_move("ur5e-wuji")
    arguments = {"object_pos": world.pos, "object_quat": world.quat, "start": start, "goal": goal} | change
    with pytest.raises(InputError, match=cause):
        plan_move(world.cell, world.demo, **arguments)
