"""Scenes for approach planning, and an oracle that measures gaps with MuJoCo's own collision code."""

from dataclasses import replace
from functools import cache
from itertools import product

import mujoco
import numpy as np
from scipy.optimize import least_squares

from bimanual_core.cell import Obstacle
from bimanual_core.cells import load_cell
from bimanual_core.demonstration import Demonstration
from bimanual_core.examples.shapes import block
from bimanual_sim.arms.scene import cell_scene

CELLS = ("ur5e-wuji", "ur5e-xhand", "rby1-wuji", "rby1-xhand")
LEVEL = np.array([1.0, 0, 0, 0])
built_in = cache(load_cell)


class World:
    """A cell with a box on its table, or with no object."""

    def __init__(self, cell, box_size=None, box_pos=None):
        self.cell, self.demo, self.pos, self.quat = cell, None, None, None
        if box_size is not None:
            self.pos, self.quat = np.array([box_pos]), LEVEL[None]
            box = block("box", np.array(box_size))
            self.demo = Demonstration("test", 30.0, {}, (box,), self.pos[None], self.quat[None], cell.table.height)
        scene = cell_scene(cell, self.demo)
        self.model, self.data = scene.model, mujoco.MjData(scene.model)
        self.data.qpos[:] = scene.qpos0
        self.joints = np.array([self.model.joint(name).id for name in cell.joint_names])
        owners = np.array([self.model.body(b).name.split("/")[0] for b in self.model.geom_bodyid])
        left, right, boxes = (np.flatnonzero(owners == owner) for owner in ("left", "right", "box"))
        arms = np.array([self.model.geom(f"arms/{n}").id for n in range(len(cell.arms.capsule_link))])
        things = [*boxes, *np.flatnonzero(self.model.geom_type == mujoco.mjtGeom.mjGEOM_BOX)]
        self.arm_pairs = np.array(
            [
                *arms[cell.arms.capsule_pairs],
                *product(arms[cell.arms.capsule_link > 0], things),
                *product(left, arms[cell.arms.hand_pairs["left"]]),
                *product(right, arms[cell.arms.hand_pairs["right"]]),
            ]
        )
        self.hand_pairs = np.array([*product(left, right), *product([*left, *right], things)])

    @property
    def arguments(self):
        return self.cell, self.demo, self.pos, self.quat

    def put(self, pose):
        self.data.qpos[self.joints] = pose
        mujoco.mj_kinematics(self.model, self.data)

    def gaps(self, rows):
        """(S, 2) the least gap of the arms and of the hands, up to 3 cm."""
        gaps = []
        for row in rows:
            self.put(row)
            gaps.append([self._least(self.arm_pairs), self._least(self.hand_pairs)])
        return np.array(gaps)

    def _least(self, pairs):
        model, data = self.model, self.data
        apart = data.geom_xpos[pairs[:, 0]] - data.geom_xpos[pairs[:, 1]]
        local = np.abs(np.einsum("pji,pj->pi", data.geom_xmat[pairs[:, 1]].reshape(-1, 3, 3), apart))
        bounds = np.abs(model.geom_aabb[pairs[:, 1]]).reshape(-1, 2, 3).sum(1)
        near = np.linalg.norm(np.maximum(local - bounds, 0), axis=1) < model.geom_rbound[pairs[:, 0]] + 0.03
        return min((mujoco.mj_geomDistance(model, data, a, b, 0.03, None) for a, b in pairs[near]), default=0.03)

    def knuckles(self, pose, side):
        """The wrist, and the knuckles of the index and the little finger."""
        self.put(pose)
        hand = self.cell.hands[side]
        names = [f"{side}/{hand.link_names[link] if link else 'palm'}" for link in hand.keypoint_link[[0, 5, 17]]]
        bodies, offsets = map(self.data.body, names), hand.keypoint_offset[[0, 5, 17]]
        return np.array([b.xpos + b.xmat.reshape(3, 3) @ offset for b, offset in zip(bodies, offsets, strict=True)])

    def reach(self, side, point, pose=None):
        """The pose with a hand's knuckles at a point, palm down and fingers forwards. Only that arm moves."""
        pose, other = (self.cell.home if pose is None else pose).copy(), "left" if side == "right" else "right"
        own = sorted(set(self.cell.arms.chain(side)) - set(self.cell.arms.chain(other)))

        def misses(angles):
            pose[own] = angles
            wrist, index, little = self.knuckles(pose, side)
            ahead, across = (index + little) / 2 - wrist, (index - little) * (1 if side == "right" else -1)
            directions = np.array([ahead, across]) / np.linalg.norm([ahead, across], axis=1, keepdims=True)
            return np.r_[10 * ((index + little) / 2 - point), (directions - [[0.6, 0, -0.8], [0, 1, 0]]).ravel()]

        pose[own] = least_squares(misses, pose[own], bounds=self.cell.arms.joint_range[own].T, max_nfev=40).x
        return pose

    def lowered(self, side, point, gap):
        """As `reach`, at the height where the hand has this gap."""
        point, pose = np.array(point), None
        for _ in range(12):
            pose = self.reach(side, point, pose)
            excess = self.gaps([pose])[0, 1] - gap
            if abs(excess) < 2e-4:
                return pose
            point[2] -= excess
        raise AssertionError("the hand does not get there")


