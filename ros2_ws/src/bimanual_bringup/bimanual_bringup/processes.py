"""What replay.launch.py starts, as plain data."""

import json
import subprocess
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from bimanual_bringup.control import BROADCASTER, controller_parameters
from bimanual_bringup.settings import CONTROL_DESCRIPTION, CONTROLLER, PRIORITY, Settings
from bimanual_core.cache import cache_folder
from bimanual_core.cells import fingerprint, load_cell, to_urdf
from bimanual_core.errors import InputError
from bimanual_deployment.guard import check_timeout
from bimanual_deployment.replay.places import named_trackers
from bimanual_deployment.replay.refusals import check_cell, staging_of

PACKAGE, DEMO, DEMO_CELL = "bimanual_bringup", "tool", "ur5e-xhand"
ARGUMENTS = {
    "execution": ("", "The folder that `bimanual transfer --robot` wrote. The demo when empty."),
    "cell": ("", "A cell file or a built-in cell. The run's own when empty, which has no addresses."),
    "hardware": ("sim", "sim (MuJoCo), mock (no physics) or real."),
    "autostart": ("auto", "Start without being asked. auto: except on real hardware, which never may."),
    "allow_fragile": ("false", "Replay on real hardware a run whose robustness is under 0.5."),
    "trackers": (Settings.trackers, "The live tracker of each object, with commas; none; or auto: those that run."),
    "logs": (Settings.logs, "Where each replay gets a folder for its log and report."),
    "rviz": ("auto", "Show RViz. auto: where there is a display."),
    "timeout": (str(Settings.timeout), "Seconds of silence that are a fault. Only mock hardware may raise it."),
}


class Process(NamedTuple):
    package: str
    executable: str
    arguments: tuple[str, ...]
    prefix: str | None = None


def read_arguments(given: Mapping[str, str], environment: Mapping[str, str]) -> tuple[Settings, bool]:
    """The nodes' settings, and whether to show RViz. Raises InputError for a replay that would be refused."""
    text = {name: given.get(name, default) for name, (default, _) in ARGUMENTS.items()}
    try:
        timeout = float(text["timeout"])
    except ValueError as error:
        raise InputError("timeout", f"{text['timeout']!r} is not a number", "Give seconds") from error
    settings = Settings(
        cell=str(Path(text["cell"]).expanduser()) if text["cell"] else "",
        hardware=text["hardware"],  # type: ignore[arg-type]
        logs=str(Path(text["logs"]).expanduser().absolute()),
        autostart=_flag("autostart", text, auto=text["hardware"] != "real"),
        allow_fragile=_flag("allow_fragile", text, auto=False),
        trackers=text["trackers"],
        timeout=timeout,
    )
    check_timeout(settings.hardware, settings.timeout)
    rviz = _flag("rviz", text, auto=bool(environment.get("DISPLAY") or environment.get("WAYLAND_DISPLAY")))
    if settings.hardware == "real" and not settings.cell:
        remedy = "Pass cell:=FILE, a cell file that gives each device's address. There are no defaults"
        raise InputError("hardware:=real", "no cell is named", remedy)
    run = Path(text["execution"]).expanduser() if text["execution"] else demo_run(settings.cell or DEMO_CELL)
    settings = replace(settings, execution=str(run.absolute()))
    check_cell(staging_of(settings.run, run), settings.robot, settings.hardware, run)
    named_trackers(settings.run.reference.demonstration, settings.trackers)
    return settings, rviz


def demo_run(cell: str) -> Path:
    """Planned afresh, which takes a few seconds."""
    import bimanual  # It loads the planner.

    return bimanual.demo(
        DEMO, cache_folder() / "replay-demo" / fingerprint(load_cell(cell)), robot=cell, video=False
    ).run


def processes(settings: Settings, scratch: Path, rviz_config: Path | None = None) -> dict[str, Process]:
    """By name. Their parameter files go in `scratch`. None is started again when it dies."""
    cell, shared = settings.robot, {name: value for name, value in asdict(settings).items() if name != "device"}
    ours = ("--ros-args", "--params-file", _parameter_file(scratch / "bimanual.yaml", {"/**": shared}))
    started = {name: Process(PACKAGE, name, ours) for name in ("replay", "recorder", "monitor")}
    if settings.hardware == "sim":
        started["simulator"] = Process(PACKAGE, "simulator", ours)
    else:
        for name in (device.name for device in cell.devices):
            started[name] = Process(PACKAGE, "driver", (*ours, "-p", f"device:={name}", "-r", f"__node:={name}_driver"))
    if not settings.direct:
        control = _parameter_file(scratch / "controllers.yaml", controller_parameters(cell))
        manager = ("--ros-args", "--params-file", control, "-r", f"robot_description:=/{CONTROL_DESCRIPTION}")
        # It raises only its own loop, while the targets come in on other threads.
        prefix = _real_time() if settings.hardware != "sim" else None
        started["controller_manager"] = Process("controller_manager", "ros2_control_node", manager, prefix)
        started["spawner"] = Process("controller_manager", "spawner", (BROADCASTER, CONTROLLER, "-p", control))
    description = {"robot_state_publisher": {"robot_description": to_urdf(cell)}}
    shown = ("--ros-args", "--params-file", _parameter_file(scratch / "description.yaml", description))
    if rviz_config:
        started["robot_state_publisher"] = Process("robot_state_publisher", "robot_state_publisher", shown)
        started["rviz"] = Process("rviz2", "rviz2", ("-d", str(rviz_config)))
    return started


def isolation(environment: Mapping[str, str]) -> dict[str, str]:
    """Variables that keep other machines from calling `go`, unless the user has set the transport up."""
    chosen = environment.get("FASTRTPS_DEFAULT_PROFILES_FILE") or environment.get("CYCLONEDDS_URI")
    by_default = environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET") == "SUBNET"
    return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"} if by_default and not chosen else {}


def _flag(name: str, text: Mapping[str, str], auto: bool) -> bool:
    flags = {"true": True, "false": False, "auto": auto}
    if text[name].lower() not in flags:
        raise InputError(name, f"it is {text[name]!r}", "Give true or false")
    return flags[text[name].lower()]


def _parameter_file(path: Path, nodes: Mapping[str, Mapping[str, Any]]) -> str:
    """JSON is YAML in which no text can be taken for a number."""
    content = {node: {"ros__parameters": parameters} for node, parameters in nodes.items()}
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8")
    return str(path)


def _real_time() -> str | None:
    prefix = f"chrt --fifo {PRIORITY}"
    return None if subprocess.run([*prefix.split(), "true"], check=False, capture_output=True).returncode else prefix
