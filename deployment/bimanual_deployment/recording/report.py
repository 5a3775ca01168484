"""What a replay did, commanded against measured."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import msgspec
import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell, Device
from bimanual_core.execution import Execution
from bimanual_core.metrics import tracking_failure
from bimanual_deployment.guard.limits import limits_of
from bimanual_deployment.messages import Fault, GuardStatus, ReplayStatus
from bimanual_deployment.replay.track import APPROACH, RETREAT, TASK

VERSION = 1
POSE_GAP_S = 0.25
"""With the objects unseen for longer than this, the task is not judged."""


@dataclass
class History:
    """Of one replay, without its long standstills."""

    replay: list[ReplayStatus] = field(default_factory=list)
    guards: dict[str, list[GuardStatus]] = field(default_factory=dict)
    objects: list[tuple[float, Floats, Floats]] = field(default_factory=list)
    fault: Fault | None = None


def summarise(history: History, execution: Execution, cell: Cell) -> dict[str, Any]:
    first, last = history.replay[0], history.replay[-1]
    departures = [
        {
            "reason": reason,
            "from_task_s": run[0].task_s,
            "to_task_s": run[-1].task_s,
            "seconds": run[-1].stamp - run[0].stamp,
        }
        for reason, run in ((reason, list(run)) for reason, run in groupby(history.replay, lambda s: s.departure))
        if reason
    ]
    outcome = last.outcome or ("fault" if history.fault else "interrupted")
    heard = [device for device in cell.devices if history.guards.get(device.name)]
    return {
        "version": VERSION,
        "outcome": outcome,
        "fault": msgspec.to_builtins(history.fault) if outcome == "fault" else None,
        "rehearsal": last.rehearsal,
        "as_verified": outcome == "completed" and not last.rehearsal and not departures,
        "departures": departures,
        "seconds": last.stamp - first.stamp,
        "last_phase": next(
            (s.phase for s in reversed(history.replay) if s.phase in (APPROACH, TASK, RETREAT)), APPROACH
        ),
        "task_s": last.task_s,
        "task": _task(history, execution),
        "missed_ticks": last.load.missed - first.load.missed,
        "devices": {device.name: _device(cell, device, history.guards[device.name]) for device in heard},
    }


def as_text(report: dict[str, Any]) -> str:
    what, fault, task = "Dry run" if report["rehearsal"] else "Replay", report["fault"], report["task"]
    lines = [f"{what} of {report['clip']} on {report['hardware']} hardware: {report['outcome']}."]
    if fault:
        when = f"{report['task_s']:.2f} s into" if report["last_phase"] == TASK else "during"
        lines.append(f"Fault {when} the {report['last_phase']}, in {Fault(**fault)}.")
    for d in report["departures"]:
        span = f"{d['from_task_s']:.2f} to {d['to_task_s']:.2f} s into the task, for {d['seconds']:.2f} s"
        lines.append(f"Departure from the verified motion: {d['reason']}, {span}.")
    if task:
        lines.append(
            "The objects followed the demonstration." if task["done"] else f"The task failed: {task['failure']}."
        )
    lines.append(
        f"{'Target less measured, mrad':28}{'RMS':>8}{'largest':>9}{'beyond lag':>12}  missed ticks  worst joint"
    )
    for name, device in report["devices"].items():
        rms, largest, beyond = (1000 * device[key] for key in ("rms_rad", "largest_rad", "largest_beyond_lag_rad"))
        lines.append(
            f"{name:28}{rms:8.1f}{largest:9.1f}{beyond:12.1f}{device['missed_ticks']:14}  {device['worst_joint']}"
        )
    return "\n".join(lines) + "\n"


def _device(cell: Cell, device: Device, statuses: Sequence[GuardStatus]) -> dict[str, Any]:
    stamps, measured = np.array([s.stamp for s in statuses]), np.array([s.measured for s in statuses])
    sent, lag = np.array([s.sent for s in statuses]), np.array(limits_of(cell, device).lag_s)
    lagged, kept = measured.copy(), np.exp(-np.diff(stamps)[:, None] / lag)
    for row in range(1, len(sent)):
        mean = (sent[row] + sent[row - 1]) / 2
        lagged[row] = mean + (lagged[row - 1] - mean) * kept[row - 1]
    error, beyond = np.abs(sent - measured), np.abs(lagged - measured).max(0)
    rows = zip(device.joint_names, np.sqrt((error**2).mean(0)), error.max(0), beyond, strict=True)
    return {
        **_errors(np.sqrt((error**2).mean()), error.max(), beyond.max()),
        "worst_joint": device.joint_names[beyond.argmax()],
        "largest_force_n": max(s.force_n for s in statuses),
        "missed_ticks": statuses[-1].load.missed - statuses[0].load.missed,
        "joints": {name: _errors(*errors) for name, *errors in rows},
    }


def _errors(rms: float, largest: float, beyond: float) -> dict[str, float]:
    return {"rms_rad": float(rms), "largest_rad": float(largest), "largest_beyond_lag_rad": float(beyond)}


def _task(history: History, execution: Execution) -> dict[str, Any] | None:
    """By the rules that verified the run. None unless the objects were seen all through the task."""
    rollout, during = execution.rollout, [s for s in history.replay if s.phase == TASK]
    times = np.arange(len(rollout.object_pos)) * rollout.timestep
    if not history.objects or not during or during[-1].rehearsal or during[-1].task_s < times[-1]:
        return None
    task_s, firsts = np.unique([s.task_s for s in during], return_index=True)
    wanted = np.interp(times, task_s, np.array([s.stamp for s in during])[firsts])
    stamps, pos, quat = (np.array(column) for column in zip(*history.objects, strict=True))
    nearest = np.interp(wanted, stamps, np.arange(len(stamps))).round().astype(int)
    if np.abs(stamps[nearest] - wanted).max() > POSE_GAP_S:
        return None
    failure = tracking_failure(
        execution.reference, replace(rollout, object_pos=pos[nearest], object_quat=quat[nearest])
    )
    return {"done": not failure, "failure": failure and f"{failure.subject} at {failure.time:.2f} s: {failure.cause}"}
