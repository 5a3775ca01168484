"""A Reference laid out for the planner's kernels: one row for each physics step, and indices into the scene."""

from typing import NamedTuple

import mujoco
import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats, Ints
from bimanual_core.convex import convex_pieces
from bimanual_core.distance_field import DistanceFields
from bimanual_core.hinges import hinge_angles
from bimanual_core.reference import Reference
from bimanual_core.resting import rotation_matrices
from bimanual_sim.contacts import skin_gaps
from bimanual_sim.mjcf import TIMESTEP_S, Scene, capsule_geoms, finger_joints, palm_name
from bimanual_sim.retargeting import tip_capsules

FOLLOW_WITHIN_M = (0.04, 0.12)
"""A hand this near an object is placed wholly relative to it, and this far not at all."""
HAND_TOUCH_M = 0.007
RESTING_M = 0.005
TAKE_OVER_S = 0.18
RATE_SMOOTHING_S = 0.025

# A hand's residual: a shift and a turn in the palm's frame, a lead in seconds, five fingertip forces, the joints.
SHIFT, TURN, LEAD, FORCES, JOINTS = 0, 3, 6, 7, 12


class Layout(NamedTuple):
    """Where things are in the scene's arrays. H hands with N joints each, C capsules, K objects."""

    timestep: float
    joints: int
    first_object_dof: int
    body_dof: Ints
    """The last degree of freedom that moves each body."""
    dof_parent: Ints
    body_root: Ints
    palm_body: Ints
    finger_dof: Ints
    """Each hand's first."""
    finger_qpos: Ints
    """Also its first control."""
    kp: Floats
    """Of each of the robot's degrees of freedom, as are the next three."""
    kv: Floats
    max_speed: Floats
    max_torque: Floats
    joint_range: Floats
    wrist_mass: Floats
    capsule_geom: Ints
    capsule_body: Ints
    capsule_hand: Ints
    capsule_finger: Ints
    capsule_is_tip: Ints
    capsule_size: Floats
    """(C, 2) radius and half length."""
    object_body: Ints
    object_parent: Ints
    object_mass: Floats
    object_radius: Floats
    """Of gyration."""
    hinge_qpos: Ints
    hinge_friction: Floats
    hinge_range: Floats


class Task(NamedTuple):
    """What should happen at each of S steps, with one more row for the end."""

    wrist: Floats
    """(S, H, 7) position and quaternion."""
    human_wrist: Floats
    wrist_rates: Floats
    """(S, H, 9) velocity, angular velocity and acceleration, in the world frame."""
    joints: Floats
    joint_speeds: Floats
    tips: Floats
    """(S, H, 5, 3) centres of the fingertip capsules."""
    contact: Ints
    """(S, H, 5)"""
    anchor: Floats
    """(S, H, K) how far each hand is placed relative to each object. Rows sum to at most 1."""
    touch: Floats
    """(S, H, K) from 0 to 1, whether the human hand is on the object."""
    pose: Floats
    """(S, K, 10) position, quaternion and centre of mass of each object."""
    rates: Floats
    """(S, K, 9) of the centre of mass, as for the wrist."""
    hinge: Floats
    """(S, K, 2) angle and speed."""
    support: Floats
    """(S, K) from 0 to 1, whether the table carries the object."""
    feet: Floats
    """(S, K, 4, 3) where it does, in the mesh frame."""


