"""Human keypoints to robot wrist and finger motion."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats, Ints
from bimanual_core.demonstration import FINGERTIPS, Demonstration, Table
from bimanual_core.distance_field import DistanceFields
from bimanual_core.hand import HandModel
from bimanual_core.reference import HandMotion, Reference
from bimanual_sim.contacts import contact_labels
from bimanual_sim.retargeting.objective import OBJECTIVES, Objective
from bimanual_sim.retargeting.solver import Hand, Targets, Workspace, fit_motion

__all__ = ["OBJECTIVES", "Objective", "retarget", "retarget_hand", "robot_keypoints", "tip_capsules"]

APPROACH_FRAMES = 30


def retarget(
    demo: Demonstration,
    table: Table,
    models: Mapping[str, HandModel],
    fields: DistanceFields,
    objective: Objective = OBJECTIVES["default"],
) -> Reference:
    """Fit each robot hand to the human's in a cleaned Demonstration."""
    hands = {
        side: retarget_hand(demo, table, models[side], fields, contact, objective)
        for side, contact in contact_labels(demo, fields).items()
    }
    return Reference(demo, table, {side: models[side] for side in demo.hands}, hands)


def retarget_hand(
    demo: Demonstration, table: Table, model: HandModel, fields: DistanceFields, contact: Ints, objective: Objective
) -> HandMotion:
    keypoints, count = demo.hands[model.side], len(model.joint_names)
    # A hand that starts on an object is brought in from behind, or a finger could start through a thin wall.
    lead_in = APPROACH_FRAMES if objective.penetration else 0
    frames = np.maximum(np.arange(-lead_in, demo.frames), 0)
    backwards = keypoints[0, 0] - keypoints[0, FINGERTIPS].mean(0)
    keypoints = keypoints[frames]
    keypoints[:lead_in] += np.linspace(1, 0, lead_in)[:, None, None] * backwards
    palm = _palm_frames(keypoints) @ _palm_frames(robot_keypoints(model, np.zeros((1, count))))[0].T
    finger = [objective.knuckles, objective.middle_joints, objective.last_joints, objective.fingertips]
    targets = Targets(
        keypoints=keypoints,
        keypoint_weights=np.array([objective.wrist, *finger * 5]),
        palm_quat=np.ascontiguousarray(Rotation.from_matrix(palm, assume_valid=True).as_quat(scalar_first=True)),
        contact=contact[frames],
        object_pos=demo.object_pos[frames],
        object_quat=demo.object_quat[frames],
        table=np.r_[table.center, table.height, table.half_size, table.yaw, table.thickness],
    )
    work = Workspace(
        joints=np.clip(0.2, *model.joint_range.T),
        link_pos=np.zeros((count + 1, 3)),
        link_quat=np.zeros((count + 1, 4)),
        world_axis=np.zeros((count, 3)),
        ends=np.zeros_like(model.capsule_ends),
        hessian=np.zeros((count + 6, count + 6)),
        descent=np.zeros(count + 6),
        columns=np.zeros(count + 6, np.int64),
        jacobian=np.zeros((count + 6, 3)),
    )
    motion = np.empty((len(frames), 7 + count))
    fit_motion(_solver_hand(model), targets, fields, objective, work, motion)
    motion = motion[lead_in:]
    quat = motion[:, 3:7]
    quat[1:] *= np.cumprod(np.sign((quat[1:] * quat[:-1]).sum(1)))[:, None]
    if objective.smoothing_s:
        motion = gaussian_filter1d(motion, objective.smoothing_s * demo.fps, axis=0, mode="nearest")
    quat = motion[:, 3:7] / np.linalg.norm(motion[:, 3:7], axis=1, keepdims=True)
    return HandMotion(motion[:, :3], quat, np.clip(motion[:, 7:], *model.joint_range.T), contact)


def tip_capsules(model: HandModel) -> Ints:
    """The last capsule of each finger."""
    fingers = np.array(model.link_finger)[model.capsule_link]
    return np.array([np.where(fingers == finger, model.capsule_link, -1).argmax() for finger in range(5)])


def _solver_hand(model: HandModel) -> Hand:
    fingers = np.array(model.link_finger)[model.capsule_link]
    pairs = [
        (a, b)
        for a, b in combinations(np.flatnonzero(fingers >= 0), 2)
        if fingers[a] != fingers[b] and (abs(fingers[a] - fingers[b]) == 1 or 0 in (fingers[a], fingers[b]))
    ]
    shared = {name: getattr(model, name) for name in Hand._fields if hasattr(model, name)}
    return Hand(**shared, capsule_pairs=np.array(pairs), tip_capsules=tip_capsules(model))


def robot_keypoints(model: HandModel, joints: Floats) -> Floats:
    """(T, 21, 3) in the palm's frame, for (T, N) joint angles."""
    positions, turns = [np.zeros((len(joints), 3))], [np.tile(np.eye(3), (len(joints), 1, 1))]
    origins = Rotation.from_quat(np.array(model.origin_quat), scalar_first=True).as_matrix()
    bends = Rotation.from_rotvec(joints.T[..., None] * model.axis[:, None]).as_matrix()
    for parent, offset, origin, bend in zip(model.parent, model.origin_pos, origins, bends, strict=True):
        positions.append(positions[parent] + turns[parent] @ offset)
        turns.append(turns[parent] @ origin @ bend)
    carried = zip(model.keypoint_link, model.keypoint_offset, strict=True)
    return np.stack([positions[link] + turns[link] @ offset for link, offset in carried], 1)


def _palm_frames(keypoints: Floats) -> Floats:
    """(T, 3, 3) axes from the wrist to the knuckles, through the palm, and across it."""
    forward = keypoints[:, [5, 9, 13]].mean(1) - keypoints[:, 0]
    normal = np.cross(forward, keypoints[:, 5] - keypoints[:, 17])
    axes = np.stack([forward, normal, np.cross(forward, normal)], axis=2)
    return np.asarray(axes / np.linalg.norm(axes, axis=1, keepdims=True))
