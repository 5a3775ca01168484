"""A way round things, by OMPL's RRT-Connect on the project's own clearances."""

from collections.abc import Callable
from itertools import count

import numpy as np
from ompl import base, geometric, util

from bimanual_core.arrays import Floats, Ints
from bimanual_core.demonstration import SIDES
from bimanual_deployment.approach.room import Room

ATTEMPTS = ((False, 0.3, 200), (False, 0.8, 600), (True, 1.5, 1500), (True, np.pi, 3000))
"""Whether an arm or a torso that has nowhere to go may move; how many radians a joint may stray beyond its ends;
and the number of samples. A time limit would make the result depend on the machine's load."""
REACH_M = 0.8
"""How far a tree grows at a time."""


def search(room: Room, start: Floats, goal: Floats, floors: Floats) -> Floats | None:
    """Waypoints between two poses with the same fingers. Small detours are tried before wide ones."""
    left, right = (set(room.cell.arms.chain(side)) for side in SIDES)
    moving = set(np.flatnonzero(np.abs(goal - start) > 0.01))
    idle = [joint for limb in (left - right, right - left, left & right) if not limb & moving for joint in limb]
    for everything, stray, samples in ATTEMPTS:
        may_move = everything | ~np.isin(np.arange(len(start)), idle)
        low, high = room.span(start, goal, np.where(may_move, stray, 0.0)).T
        joints = np.flatnonzero(high > low)
        path = _connect(room, start, goal, floors, joints, low[joints], high[joints], samples)
        if path is not None:
            return np.array([start, *path[1:-1], goal])
    return None


def _connect(
    room: Room, start: Floats, goal: Floats, floors: Floats, joints: Ints, low: Floats, high: Floats, samples: int
) -> list[Floats] | None:
    util.setLogLevel(util.LOG_NONE)
    util.RNG.setSeed(1)
    # Each joint is measured by how far it can move the robot, so that a short path is a small motion.
    size, scale = len(joints), room.levers.max(0)[joints]
    space, bounds = base.RealVectorStateSpace(size), base.RealVectorBounds(size)
    bounds.low, bounds.high = list(low * scale), list(high * scale)
    space.setBounds(bounds)

    def pose(state: base.State) -> Floats:
        whole = start.copy()
        whole[joints] = state[0:size] / scale
        return whole

    setup = geometric.SimpleSetup(space)
    information = setup.getSpaceInformation()
    setup.setStateValidityChecker(lambda state: room.is_clear(pose(state), floors - 1e-9))
    lines = _Lines(information, lambda a, b: room.blocked_at(np.array([pose(a), pose(b)]), floors - 1e-9) is None)
    information.setMotionValidator(lines)
    first, last = information.allocState(), information.allocState()
    first[0:size], last[0:size] = list(start[joints] * scale), list(goal[joints] * scale)
    setup.setStartAndGoalStates(first, last)
    planner, drawn = geometric.RRTConnect(information), count()
    planner.setRange(REACH_M)
    setup.setPlanner(planner)
    setup.solve(base.PlannerTerminationCondition(lambda: next(drawn) > samples))
    if not setup.haveExactSolutionPath():
        return None
    path, simplifier = setup.getSolutionPath(), setup.getPathSimplifier()
    simplifier.reduceVertices(path)
    simplifier.partialShortcutPath(path, 30, 15, 1.0)
    return [pose(state) for state in path.getStates()]


class _Lines(base.MotionValidator):  # type: ignore[misc]
    def __init__(self, information: base.SpaceInformation, is_clear: Callable[[base.State, base.State], bool]) -> None:
        super().__init__(information)
        self.is_clear = is_clear

    def checkMotion(self, start: base.State, end: base.State) -> bool:  # noqa: N802
        return self.is_clear(start, end)
