"""The verdict: step controls afresh in plain MuJoCo, with no controller, and check what happened."""

from collections.abc import Iterator

import mujoco
import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.execution import Failure, Rollout
from bimanual_core.metrics import tracking_failure
from bimanual_core.reference import NO_CONTACT, HandMotion, Reference
from bimanual_sim.scene import palm_name

SPEEDING_SHARE = 0.01
"""Of the steps, in which a finger joint may be knocked past its top speed."""
OVERLAP_M, OVERLAP_SHARE = 0.006, 0.05
"""Collision shapes may overlap this deeply in this share of the steps."""
MEAN_WRIST_M = 0.10
"""How far a wrist may be from the human's on average."""


def verify(scene_xml: str, qpos0: Floats, ctrl: Floats, reference: Reference) -> tuple[Rollout, Failure | None]:
    model, parts = mujoco.MjModel.from_xml_string(scene_xml), reference.demonstration.objects
    data, steps = mujoco.MjData(model), len(ctrl)
    bodies = np.array([model.body(part.name).id for part in parts])
    qpos, qvel, force = np.empty((steps, model.nq)), np.empty((steps, model.nv)), np.empty((steps, model.nv))
    poses, overlap, touches, diverged = np.empty((steps, len(parts), 7)), np.empty(steps), [], np.empty(steps, bool)
    data.qpos[:] = qpos0
    for step, row in enumerate(ctrl):
        data.ctrl[:], qpos[step], qvel[step] = row, data.qpos, data.qvel
        mujoco.mj_step(model, data)
        poses[step, :, :3], poses[step, :, 3:], force[step] = data.xpos[bodies], data.xquat[bodies], data.qfrc_actuator
        overlap[step], diverged[step] = -data.contact.dist.min(initial=0), data.warning.number.any()
        touches.append(model.geom_bodyid[data.contact.geom])
    when, pairs = np.repeat(np.arange(steps), [len(pair) for pair in touches]), np.vstack(touches)
    part_of = np.full(model.nbody, NO_CONTACT)
    part_of[bodies] = np.arange(len(parts))
    hands, torque, speed = {}, {}, {}
    for side, hand in reference.models.items():
        palm, count = model.body(palm_name(side)), len(hand.joint_names)
        contact = np.full((steps, 5), NO_CONTACT)
        for finger, link in enumerate(hand.keypoint_link[4::4]):
            others = np.where(pairs == palm.id + link, part_of[pairs[:, ::-1]], NO_CONTACT).max(1)
            np.maximum.at(contact[:, finger], when, others)
        pose, dofs = qpos[:, model.jnt_qposadr[palm.jntadr[0]] :], palm.dofadr[0] + 6 + np.arange(count)
        hands[side] = HandMotion(pose[:, :3], pose[:, 3:7], pose[:, 7 : 7 + count], contact)
        torque[side], speed[side] = force[:, dofs], np.abs(qvel[:, dofs])
    rollout = Rollout(model.opt.timestep, qpos, poses[..., :3], poses[..., 3:], hands, torque)
    failure = tracking_failure(reference, rollout)
    if diverged.any() and (failure is None or failure.time >= diverged.argmax() * rollout.timestep):
        failure = Failure(float(diverged.argmax() * rollout.timestep), "scene", "the simulation diverged")
    return rollout, failure or next(_broken_limits(reference, rollout, speed, overlap), None)


def _broken_limits(
    reference: Reference, rollout: Rollout, speed: dict[str, Floats], overlap: Floats
) -> Iterator[Failure]:
    """Torque limits and joint ranges need no check, as the scene enforces them."""
    dt, demo = rollout.timestep, reference.demonstration
    frames = np.minimum(np.arange(len(overlap)) * dt * demo.fps, demo.frames - 1).round().astype(int)
    if len(overlap) * dt < demo.seconds:
        yield Failure(len(overlap) * dt, "scene", "the controls end before the demonstration does")
    for side, hand in reference.models.items():
        speeding = speed[side] > hand.max_speed
        for j in np.flatnonzero(np.percentile(speed[side], 100 * (1 - SPEEDING_SHARE), axis=0) > hand.max_speed):
            cause = f"faster than {hand.max_speed[j]:.1f} rad/s in {speeding[:, j].mean():.1%} of the steps"
            yield Failure(float(speeding[:, j].argmax() * dt), hand.joint_names[j], cause)
        wrist = np.linalg.norm(rollout.hands[side].wrist_pos - demo.hands[side][frames, 0], axis=1)
        if wrist.mean() > MEAN_WRIST_M:
            cause = f"{100 * wrist.mean():.0f} cm from the demonstrated wrist on average"
            yield Failure(float(np.argmax(wrist > MEAN_WRIST_M) * dt), f"{side} hand", cause)
    if (deep := overlap > OVERLAP_M).mean() > OVERLAP_SHARE:
        cause = f"surfaces overlap by more than {1000 * OVERLAP_M:.0f} mm in {deep.mean():.0%} of the steps"
        yield Failure(float(deep.argmax() * dt), "scene", cause)
