"""A run's report: one HTML file that needs no script, network or other file."""

from collections.abc import Iterator, Mapping
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np

from bimanual.report import svg
from bimanual.report.setting_out import setting_out
from bimanual.results import VIDEO, Result
from bimanual_core import metrics
from bimanual_core.demonstration import FINGERS
from bimanual_core.execution import Execution
from bimanual_sim.screening import CLASSES

_DEGREES = 180 / np.pi


def write_report(result: Result, path: Path) -> None:
    execution, failure = result.execution, result.execution.failure
    mark = failure.time if failure else None
    if failure:
        verdict = f"Failed at {failure.time:.2f} s. {failure.subject}: {failure.cause}."
    else:
        verdict = "Verified. The saved controls, stepped afresh from the first frame, reproduce the task."
    remarks = [escape(note) for note in result.notes] + (
        [f'<a href="{VIDEO}">Watch the video</a>'] if result.video else []
    )
    page = Template((files(__name__) / "page.html").read_text(encoding="utf-8")).substitute(
        clip=escape(result.clip),
        outcome="failed" if failure else "verified",
        verdict=escape(verdict),
        remarks="".join(f"<p>{remark}</p>" for remark in remarks),
        metrics=_table(_metrics(result)),
        run=_table(_settings(result)),
        objects=svg.legend([part.name for part in execution.reference.demonstration.objects]),
        setting_out=setting_out(execution),
        errors="".join(_errors(execution, mark)),
        contacts="".join(_contacts(execution, mark)),
        hands=svg.legend([f"{side} hand" for side in execution.rollout.torque]),
        **_torques(execution, mark),
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _table(rows: Mapping[str, str]) -> str:
    return "".join(f"<tr><th>{escape(name)}</th><td>{escape(value)}</td></tr>" for name, value in rows.items())


def _metrics(result: Result) -> dict[str, str]:
    donic = result.donic
    return {
        "DONIC T_o, object position": f"{donic.T_o:.2f} cm",
        "DONIC R_o, object rotation": f"{donic.R_o:.3f} rad",
        "DONIC T_h, wrist position": f"{donic.T_h:.2f} cm",
        "DONIC R_h, wrist rotation": f"{donic.R_h:.3f} rad",
        "DONIC E_finger, finger joints": f"{donic.E_finger:.3f} rad",
        "DONIC SR": f"{donic.SR:.0f}",
        "DONIC Comp": f"{donic.Comp:.1%}",
        "EgoMatrix success": "yes" if result.egomatrix_success else "no",
    }


def _settings(result: Result) -> dict[str, str]:
    screening, rows = (
        result.execution.screening,
        {name.capitalize(): str(value) for name, value in result.execution.settings.items()},
    )
    if arms := result.execution.staging:
        rows["Robustness"] = f"{arms.robustness:.2f}"
        rows["Slow-down"] = "none" if arms.time_scale == 1 else f"{arms.time_scale:g} times"
        rows["Lead-in left out"] = f"{arms.clip_start:.2f} s"
    return rows | {
        "Uncorrected replay": f"class {screening}, {CLASSES[screening]}",
        "Length": f"{result.seconds:.2f} s",
        "Time taken": f"{result.wall_s:.1f} s",
        "Cost": f"{result.cost:.2f} CPU s per second",
    }


def _errors(execution: Execution, mark: float | None) -> Iterator[str]:
    errors = metrics.tracking_errors(execution.reference, execution.rollout)
    free = np.array(execution.reference.demonstration.parents) < 0
    for name, unit, scale, error, parts, lost, mean in (
        ("Position", "cm", 100, errors.position, free, metrics.LOST_POSITION_M, metrics.MEAN_POSITION_M),
        ("Rotation", "degrees", _DEGREES, errors.rotation, free, metrics.LOST_ROTATION_RAD, metrics.MEAN_ROTATION_RAD),
        ("Hinge", "degrees", _DEGREES, errors.hinge, ~free, metrics.LOST_HINGE_RAD, metrics.MEAN_HINGE_RAD),
    ):
        if parts.any():
            title = f"{name} error, {unit}: mean {scale * error.max(1).mean():.1f}, worst {scale * error.max():.1f}"
            limits = {f"limit {scale * lost:.0f}": scale * lost, f"limit of the mean {scale * mean:.0f}": scale * mean}
            series = {int(k): scale * error[:, k] for k in np.flatnonzero(parts)}
            yield svg.lines(title, errors.time, series, limits, mark)


def _contacts(execution: Execution, mark: float | None) -> Iterator[str]:
    for side, wanted in execution.reference.hands.items():
        tracks = zip(wanted.contact.T, execution.rollout.hands[side].contact.T, strict=True)
        rows = dict(zip(FINGERS, tracks, strict=True))
        yield svg.timeline(f"{side.capitalize()} hand", rows, execution.reference.demonstration.seconds, mark)


def _torques(execution: Execution, mark: float | None) -> dict[str, str]:
    rollout, busiest, joints = execution.rollout, {}, []
    for index, (side, hand) in enumerate(execution.reference.models.items()):
        use = np.minimum(np.nan_to_num(np.abs(rollout.torque[side]) / hand.max_torque, nan=1), 1)
        remarks = [f"{limit:.2f} N·m" for limit in hand.max_torque]
        rows = zip(use.max(0), np.sqrt((use**2).mean(0)), remarks, strict=True)
        joints.append(svg.bars(f"{side.capitalize()} hand", dict(zip(hand.joint_names, rows, strict=True)), index))
        busiest[index] = 100 * use.max(1)
    time = np.arange(len(rollout.qpos), dtype=float) * rollout.timestep
    chart = svg.lines("The most loaded joint, % of its limit", time, busiest, {"the maker's limit": 100}, mark)
    return {"torque": chart, "joints": "".join(joints)}
