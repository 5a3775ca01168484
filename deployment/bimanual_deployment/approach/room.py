"""The room around a robot: the gap of every pair of shapes that must keep apart, as a function of the pose."""

from dataclasses import replace
from itertools import pairwise

import mujoco
import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cell import Cell
from bimanual_core.demonstration import SIDES, Demonstration
from bimanual_core.distance_field import distance_fields
from bimanual_core.errors import BimanualError, InputError
from bimanual_sim.arms.clearance import ARM, ARM_GAP_M, CAPSULE, OBJECT, ROLES, find_near, new_near, scene_pairs
from bimanual_sim.arms.scene import arm_geoms, cell_scene, driven_joints, obstacle_name
from bimanual_sim.mjcf import palm_name
from bimanual_sim.physics import view

GAP_M = ARM_GAP_M
"""On the way, hands keep as far from everything as arms always do."""
CUSHION_M = 0.002
"""A path is sought with this much more, which covers the dip between two samples STRIDE_M apart."""
LINK_CUSHION_M = 0.0005
"""Between the arms' thick links the dip is smaller, and a wrist may have little more than GAP_M to turn through."""
STRIDE_M = 0.015
SIGHT_M = GAP_M + 3 * CUSHION_M
"""Wider gaps are reported as this."""


class NoPathError(BimanualError):
    """The robot cannot safely make a move. The message names what is in the way."""