def scene_layout(scene: Scene, reference: Reference) -> Layout:
    model, hands, parts = scene.model, list(reference.models.values()), reference.demonstration.objects
    count = len(hands[0].joint_names)
    palms = np.array([model.body(palm_name(side)).id for side in reference.models])
    bodies = np.array([model.body(part.name).id for part in parts])
    drives = np.repeat(np.arange(model.nactuator), model.actuator_outnum)
    geoms = np.concatenate([capsule_geoms(model, hand) for hand in hands])
    fingers, max_speed = np.array([finger_joints(model, hand) for hand in hands]), np.full(len(drives), np.inf)
    max_speed[model.jnt_dofadr[fingers]] = [hand.max_speed for hand in hands]
    ints = {
        "body_dof": (model.body_dofadr + model.body_dofnum - 1)[model.body_weldid],
        "dof_parent": model.dof_parentid,
        "body_root": model.body_rootid,
        "palm_body": palms,
        "finger_dof": model.jnt_dofadr[fingers[:, 0]],
        "finger_qpos": model.jnt_qposadr[fingers[:, 0]],
        "capsule_geom": geoms,
        "capsule_body": model.geom_bodyid[geoms],
        "capsule_hand": np.repeat(np.arange(len(hands)), [len(h.capsule_link) for h in hands]),
        "capsule_finger": np.concatenate([np.array(h.link_finger)[h.capsule_link] for h in hands]),
        "capsule_is_tip": np.concatenate([np.isin(np.arange(len(h.capsule_link)), tip_capsules(h)) for h in hands]),
        "object_body": bodies,
        "object_parent": reference.demonstration.parents,
        "hinge_qpos": model.jnt_qposadr[model.body_jntadr[bodies]],
    }
    return Layout(
        timestep=model.opt.timestep,
        joints=count,
        first_object_dof=len(drives),
        kp=-model.actuator_biasprm[drives, 1],
        kv=-model.actuator_biasprm[drives, 2],
        max_speed=max_speed,
        max_torque=model.actuator_forcerange[drives, 1],
        joint_range=np.array([hand.joint_range for hand in hands]),
        wrist_mass=model.dof_M0[model.body_dofadr[palms]],
        capsule_size=np.ascontiguousarray(model.geom_size[geoms, :2]),
        object_mass=model.body_mass[bodies],
        object_radius=np.sqrt(model.body_inertia[bodies].mean(1) / model.body_mass[bodies]),
        hinge_friction=model.dof_frictionloss[model.body_dofadr[bodies]],
        hinge_range=model.jnt_range[model.body_jntadr[bodies]],
        **{name: np.array(values, np.int64) for name, values in ints.items()},
    )


def step_count(reference: Reference, timestep: float) -> int:
    return round(reference.demonstration.seconds / timestep) + 1


def build_task(floating: Scene, reference: Reference, fields: DistanceFields) -> Task:
    demo, hands, dt = reference.demonstration, list(reference.hands.values()), TIMESTEP_S
    frame = np.minimum(np.arange(step_count(reference, dt) + 1) * dt * demo.fps, demo.frames - 1)
    before = np.minimum(frame.astype(int), demo.frames - 2)

    def at_steps(values: Floats) -> Floats:
        share = (frame - before).reshape(-1, *[1] * (values.ndim - 1))
        return np.ascontiguousarray(values[before] * (1 - share) + values[before + 1] * share)

    def unit(quat: Floats) -> Floats:
        return np.asarray(quat / np.linalg.norm(quat, axis=-1, keepdims=True))

    wrist_pos, joints = (at_steps(np.stack([getattr(h, name) for h in hands], 1)) for name in ("wrist_pos", "joints"))
    wrist_quat = unit(at_steps(np.stack([h.wrist_quat for h in hands], 1)))
    position, quat, angle = at_steps(demo.object_pos), unit(at_steps(demo.object_quat)), at_steps(hinge_angles(demo))
    center = position + Rotation.from_quat(quat, scalar_first=True).apply(
        [part.center_of_mass for part in demo.objects]
    )
    anchor, touch = _engagement(skin_gaps(demo, fields), demo.fps)
    support, feet = _support(reference)
    nearest = frame.round().astype(int)
    return Task(
        wrist=np.concatenate([wrist_pos, wrist_quat], -1),
        human_wrist=at_steps(np.stack([points[:, 0] for points in demo.hands.values()], 1)),
        wrist_rates=_rates(wrist_pos, wrist_quat, dt),
        joints=joints,
        joint_speeds=_derivative(joints, dt),
        tips=at_steps(_tip_centers(floating, reference)),
        contact=np.stack([hand.contact for hand in hands], 1)[nearest],
        anchor=at_steps(anchor),
        touch=at_steps(touch),
        pose=np.concatenate([position, quat, center], -1),
        rates=_rates(center, quat, dt),
        hinge=np.stack([angle, _derivative(angle, dt)], -1),
        support=at_steps(support),
        feet=feet[nearest],
    )


