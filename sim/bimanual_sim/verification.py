"""The verdict: step controls afresh in plain MuJoCo, with no controller, and check what happened."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import mujoco
import numpy as np

from bimanual_core.arrays import Bools, Floats, Ints
from bimanual_core.execution import Failure, Rollout
from bimanual_core.metrics import tracking_failure
from bimanual_core.reference import NO_CONTACT, HandMotion, Reference
from bimanual_sim.mjcf import finger_joints, palm_name

SPEEDING_SHARE = 0.01
"""Of the steps, in which a finger joint may be knocked past its top speed."""
OVERLAP_M, OVERLAP_SHARE = 0.006, 0.05
"""Collision shapes may overlap this deeply in this share of the steps."""
MEAN_WRIST_M = 0.10
"""How far a wrist may be from the human's on average."""


@dataclass(frozen=True)
class Replay:
    """S rows of controls and what they did, with the rows of a Rollout."""

    model: mujoco.MjModel
    ctrl: Floats
    rollout: Rollout
    qvel: Floats
    weight: Floats
    """(S, nv) the torques that carry the arms' own weight."""
    sensors: Floats
    overlap: Floats
    diverged: Bools
    contact_steps: Ints
    contact_geoms: Ints
    """(contacts, 2) of all the steps."""


def play(scene_xml: str, qpos0: Floats, ctrl: Floats, reference: Reference) -> Replay:
    model, parts = mujoco.MjModel.from_xml_string(scene_xml), reference.demonstration.objects
    data, steps, count = mujoco.MjData(model), len(ctrl), len(parts)
    bodies = np.array(
        [model.body(name).id for name in (*(part.name for part in parts), *map(palm_name, reference.hands))]
    )
    qpos, (qvel, force, weight) = np.empty((steps, model.nq)), np.empty((3, steps, model.nv))
    poses, sensors = np.empty((steps, len(bodies), 7)), np.empty((steps, model.nsensordata))
    overlap, touches, diverged = np.empty(steps), [], np.empty(steps, bool)
    data.qpos[:] = qpos0
    for step, row in enumerate(ctrl):
        data.ctrl[:], qpos[step], qvel[step] = row, data.qpos, data.qvel
        mujoco.mj_step(model, data)
        poses[step, :, :3], poses[step, :, 3:], force[step] = data.xpos[bodies], data.xquat[bodies], data.qfrc_actuator
        overlap[step], diverged[step] = -data.contact.dist.min(initial=0), data.warning.number.any()
        weight[step], sensors[step] = data.qfrc_gravcomp, data.sensordata
        touches.append(data.contact.geom.copy())
    when, geoms = np.repeat(np.arange(steps), [len(pair) for pair in touches]), np.vstack(touches)
    part_of, pairs = np.full(model.nbody, NO_CONTACT), model.geom_bodyid[geoms]
    part_of[bodies[:count]] = np.arange(count)
    hands, torque = {}, {}
    for row, (side, hand) in enumerate(reference.models.items(), count):
        contact = np.full((steps, 5), NO_CONTACT)
        for finger, link in enumerate(hand.keypoint_link[4::4]):
            others = np.where(pairs == bodies[row] + link, part_of[pairs[:, ::-1]], NO_CONTACT).max(1)
            np.maximum.at(contact[:, finger], when, others)
        joints = finger_joints(model, hand)
        hands[side] = HandMotion(poses[:, row, :3], poses[:, row, 3:], qpos[:, model.jnt_qposadr[joints]], contact)
        torque[side] = force[:, model.jnt_dofadr[joints]]
    rollout = Rollout(model.opt.timestep, qpos, poses[:, :count, :3], poses[:, :count, 3:], hands, torque)
    return Replay(model, ctrl, rollout, qvel, weight, sensors, overlap, diverged, when, geoms)


def judge(replay: Replay, reference: Reference, breaches: Iterable[Failure] = ()) -> Failure | None:
    """The earliest of a lost object, a divergence and `breaches`, or else a limit that the whole run broke."""
    events = [*filter(None, [tracking_failure(reference, replay.rollout)]), *breaches]
    if replay.diverged.any():
        events.insert(
            0, Failure(float(replay.diverged.argmax() * replay.rollout.timestep), "scene", "the simulation diverged")
        )
    return min(events, key=lambda event: event.time) if events else next(_broken_limits(replay, reference), None)


def verify(scene_xml: str, qpos0: Floats, ctrl: Floats, reference: Reference) -> tuple[Rollout, Failure | None]:
    replay = play(scene_xml, qpos0, ctrl, reference)
    return replay.rollout, judge(replay, reference)


def _broken_limits(replay: Replay, reference: Reference) -> Iterator[Failure]:
    """The fingers' torque limits and joint ranges need no check, as the scene enforces them."""
    rollout, overlap, demo = replay.rollout, replay.overlap, reference.demonstration
    dt = rollout.timestep
    frames = np.minimum(np.arange(len(overlap)) * dt * demo.fps, demo.frames - 1).round().astype(int)
    if len(overlap) * dt < demo.seconds:
        yield Failure(len(overlap) * dt, "scene", "the controls end before the demonstration does")
    for side, hand in reference.models.items():
        speed = np.abs(replay.qvel[:, replay.model.jnt_dofadr[finger_joints(replay.model, hand)]])
        speeding = speed > hand.max_speed
        for j in np.flatnonzero(np.percentile(speed, 100 * (1 - SPEEDING_SHARE), axis=0) > hand.max_speed):
            cause = f"faster than {hand.max_speed[j]:.1f} rad/s in {speeding[:, j].mean():.1%} of the steps"
            yield Failure(float(speeding[:, j].argmax() * dt), hand.joint_names[j], cause)
        wrist = np.linalg.norm(rollout.hands[side].wrist_pos - demo.hands[side][frames, 0], axis=1)
        if wrist.mean() > MEAN_WRIST_M:
            cause = f"{100 * wrist.mean():.0f} cm from the demonstrated wrist on average"
            yield Failure(float(np.argmax(wrist > MEAN_WRIST_M) * dt), f"{side} hand", cause)
    if (deep := overlap > OVERLAP_M).mean() > OVERLAP_SHARE:
        cause = f"surfaces overlap by more than {1000 * OVERLAP_M:.0f} mm in {deep.mean():.0%} of the steps"
        yield Failure(float(deep.argmax() * dt), "scene", cause)