class Room:
    """Poses are whole-cell rows. The objects stand still."""

    def __init__(self, cell: Cell, demo: Demonstration | None, object_pos: Floats, object_quat: Floats) -> None:
        if demo:
            demo = _standing(demo, np.array(object_pos, float), np.array(object_quat, float))
        self.cell, self.demo, self.parts = cell, demo, demo.objects if demo else ()
        self.scene = cell_scene(cell, demo)
        self.model, self.data = self.scene.model, mujoco.MjData(self.scene.model)
        self.data.qpos[:] = self.scene.qpos0
        self.coordinates = np.argsort(driven_joints(self.model, cell))
        self.pairs = scene_pairs(self.model, cell, self.parts)
        self.is_arm_pair = self.pairs.rows[:, 5] == ARM
        of_links = np.isin(self.pairs.rows[:, [0, 3]], arm_geoms(self.model, cell)).all(1)
        self.roomy = GAP_M + np.where(of_links & (self.pairs.rows[:, 2] == CAPSULE), LINK_CUSHION_M, CUSHION_M)
        """(P,) the gaps that a path through open space is sought with."""
        self._world, self._near = view(self.model, self.data), new_near(self.pairs)
        self._fields, self._sight = distance_fields(self.parts), np.full(ROLES, SIGHT_M)
        self.levers = _levers(self.model)[:, self.coordinates]
        """(bodies, J) the most metres that a radian of each joint moves any point of each body."""

    def gaps(self, pose: Floats) -> Floats:
        """(P,) in metres."""
        gaps, count = np.full(len(self.pairs.rows), SIGHT_M), self._look(pose)
        gaps[self._near.pair[:count]] = self._near.distance[:count]
        return gaps

    def slopes(self, pose: Floats) -> tuple[Ints, Floats, Floats]:
        """The N pairs within sight, their gaps, and the (N, J) derivatives of those."""
        count, near = self._look(pose), self._near
        mujoco.mj_comPos(self.model, self.data)
        slopes = np.zeros((count, len(pose)))
        for i, (body, other) in enumerate(self.pairs.rows[near.pair[:count]][:, [1, 4]]):
            slopes[i] = near.away[i] @ (self._jacobian(body, near.point[i]) - self._jacobian(other, near.point[i]))
        return near.pair[:count].copy(), near.distance[:count].copy(), slopes

    def palm(self, side: str) -> tuple[Floats, Floats]:
        """At the pose last given to `slopes`: the direction that the fingers point in, and the palm's Jacobian."""
        body = self.model.body(palm_name(side)).id
        ahead = self.data.subtree_com[body] - self.data.xpos[body]
        return ahead / np.linalg.norm(ahead), self._jacobian(body, self.data.subtree_com[body])

    def hand_pairs(self, side: str) -> Ints:
        """The pairs that have a shape of this hand."""
        bodies = [b for b in range(self.model.nbody) if self.model.body(b).name.startswith(f"{side}/")]
        return np.flatnonzero(np.isin(self.pairs.rows[:, [1, 4]], bodies).any(1))

    def travel(self, change: Floats) -> float:
        """An upper bound on how far a change of pose takes any point of the robot, in metres."""
        return float((self.levers @ np.abs(change)).max())

    def span(self, start: Floats, goal: Floats, stray: Floats | float) -> Floats:
        """(J, 2) ranges that hold both poses. Arm joints get `stray` more on each side, within their own ranges."""
        low, high, limits = np.minimum(start, goal), np.maximum(start, goal), self.cell.of_joints("joint_range")
        stray = np.where(np.arange(len(start)) < len(self.cell.arms.joint_names), stray, 0.0)
        return np.column_stack([np.clip(limits[:, 0], low - stray, low), np.clip(limits[:, 1], high, high + stray)])

    def is_clear(self, pose: Floats, floors: Floats) -> bool:
        count = self._look(pose)
        return not count or bool((self._near.distance[:count] >= floors[self._near.pair[:count]]).all())

    def blocked_at(self, rows: Floats, floors: Floats, stride: float = STRIDE_M) -> Floats | None:
        """A pose on the straight lines through these rows where some gap is under its floor."""
        for start, end in pairwise(rows):
            count = max(1, int(np.ceil(self.travel(end - start) / stride)))
            steps = np.arange(1, count + 1)
            # Coarse to fine, by the lowest set bit: a blocked line is then given up early.
            for step in steps[np.argsort(-(steps & -steps), stable=True)]:
                pose: Floats = start + (end - start) * (step / count)
                if not self.is_clear(pose, floors):
                    return pose
        return None

    def tightest(self, pose: Floats, floors: Floats | float) -> str:
        """Names the pair that is furthest under its floor."""
        gaps = self.gaps(pose)
        pair = int(np.argmin(gaps - floors))
        geom, _, kind, other, _, _ = self.pairs.rows[pair]
        second = f"the object {self.parts[other].name!r}" if kind == OBJECT else self._name(other)
        return f"{self._name(geom)} is {abs(gaps[pair]) * 1000:.0f} mm {'from' if gaps[pair] >= 0 else 'into'} {second}"

    def _name(self, geom: int) -> str:
        boxes = {obstacle_name(n): f"the obstacle {box.name!r}" for n, box in enumerate(self.cell.obstacles)}
        owner, _, link = self.model.body(self.model.geom_bodyid[geom]).name.partition("/")
        if owner in SIDES:
            return f"the {owner} hand ({link})"
        return (boxes | {"table": "the table"}).get(self.model.geom(geom).name, f"the robot's {link or 'base'}")

    def _look(self, pose: Floats) -> int:
        self.data.qpos[self.coordinates] = pose
        mujoco.mj_kinematics(self.model, self.data)
        return find_near(self._world, self.pairs, self._fields, self._sight, self._near)

    def _jacobian(self, body: int, point: Floats) -> Floats:
        jacobian = np.zeros((3, self.model.nv))
        mujoco.mj_jac(self.model, self.data, jacobian, None, point, body)
        return jacobian[:, self.coordinates]


def _standing(demo: Demonstration, pos: Floats, quat: Floats) -> Demonstration:
    """A NaN would make an object vanish from every check."""
    count = len(demo.objects)
    fits = pos.shape == (count, 3) and quat.shape == (count, 4)
    if not (fits and np.isfinite(pos).all() and np.allclose(np.linalg.norm(quat, axis=1), 1, atol=1e-3)):
        raise InputError(demo.name, "the objects' poses are unusable", "Give each a position and a unit quaternion")
    return replace(demo, object_pos=pos[None], object_quat=quat[None])


def _levers(model: mujoco.MjModel) -> Floats:
    levers = np.zeros((model.nbody, model.njnt))
    for geom, owner in enumerate(model.geom_bodyid):
        body, reach = owner, np.linalg.norm(model.geom_pos[geom]) + model.geom_rbound[geom]
        while body:
            if model.body_jntnum[body]:
                joint = model.body_jntadr[body]
                levers[owner, joint] = max(levers[owner, joint], reach)
            body, reach = model.body_parentid[body], reach + np.linalg.norm(model.body_pos[body])
    return levers
