"""The check of the objects' places."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from bimanual_core.demonstration import Demonstration, Hinge, Part
from bimanual_core.errors import InputError
from bimanual_deployment.replay.places import PlaceCheck, Seen
from bimanual_deployment.replay.refusals import Refusal

HEIGHT, POS, HEADING = 0.74, np.array([0.5, -0.1, 0.05]), 40
CAN, BOX = trimesh.creation.cylinder(0.035, 0.1, 64), trimesh.creation.box((0.2, 0.06, 0.1))
MUG = CAN + trimesh.creation.box((0.03, 0.01, 0.05)).apply_translation((0.05, 0, 0))


def part(name, mesh, hinge=None):
    return Part(name, np.array(mesh.vertices), np.array(mesh.faces), 0.1, np.zeros(3), hinge)


def seen(shift=(0, 0, 0), heading=0, tilt=0, age_s=0.03):
    quat = Rotation.from_euler("xz", (tilt, HEADING + heading), degrees=True).as_quat(scalar_first=True)
    return Seen(age_s, "table", POS + shift, quat)


def checking(parts, poses, trackers="auto"):
    pos, quat = (np.tile(each, (2, len(parts), 1)) for each in (np.add(POS, (0, 0, HEIGHT)), seen().quat))
    return PlaceCheck(Demonstration("still", 30, {}, tuple(parts), pos, quat, HEIGHT), HEIGHT, trackers, poses.get)


def problem(parts, pose, may_be_hidden=False):
    check = checking(parts, {"it": pose})
    check.pair({"it"})
    return check(may_be_hidden)


@pytest.mark.parametrize(
    ("mesh", "pose", "advice"),
    [
        (BOX, seen((0.005, -0.005, 0.002), 1), None),
        (BOX, seen(heading=180), None),
        (CAN, seen(heading=77), None),
        (CAN, seen(tilt=180), None),
        (CAN, seen((0.012, 0, 0), 77), "move it by -12 mm in x, +0 mm in y and +0 mm in z"),
        (BOX, seen((0, 0.3, 0)), "-300 mm in y and +0 mm in z"),
        (BOX, seen(heading=9), "turn it by -9° about z"),
        (BOX, seen(tilt=90), "stand and turn it as start says"),
        (MUG, seen(heading=-60), "turn it by +60° about z"),
    ],
)
def test_an_object_is_in_place_when_its_surface_is(mesh, pose, advice):
    found = problem([part("thing", mesh)], pose)
    assert found.endswith(advice) if advice else found is None


def test_a_hinged_object_may_not_be_turned_round():
    parts = [part("lid", BOX, Hinge("base", np.array([1.0, 0, 0]), (0, 2), 0.1)), part("base", BOX)]
    assert problem(parts, seen()) is None
    assert "base is not in its place" in problem(parts, seen(heading=180))


def test_an_old_pose_counts_only_at_the_start_pose_and_a_broken_one_never():
    parts = [part("can", CAN)]
    assert "does not see can" in problem(parts, seen(age_s=3))
    assert problem(parts, seen(age_s=3), may_be_hidden=True) is None
    assert "not in its place" in problem(parts, seen((0.02, 0, 0), age_s=3), may_be_hidden=True)
    assert "does not see can" in problem(parts, None, may_be_hidden=True)
    for broken in ({"frame": "rig"}, {"pos": np.full(3, np.nan)}, {"quat": np.zeros(4)}):
        assert "no valid pose" in problem(parts, seen()._replace(**broken))


def test_trackers_are_paired_by_name_or_as_told_and_never_guessed():
    parts = [part("can", CAN), part("box", BOX)]
    poses = {"can": seen(), "box": seen((0.05, 0, 0))}
    check = checking(parts, poses)
    assert "No tracker checks the place of can, box" in check.pair(set())
    assert check(False) is None
    with pytest.raises(Refusal, match="trackers:="):
        check.pair({"box"})
    check.pair({"box", "can", "spoon"})
    assert check(False).startswith("box is not")
    del poses["box"]
    check.pair(set())
    assert "does not see box" in check(False)

    check = checking([replace(parts[0], name="object"), parts[1]], poses, "can, none")
    assert check.pair(set()).endswith("No tracker checks the place of box: check it yourself.")
    assert check(False) is None
    assert checking(parts, {}, "none").pair({"can", "box"}).startswith("No tracker")
    for wrong in ("can", "can,a/b", ""):
        with pytest.raises(InputError, match="for each of can,box"):
            checking(parts, poses, wrong)
