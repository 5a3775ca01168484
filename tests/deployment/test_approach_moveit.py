"""MoveIt does not install from pip, so these run the worker process against a stand-in."""

import json
import shutil
from xml.etree import ElementTree

import approach_moveit_stand_in as stand_in
import numpy as np
import pytest
from approach_bench import assert_gentle, blocked_move

from bimanual_deployment.approach import ompl_search, plan_move


@pytest.fixture
def moveit(tmp_path, monkeypatch):
    """Installs the stand-in, which is to answer with these waypoints between the ends."""

    def install(between):
        shutil.copy(stand_in.__file__, tmp_path / "stand_in.py")
        for module in stand_in.MODULES:
            file = tmp_path / f"{module.replace('.', '/')}.py"
            file.parent.mkdir(parents=True, exist_ok=True)
            (file.parent / "__init__.py").touch()
            file.write_text("from stand_in import *")
        (tmp_path / "between.json").write_text(json.dumps(between))
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    return install


def test_moveit_plans_on_a_grown_cell_and_its_path_is_used(moveit, tmp_path, monkeypatch):
    world, start, goal = blocked_move("ur5e-wuji")
    cell, height = world.cell, world.cell.table.height + 0.35
    over = [world.reach("right", [0.6, y, height]) for y in (-0.5, -0.18)]
    moveit([dict(zip(cell.joint_names, pose, strict=True)) for pose in over])
    monkeypatch.setattr(ompl_search, "search", None)

    rows = plan_move(*world.arguments, start, goal)

    assert_gentle(cell, rows, start, goal)
    assert world.gaps(rows)[:, 0].min() >= 0.02
    given = json.loads((tmp_path / "given.json").read_text())
    assert given["discovery"] == "OFF"
    ends = [[given[end][joint] for joint in cell.joint_names] for end in ("start", "goal")]
    assert world.gaps(ends).min() >= 0.02
    robot = ElementTree.fromstring(given["config"]["robot_description"])
    radii = [float(sphere.get("radius")) for sphere in robot.iterfind("link/collision/geometry/sphere")]
    assert max(radii) - cell.arms.capsule_radius.max() == pytest.approx(0.01, abs=5e-4)
    corners = np.concatenate(list(given["meshes"].values())) - world.pos[0]
    np.testing.assert_allclose([corners.min(0), corners.max(0)], [[-0.04, -0.04, -0.01], [0.04, 0.04, 0.09]], atol=1e-3)


@pytest.mark.parametrize(
    ("between", "warning"), [([], "'wall'"), (None, "found no path"), ("crash", "Failed to load planning pipelines")]
)
def test_ompl_takes_over_where_moveit_fails_or_cuts_through(moveit, caplog, between, warning):
    world, start, goal = blocked_move("ur5e-wuji")
    moveit(between)
    rows = plan_move(*world.arguments, start, goal)
    assert warning in caplog.text
    assert world.gaps(rows[::2]).min() > 0.003
