import numpy as np
import pytest
import trimesh

from bimanual_core.demonstration import Demonstration, Part, Table
from bimanual_core.execution import Rollout
from bimanual_core.reference import Reference
from bimanual_sim.screening import CLASSES, screen

TIMES = np.arange(401) / 50


def path(*waypoints):
    """Straight lines through (time, x, z)."""
    times, x, z = np.array(waypoints).T
    return np.c_[np.interp(TIMES, times, x), 0 * TIMES, np.interp(TIMES, times, z)][:, None]


LIFT = [(1, 0, 0), (2, 0, 0.2), (6, 0.2, 0.2), (7, 0.2, 0)]
REPLAYS = [
    ("A", path((0, 0, 0), (0.3, 0, -0.4))),
    ("B", path(*LIFT[:2], (2.5, 2, 0.5))),
    ("B", np.where(TIMES[:, None, None] > 3, np.nan, path(*LIFT))),
    ("C", path((1, 0, 0), (2, 0.02, 0))),
    ("D", path(*LIFT[:2], (3, 0.05, 0.2), (3.1, 0.05, 0))),
    ("E", path(*LIFT[:3], (7, 0.25, 0))),
    ("E", path(*LIFT[:3], (7, 0.2, 0.2))),
    ("F", path(*LIFT) + 0.01),
]


@pytest.mark.parametrize(("wanted", "pos"), REPLAYS, ids=[CLASSES[name] for name, _ in REPLAYS])
def test_each_outcome_gets_its_class(wanted, pos):
    mesh, level = trimesh.creation.box([0.06] * 3), np.tile([1.0, 0, 0, 0], (len(TIMES), 1, 1))
    cube = Part("cube", np.array(mesh.vertices), np.array(mesh.faces), 0.1, np.zeros(3))
    demo = Demonstration("lift", 50.0, {}, (cube,), path(*LIFT), level, -0.03)
    reference = Reference(demo, Table(-0.03, np.zeros(2), np.ones(2), 0.0), {}, {})
    assert screen(reference, Rollout(0.02, np.zeros((len(TIMES), 7)), pos, level, {}, {})) == wanted
