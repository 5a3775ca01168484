"""What the arms should do in each frame of a Reference, how much that matters, and the cost of a pose against it."""

from typing import NamedTuple

import mujoco
import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from bimanual_core.arrays import Floats, Ints
from bimanual_core.compiled import kernel
from bimanual_core.demonstration import FINGERTIPS, SIDES
from bimanual_core.distance_field import DistanceFields
from bimanual_core.hands.anatomy import keypoints
from bimanual_core.reference import Reference
from bimanual_core.resting import lowest_points
from bimanual_core.spatial import quaternion, vector
from bimanual_sim.arms.clearance import HAND_OBJECT, HAND_TABLE, Near, Pairs, find_near, role_gaps
from bimanual_sim.arms.kinematics import (
    Rig,
    Sums,
    add_clearance,
    add_dexterity,
    add_joint,
    add_pose,
    add_ranges,
    branch,
    clear,
    dexterity,
)
from bimanual_sim.mjcf import object_coordinates
from bimanual_sim.physics import World, mj_com_pos, mj_kinematics

# Errors that cost 1, in metres and radians: for a free hand, one that carries an object alone, and any other at work.
FREE, CARRYING, EXACT = (0.08, 0.7), (0.012, 0.14), (0.004, 0.07)
ENGAGED_WITHIN_M = (0.03, 0.12)
ROOMY_ARM_M, ROOMY_HANDS_M, ROOMY_FREE_HAND_M, GAP_TOLERANCE_M = 0.032, 0.01, 0.025, 0.003
ROOMY_DEXTERITY, DEXTERITY_TOLERANCE = 0.11, 0.015
ROOMY_RANGE_RAD, RANGE_TOLERANCE_RAD = 0.08, 0.015
ARM_POSTURE_RAD, TORSO_POSTURE_RAD = 8.0, 0.8
SETTLING_S = 0.3
"""The hands start open and clear, and take up the Reference over this long."""


class Goals(NamedTuple):
    """For T frames and H hands."""

    wrist: Floats
    """(T, H, 7)"""
    grasp: Floats
    """(T, H, 3) the centre of the fingertips, in the palm's frame."""
    tolerance: Floats
    """(T, H, 2) the shift and the turn that cost 1."""
    engaged: Floats
    """(T, H) from 0 to 1."""
    gaps: Floats
    """(T, roles)"""
    qpos: Floats
    """(T, nq) with the fingers and objects in place."""

    def at(self, frames: slice | Ints) -> "Goals":
        return Goals(*(np.array(values[frames]) for values in self))


def reference_goals(model: mujoco.MjModel, reference: Reference, skin: Floats) -> Goals:
    """`skin` (T, H) is the gap between each human hand and the nearest object."""
    demo, qpos = reference.demonstration, object_coordinates(model, reference.demonstration)
    settled = np.interp(np.arange(demo.frames) / demo.fps, (0, SETTLING_S), (0, 1))[:, None]

    def widened(share: Floats) -> Floats:
        share = maximum_filter1d(share, round(0.15 * demo.fps) | 1, axis=0)
        return np.asarray(gaussian_filter1d(share, 0.05 * demo.fps, axis=0, mode="nearest"))

    engaged = widened(np.interp(skin, ENGAGED_WITHIN_M, (1, 0))) * settled
    height = lowest_points(demo.objects, demo.object_pos, demo.object_quat).min(1) - demo.table_height
    exact = widened(np.maximum(np.interp(np.abs(height), (0.02, 0.08), (1, 0)), engaged.sum(1) - 1))[:, None, None]
    at_work = exact * np.log(EXACT) + (1 - exact) * np.log(CARRYING)
    tolerance = np.exp(engaged[..., None] * at_work + (1 - engaged[..., None]) * np.log(FREE))

    gaps, grasp = np.tile(role_gaps(ROOMY_ARM_M, ROOMY_HANDS_M), (demo.frames, 1)), []
    for h, (side, hand) in enumerate(reference.hands.items()):
        first = model.joint(reference.models[side].joint_names[0]).qposadr[0]
        qpos[:, first : first + hand.joints.shape[1]] = hand.joints
        grasp.append(np.average(keypoints(reference.models[side], hand.joints)[:, FINGERTIPS], 1, (2, 1, 1, 1, 0)))
        # At work, fingertips may press on the table, and the retargeting alone places a hand on its object.
        gaps[:, HAND_TABLE + SIDES.index(side)] = np.interp(engaged[:, h], (0, 1), (ROOMY_FREE_HAND_M, -0.003))
        loose = np.interp(engaged[:, h], (0, 0.5), (ROOMY_FREE_HAND_M, 0))
        gaps[:, HAND_OBJECT + SIDES.index(side)] = np.where(engaged[:, h] < 0.5, loose, -np.inf)
    wrist = np.stack([np.c_[hand.wrist_pos, hand.wrist_quat] for hand in reference.hands.values()], 1)
    return Goals(wrist, np.stack(grasp, 1), tolerance, engaged, gaps, qpos)


class Solver(NamedTuple):
    """A scene and the scratch space to pose it."""

    world: World
    rig: Rig
    pairs: Pairs
    fields: DistanceFields
    near: Near
    sums: Sums
    branches: Floats
    """(H,) the `branch` that each arm must keep, or 0."""


@kernel
def linearize(solver: Solver, goals: Goals, frame: int, angles: Floats) -> float:
    """Pose the scene, fill `solver.sums` and return the pose's cost."""
    world, rig, pairs, fields, near, sums, branches = solver
    for i in range(len(world.qpos)):
        world.qpos[i] = goals.qpos[frame, i]
    for a in range(len(angles)):
        world.qpos[rig.dof[a]] = angles[a]
    mj_kinematics(world.model, world.data)
    mj_com_pos(world.model, world.data)
    clear(sums)
    count = find_near(world, pairs, fields, goals.gaps[frame], near)
    cost = add_clearance(world, rig, sums, pairs, near, count, goals.gaps[frame], GAP_TOLERANCE_M**-2)
    cost += add_ranges(world, rig, sums, ROOMY_RANGE_RAD, RANGE_TOLERANCE_RAD**-2)
    for hand in range(len(rig.palm_body)):
        wrist, grasp, (shift, turn) = goals.wrist[frame, hand], goals.grasp[frame, hand], goals.tolerance[frame, hand]
        cost += add_pose(
            world, rig, sums, hand, vector(wrist, 0), quaternion(wrist, 3), vector(grasp, 0), shift**-2, turn**-2
        )
        side = branches[hand] * branch(world, rig, sums, hand) if branches[hand] else 1.0
        share = side * dexterity(world, rig, sums, hand)
        cost += add_dexterity(world, rig, sums, hand, share, ROOMY_DEXTERITY, DEXTERITY_TOLERANCE**-2)
    for a in range(len(angles)):
        of_an_arm = rig.own[0, a] or rig.own[-1, a]
        cost += add_joint(sums, a, rig.home[a] - angles[a], (ARM_POSTURE_RAD if of_an_arm else TORSO_POSTURE_RAD) ** -2)
    return cost
