"""Forward kinematics of the human hand, compiled."""

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.compiled import allocating_kernel, kernel
from bimanual_core.spatial import add, compose, from_rotvec, quaternion, rotate, scale, store, subtract, vector

POSE_SIZE = 51


@kernel
def forward(rest: Floats, axes: Floats, pose: Floats, keypoints: Floats, quats: Floats, world_axes: Floats) -> None:
    """Fills keypoints (21, 3), the bones' rotations (16, 4) and the angles' axes (45, 3), all in the world."""
    wrist, palm = vector(pose, 0), from_rotvec(vector(pose, 3))
    store(keypoints[0], 0, wrist)
    store(quats[0], 0, palm)
    for finger in range(5):
        point, turn = add(wrist, rotate(palm, vector(rest[1 + 4 * finger], 0))), palm
        store(keypoints[1 + 4 * finger], 0, point)
        for n in range(3):
            joint, keypoint = 3 * finger + n, 1 + 4 * finger + n
            for angle in range(3 * joint, 3 * joint + 3):
                axis = vector(axes[angle], 0)
                store(world_axes[angle], 0, rotate(turn, axis))
                turn = compose(turn, from_rotvec(scale(axis, pose[6 + angle])))
            point = add(point, rotate(turn, subtract(vector(rest[keypoint + 1], 0), vector(rest[keypoint], 0))))
            store(keypoints[keypoint + 1], 0, point)
            store(quats[1 + joint], 0, turn)


@allocating_kernel
def pose_many(rest: Floats, axes: Floats, poses: Floats) -> tuple[Floats, Floats]:
    """Keypoints (T, 21, 3) and rotation matrices (T, 16, 3, 3)."""
    keypoints, turns = np.empty((len(poses), 21, 3)), np.empty((len(poses), 16, 3, 3))
    quats, world_axes, basis = np.empty((16, 4)), np.empty((45, 3)), np.eye(3)
    for frame in range(len(poses)):
        forward(rest, axes, poses[frame], keypoints[frame], quats, world_axes)
        for bone in range(16):
            for column in range(3):
                turned = rotate(quaternion(quats[bone], 0), vector(basis[column], 0))
                for row in range(3):
                    turns[frame, bone, row, column] = turned[row]
    return keypoints, turns