def with_box(cell, name, center, half_size):
    return replace(cell, obstacles=(*cell.obstacles, Obstacle(name, np.array(center), np.array(half_size), LEVEL)))


@cache
def blocked_move(name):
    """The right hand goes from 5 mm over the table to 5 mm over a box, past a wall. Returns the world and both ends."""
    cell = built_in(name)
    x, top = 0.6, cell.table.height
    cell = with_box(cell, "wall", [x + 0.05, -0.29, top + 0.08], [0.1, 0.005, 0.08])
    world = World(cell, [0.06, 0.06, 0.08], [x + 0.05, -0.18, top])
    start = world.lowered("right", [x, -0.5, top + 0.12], 0.005)
    return world, start, world.lowered("right", [x, -0.18, top + 0.2], 0.005)


def assert_gentle(cell, rows, start, goal, timestep=0.01, speed=0.25):
    arms = len(cell.arms.joint_names)
    np.testing.assert_array_equal(rows[[0, -1]], [start, goal])
    velocity = np.diff(rows, axis=0, prepend=[start], append=[goal]) / timestep
    acceleration = np.diff(velocity, axis=0, prepend=0, append=0)[:, :arms] / timestep
    assert (np.abs(velocity) <= speed * cell.of_joints("max_speed") + 1e-9).all()
    assert (np.abs(acceleration) <= speed * cell.arms.max_acceleration + 1e-6).all()
    # No jolt: the acceleration takes at least 25 ms to reach its limit.
    assert (np.abs(np.diff(acceleration, axis=0)) / timestep <= speed * cell.arms.max_acceleration / 0.025).all()
    low, high = cell.of_joints("joint_range").T
    assert (rows >= np.minimum(low, start) - 1e-12).all()
    assert (rows <= np.maximum(high, start) + 1e-12).all()


def hooked(name):
    """The right hand's fingers are curled round the far side of a box, and touch it. Returns the world and the pose.

    Home is straight behind the hand, so the direct way there would take the box along.
    """
    cell = built_in(name)
    top, hand = cell.table.height, cell.hands["right"]
    pose = World(cell).reach("right", [0.76, -0.3, top + 0.15])
    behind = World(cell).reach("right", [0.58, -0.4, top + 0.18], pose)
    cell = replace(cell, arms=replace(cell.arms, home=behind[: len(cell.arms.home)]))
    world = World(cell, [0.05, 0.06, 0.11], [0.735, -0.31, top])
    first = len(pose) - len(hand.joint_names)
    curls = [first + j for j, (_, high) in enumerate(hand.joint_range) if hand.link_finger[j + 1] > 0 and high > 1.2]
    while world.gaps([pose])[0, 1] > 0:
        pose[curls] += 0.01
    return world, pose


def box_shift(world, rows):
    """How far the box gets along the table when the robot follows these targets in physics."""
    model, data = world.model, mujoco.MjData(world.model)
    world.put(rows[0])
    data.qpos[:] = world.data.qpos
    data.act[:] = data.qpos[: model.nu][model.actuator_actadr >= 0]
    shifts = []
    for row in rows:
        data.ctrl[world.joints] = row
        mujoco.mj_step(model, data)
        shifts.append(np.linalg.norm(data.body("box").xpos[:2] - world.pos[0, :2]))
    return max(shifts)
