"""A made-up Execution that waves every joint about the home pose. No physics has verified it: it is for mocks."""

import numpy as np
import trimesh

from bimanual_core.demonstration import Demonstration, Part
from bimanual_core.execution import Execution, Rollout, Staging
from bimanual_core.reference import NO_CONTACT, HandMotion, Reference

TIMESTEP = 0.01


def waving(cell, seconds, period_s=1.0, arm_rad=0.2):
    """(S, J) from home to home. Arms reach π arm_rad / period_s rad/s."""
    times = np.arange(round(seconds / TIMESTEP) + 1) * TIMESTEP
    wave = (1 - np.cos(2 * np.pi * times / period_s)) / 2
    arms = len(cell.arms.home)
    reach = 0.6 * (cell.of_joints("joint_range")[:, 1] - cell.home)
    reach[:arms] = arm_rad * np.linspace(0.4, 1, arms)
    return cell.home + wave[:, None] * reach


def synthetic_run(cell, seconds, period_s=1.0, robustness=1.0):
    targets = waving(cell, seconds, period_s)
    steps, frames, box = len(targets) - 1, round(10 * seconds) + 1, trimesh.creation.box((0.1, 0.04, 0.06))
    pos, upright = np.r_[np.add(cell.table.center, (0.3, 0)), cell.table.height + 0.03], np.array([1.0, 0, 0, 0])
    part = Part("block", np.array(box.vertices), np.array(box.faces), 0.1, np.zeros(3))
    keypoints = {side: np.tile(np.linspace((0.3, 0, 1), (0.4, 0, 1), 21), (frames, 1, 1)) for side in cell.hands}
    poses = np.tile(pos, (frames, 1, 1)), np.tile(upright, (frames, 1, 1))
    demo = Demonstration("waving", 10.0, keypoints, (part,), *poses, cell.table.height)

    def motions(rows):
        still = np.tile((0.3, 0, 1), (len(rows), 1)), np.tile(upright, (len(rows), 1))
        return {
            side: HandMotion(
                *still,
                rows[:, [cell.joint_names.index(name) for name in hand.joint_names]],
                np.full((len(rows), 5), NO_CONTACT),
            )
            for side, hand in cell.hands.items()
        }

    states = np.vstack([np.tile(cell.home, (4, 1)), targets])[:steps]
    hands = motions(states)
    torque = {side: np.zeros_like(hand.joints) for side, hand in hands.items()}
    rollout = Rollout(TIMESTEP, states, np.tile(pos, (steps, 1, 1)), np.tile(upright, (steps, 1, 1)), hands, torque)
    reference = Reference(demo, cell.table, cell.hands, motions(targets[::10]))
    staging = Staging(cell, np.eye(4), 0.0, 1.0, targets, states, robustness)
    return Execution(reference, "<mujoco/>", states[0], targets[1:], rollout, None, "A", {"robot": cell.name}, staging)
