"""What verified means with arms, beyond the task: checked at every step of the controls' replay."""

from collections.abc import Collection, Iterator

import numpy as np

from bimanual_core.arrays import Bools, Floats
from bimanual_core.cell import Cell
from bimanual_core.distance_field import DistanceFields
from bimanual_core.execution import Failure
from bimanual_core.reference import Reference
from bimanual_sim.arms.clearance import ARM, ARM_GAP_M, Gauge, role_gaps
from bimanual_sim.arms.kinematics import LEAST_DEXTERITY, dexterities, scene_rig
from bimanual_sim.arms.scene import HAND_FORCE, OWN_FORCE, SENSORS_PER_HAND, TABLE_FORCE, driven_joints, obstacle_name
from bimanual_sim.verification import Replay

TABLE_FORCE_N = 20.0
GUARD_SHARE = 0.8
"""Of the force at which the guard would stop a replay."""


def hand_force_limits(cell: Cell, sides: Collection[str]) -> Floats:
    """The most that each hand may push with in all."""
    last_joints = [cell.arms.joint_names[cell.arms.chain(side)[-1]] for side in sides]
    devices = [next(device for device in cell.devices if joint in device.joint_names) for joint in last_joints]
    return np.array([GUARD_SHARE * (device.max_force_n or np.inf) for device in devices])


def unsafe_motion(replay: Replay, cell: Cell, reference: Reference, fields: DistanceFields) -> Iterator[Failure]:
    """The first breach of each limit on what the robot did."""
    model, qpos, sides = replay.model, replay.rollout.qpos, list(reference.hands)
    dt, rig, driven = model.opt.timestep, scene_rig(model, cell, sides), driven_joints(model, cell)
    gauge = Gauge(model, cell, reference.demonstration.objects, fields)
    pairs = gauge.measure(qpos, role_gaps(ARM_GAP_M, 0.0), 0.0)[1]
    for step, *_ in _first(pairs >= 0):
        (one, other), of_arm = gauge.names(pairs[step]), gauge.pairs.rows[pairs[step], 5] == ARM
        yield Failure(step * dt, one, f"within {100 * ARM_GAP_M:.0f} cm of {other}" if of_arm else f"touched {other}")
    for step, hand in _first(dexterities(model, rig, qpos) < LEAST_DEXTERITY):
        yield Failure(step * dt, f"{sides[hand]} arm", "too near a singularity")
    columns = SENSORS_PER_HAND * np.arange(len(sides))[:, None] + np.arange(3)
    on_table, on_all, on_itself = (replay.sensors[:, first + columns] for first in (TABLE_FORCE, HAND_FORCE, OWN_FORCE))
    for vectors, limits, what in (
        (on_table, TABLE_FORCE_N, "pressed the table"),
        (on_all - on_itself, hand_force_limits(cell, sides), "pushed"),
    ):
        force = np.linalg.norm(vectors, axis=2)
        for step, hand in _first(force >= limits):
            yield Failure(step * dt, f"{sides[hand]} hand", f"{what} with {force[step, hand]:.0f} N")
    names, dof = np.array(cell.joint_names)[driven], rig.dof
    kp, kv = -model.actuator_biasprm[dof, 1:3].T
    # The integrator is implicit, so a step's torque comes from the state after it.
    torque = kp * (replay.ctrl[:-1, dof] - qpos[1:, dof]) - kv * replay.qvel[1:, dof] + replay.weight[:-1, dof]
    for step, a in _first(np.abs(torque) > cell.of_joints("max_torque")[driven[dof]]):
        yield Failure(step * dt, str(names[dof[a]]), f"needed {abs(torque[step, a]):.0f} N·m")
    yield from _bumped_obstacles(replay, cell, reference)


def unsafe_commands(targets: Floats, cell: Cell, timestep: float) -> Iterator[Failure]:
    """The first breach of each limit on whole-cell targets, which start and end at rest."""
    low, high = cell.of_joints("joint_range").T
    speed = np.diff(targets, axis=0) / timestep
    acceleration = np.diff(speed[:, : len(cell.arms.joint_names)], axis=0, prepend=0, append=0) / timestep
    for cause, broken in (
        ("commanded beyond its range", ~((targets >= low) & (targets <= high))),
        ("commanded faster than its limit", np.abs(speed) > cell.of_joints("max_speed")),
        ("commanded to accelerate beyond its limit", np.abs(acceleration) > cell.arms.max_acceleration),
    ):
        for step, joint in _first(broken):
            yield Failure(step * timestep, cell.joint_names[joint], cause)


def _bumped_obstacles(replay: Replay, cell: Cell, reference: Reference) -> Iterator[Failure]:
    model = replay.model
    for number, box in enumerate(cell.obstacles):
        on_box = (replay.contact_geoms == model.geom(obstacle_name(number)).id).any(1)
        for part in reference.demonstration.objects:
            of_part = (model.geom_bodyid[replay.contact_geoms] == model.body(part.name).id).any(1)
            for (contact,) in _first(on_box & of_part):
                yield Failure(
                    float(replay.contact_steps[contact] * model.opt.timestep), part.name, f"touched {box.name}"
                )


def _first(broken: Bools) -> list[list[int]]:
    return [index.tolist() for index in np.argwhere(broken)[:1]]
