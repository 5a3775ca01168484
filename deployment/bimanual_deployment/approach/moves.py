"""A move has three legs: back away from whatever is near, cross open space, and close in on the goal."""

import mujoco
import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell
from bimanual_core.demonstration import Demonstration
from bimanual_core.errors import InputError
from bimanual_deployment.approach import moveit_search, ompl_search
from bimanual_deployment.approach.backing import FINE_STRIDE_M, GIVE_M, back_away, near_floors
from bimanual_deployment.approach.room import GAP_M, NoPathError, Room
from bimanual_deployment.approach.shortcuts import tighten
from bimanual_deployment.approach.timing import timed

NEAR_SPEED = 0.4
"""In m/s, times `speed`: the fastest that the arms move a hand that is next to something."""
NUDGE_M = 0.03
"""A move this short goes straight, even next to something."""
SETTLE_S, SETTLE_M, SETTLE_RAD = 0.5, 0.015, 0.2


def plan_move(
    cell: Cell,
    demo: Demonstration | None,
    object_pos: Floats,
    object_quat: Floats,
    start: Floats,
    goal: Floats,
    *,
    timestep: float = 0.01,
    speed: float = 0.25,
) -> Floats:
    """(S, J) targets in the order of `cell.joint_names`, from rest at `start` to rest at `goal`.

    `demo.objects` stand at the (K, 3) and (K, 4) poses, which are ignored without a demo. `speed` is the share of the
    cell's speed and acceleration limits. Raises NoPathError where the robot touches something or has no way through.
    """
    start, goal = _checked(cell, start, goal, timestep, speed)
    room = Room(cell, demo, object_pos, object_quat)
    _require(room, start, 0.0, "The robot is in collision", "Move it clear by hand")
    _require_goal(room, goal)
    return _plan(room, start, goal, timestep, speed)


def plan_retreat(
    cell: Cell,
    demo: Demonstration | None,
    object_pos: Floats,
    object_quat: Floats,
    start: Floats,
    *,
    timestep: float = 0.01,
    speed: float = 0.25,
) -> Floats:
    """As `plan_move` to `cell.home`, from a pose in which the hands may touch things: they open and back away.

    Raises NoPathError where an object would fall once the hands let go.
    """
    start, home = _checked(cell, start, cell.home, timestep, speed)
    room = Room(cell, demo, object_pos, object_quat)
    _require(
        room, start, np.where(room.is_arm_pair, 0.0, -np.inf), "The robot is in collision", "Move it clear by hand"
    )
    _require_goal(room, home)
    _require_resting(room, start)
    return _plan(room, start, home, timestep, speed)


def _plan(room: Room, start: Floats, goal: Floats, timestep: float, speed: float) -> Floats:
    near_start, near_goal, direct = near_floors(room, start), near_floors(room, goal), np.array([start, goal])
    near_both, wide = np.minimum(near_start, near_goal), np.full(len(near_start), GAP_M)
    if room.travel(goal - start) < NUDGE_M and room.blocked_at(direct, near_both, FINE_STRIDE_M) is None:
        legs = [(direct, near_both, NEAR_SPEED * speed)]
    elif room.is_clear(start, room.roomy) and room.blocked_at(direct, room.roomy) is None:
        legs = [(direct, wide, np.inf)]
    else:
        leave, arrive = back_away(room, start, goal), back_away(room, goal, goal)[::-1]
        legs = [
            (leave, near_start, NEAR_SPEED * speed),
            (_cross(room, leave[-1], arrive[0]), wide, np.inf),
            (arrive, near_goal, NEAR_SPEED * speed),
        ]
    moves = [direct[:1]]
    for path, floors, top_speed in legs:
        rows = timed(room, path, floors, timestep, speed, top_speed)
        # Whatever made the path, this is the check that counts. It allows for rounding alone.
        blocked = room.blocked_at(rows, floors - 1e-4, FINE_STRIDE_M)
        if blocked is not None:
            raise NoPathError(f"The planned move is too tight: {room.tightest(blocked, floors)}. Make room there.")
        moves.append(rows)
    return np.concatenate([*moves, direct[1:]])


def _cross(room: Room, start: Floats, goal: Floats) -> Floats:
    floors = np.minimum(room.roomy, np.minimum(room.gaps(start), room.gaps(goal))) - 1e-9
    blocked = room.blocked_at(np.array([start, goal]), floors)
    if blocked is None:
        return np.array([start, goal])
    for search in (moveit_search.search, ompl_search.search):
        path = search(room, start, goal, floors)
        if path is not None:
            return tighten(room, path, floors)
    raise NoPathError(
        f"No collision-free path was found. On the straight way, {room.tightest(blocked, floors)}. "
        "Make room there, or move the robot nearer to its goal by hand."
    )


def _checked(cell: Cell, start: Floats, goal: Floats, timestep: float, speed: float) -> tuple[Floats, Floats]:
    if not (0 < speed <= 1 and 0 < timestep <= 1):
        raise InputError(cell.name, f"a move has speed {speed} and timestep {timestep}", "Give both over 0 and up to 1")
    start, goal, names = np.array(start, float), np.array(goal, float), cell.joint_names
    for name, pose in (("start", start), ("goal", goal)):
        if pose.shape != (len(names),) or not np.isfinite(pose).all():
            raise InputError(cell.name, f"a move's {name} is not {len(names)} finite angles", "Give one for each joint")
    # The start is measured, so it may lie a little outside.
    beyond = np.abs(goal - np.clip(goal, *cell.of_joints("joint_range").T))
    if beyond.max() > 1e-6:
        raise InputError(cell.name, f"a move's goal is out of range in {names[beyond.argmax()]}", "Give one in range")
    return start, goal


def _require(room: Room, pose: Floats, floors: Floats | float, trouble: str, remedy: str) -> None:
    if (room.gaps(pose) < floors).any():
        raise NoPathError(f"{trouble}: {room.tightest(pose, floors)}. {remedy}.")


def _require_goal(room: Room, goal: Floats) -> None:
    floors = np.where(room.is_arm_pair, GAP_M - GIVE_M, 0.0)
    _require(room, goal, floors, "There is no room at the goal", "Check where things stand against the cell file")


def _require_resting(room: Room, pose: Floats) -> None:
    """Leaves the objects alone in physics, with the robot at home, and looks at those that the robot was next to."""
    rows = room.pairs.rows[room.gaps(pose) < GAP_M]
    if not room.parts or not np.isin(rows[:, 4], [room.model.body(part.name).id for part in room.parts]).any():
        return
    model, data = room.model, mujoco.MjData(room.model)
    data.qpos[:], data.ctrl[:] = room.scene.qpos0, room.scene.qpos0[: model.nu]
    mujoco.mj_step(model, data, round(SETTLE_S / model.opt.timestep))
    for part in room.parts:
        before, after = room.data.body(part.name), data.body(part.name)
        turned = 2 * np.arccos(min(1.0, abs(before.xquat @ after.xquat)))
        if np.linalg.norm(after.xipos - before.xipos) > SETTLE_M or turned > SETTLE_RAD:
            raise NoPathError(f"The object {part.name!r} would fall if the hands let go. Take it from them first.")