def with_wrists(task: Task, wrist: Floats) -> Task:
    """The task with the wrists on other paths, such as those that arms can follow."""
    return task._replace(wrist=wrist, wrist_rates=_rates(wrist[..., :3], wrist[..., 3:], TIMESTEP_S))


def _derivative(values: Floats, dt: float) -> Floats:
    return np.asarray(gaussian_filter1d(np.gradient(values, dt, axis=0), RATE_SMOOTHING_S / dt, axis=0, mode="nearest"))


def _rates(position: Floats, quat: Floats, dt: float) -> Floats:
    velocity, change = _derivative(position, dt), _derivative(quat, dt)
    spin = quat[..., :1] * change[..., 1:] - change[..., :1] * quat[..., 1:] + np.cross(quat[..., 1:], change[..., 1:])
    return np.concatenate([velocity, 2 * spin, _derivative(velocity, dt)], -1)


def _engagement(gaps: Floats, fps: float) -> tuple[Floats, Floats]:
    """Each hand's anchor and touch weights, from the (T, H, K, 21) gaps between its skin and the objects."""
    nearest = gaps.min(-1)
    near = np.interp(nearest.min(-1, keepdims=True), FOLLOW_WITHIN_M, (1, 0))
    share = np.exp(-np.clip(gaps[..., 1:], 0.005, 1) / 0.005).sum(-1) ** 2
    anchor = gaussian_filter1d(near * share / share.sum(-1, keepdims=True), 0.05 * fps, axis=0, mode="nearest")
    window = 2 * round(0.04 * fps) + 1
    touching = minimum_filter1d(maximum_filter1d(1.0 * (nearest < HAND_TOUCH_M), window, axis=0), window, axis=0)
    return anchor, gaussian_filter1d(touching, 0.02 * fps, axis=0, mode="nearest")


def _support(reference: Reference) -> tuple[Floats, Floats]:
    demo, support, feet = reference.demonstration, [], []
    corners = np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]]) * 0.05 + [0, 0, -1]
    corners = Rotation.from_rotvec([0, 0, reference.table.yaw]).apply(corners)
    for k, part in enumerate(demo.objects):
        points = np.vstack(convex_pieces(part.vertices, part.faces))
        turn = rotation_matrices(demo.object_quat[:, k])
        feet.append(points[np.array([(points @ directions.T).argmax(0) for directions in corners @ turn])])
        height = (
            np.einsum("tfi,ti->tf", feet[-1], turn[:, 2]).min(1) + demo.object_pos[:, k, 2] - reference.table.height
        )
        resting = np.interp(np.abs(height), (RESTING_M, 2 * RESTING_M), (1, 0))
        # The hand takes the weight a little before the lift and keeps it a little after the landing.
        resting = minimum_filter1d(resting, 2 * round(TAKE_OVER_S * demo.fps) + 1)
        support.append(gaussian_filter1d(resting, 0.03 * demo.fps, mode="nearest"))
    return np.stack(support, 1), np.stack(feet, 1)


def _tip_centers(scene: Scene, reference: Reference) -> Floats:
    geoms = np.concatenate([capsule_geoms(scene.model, hand)[tip_capsules(hand)] for hand in reference.models.values()])
    poses = np.hstack([np.hstack([hand.wrist_pos, hand.wrist_quat, hand.joints]) for hand in reference.hands.values()])
    data, centers = mujoco.MjData(scene.model), np.empty((len(poses), len(geoms), 3))
    for t, pose in enumerate(poses):
        data.qpos[: len(pose)] = pose
        mujoco.mj_kinematics(scene.model, data)
        centers[t] = data.geom_xpos[geoms]
    return centers.reshape(len(poses), -1, 5, 3)
