"""What the launch files start, as plain data."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from bimanual_bringup.processes import Process

from bimanual_core.errors import InputError
from bimanual_core.recording.take_writer import world_frame
from bimanual_deployment.capture.rig_file import load_setup
from capture.reconstruction import subject_arguments

PACKAGE = "capture"
ARGUMENTS = {
    "rig": ("", "A rig file, or a take or a folder of views to play. The simulated rig when empty."),
    "takes": ("takes", "The folder for takes."),
    "take": ("", "The next take's name. The date and time when empty."),
    "autostart": ("false", "Start a take as soon as every camera delivers."),
    "rviz": ("auto", "Show RViz. auto: where there is a display."),
}
CELL_ARGUMENTS = {
    "rig": ARGUMENTS["rig"],
    "autostart": ("auto", "Start a take as soon as every camera delivers. auto: on the simulated rig."),
    "robot": ("wuji", "A robot or a cell file, as for `bimanual transfer`."),
    "segmenter": ("", "As for `bimanual reconstruct`. When empty, sam2; or grabcut on the simulated rig."),
    "clips": ("clips", "The folder for Demonstrations."),
    "runs": ("runs", "The folder for runs."),
}


def capture_processes(
    given: Mapping[str, str], environment: Mapping[str, str], rviz_config: Path
) -> dict[str, Process]:
    """By name. Raises InputError for a rig that would be refused."""
    text = {name: given.get(name, default) for name, (default, _) in ARGUMENTS.items()}
    rig = text["rig"] and _absolute(text["rig"])
    setup, autostart = load_setup(rig), _flag("autostart", text, auto=not rig)
    takes = _absolute(text["takes"])
    started = {"capture": _node("cameras", "capture", rig=rig, takes=takes, take=text["take"], autostart=autostart)}
    for each in setup.objects:
        if each.tracked:
            started[f"{each.name}_tracker"] = _node("tracker", f"{each.name}_tracker", rig=rig, object=each.name)
    if setup.rig and len(setup.live) >= 2:
        started["hands"] = _node("hands", "hands", rig=rig)
    if _flag("rviz", text, auto=bool(environment.get("DISPLAY") or environment.get("WAYLAND_DISPLAY"))):
        started["rviz"] = Process("rviz2", "rviz2", ("-d", str(rviz_config), "-f", world_frame(setup.rig)))
    return started


def cell_processes(given: Mapping[str, str]) -> dict[str, Process]:
    """What a cell runs besides the cameras. Raises InputError for a rig or a robot that would be refused."""
    from bimanual.options import Options  # It loads the planner.
    from bimanual.reconstructing import SEGMENTERS
    from bimanual_reconstruction.masks.sam import Sam

    text = {name: given.get(name, default) for name, (default, _) in CELL_ARGUMENTS.items()}
    rig, robot = text["rig"] and _absolute(text["rig"]), os.path.expanduser(text["robot"])
    subject_arguments(rig)
    Options(robot=robot)
    clips, segmenter = _absolute(text["clips"]), text["segmenter"] or ("sam2" if rig else "grabcut")
    if segmenter not in SEGMENTERS:
        raise InputError("segmenter", f"it is {segmenter!r}", f"Choose {' or '.join(SEGMENTERS)}")
    if segmenter == "sam2":
        Sam()  # A missing package is named now, and not after the first take.
    return {
        "reconstruction": _node("reconstruction", "reconstruction", rig=rig, clips=clips, segmenter=segmenter),
        "transfer": _node("transfer", "transfer", robot=robot, runs=_absolute(text["runs"])),
    }


def _node(executable: str, name: str, **parameters: str | bool) -> Process:
    """JSON is YAML in which no text can be taken for a number."""
    values = [
        word for key, value in parameters.items() for word in ("-p", f"{key}:={json.dumps(value, ensure_ascii=False)}")
    ]
    return Process(PACKAGE, executable, ("--ros-args", "-r", f"__node:={name}", *values))


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())


def _flag(name: str, text: Mapping[str, str], auto: bool) -> bool:
    flags = {"true": True, "false": False, "auto": auto}
    if text[name].lower() not in flags:
        raise InputError(name, f"it is {text[name]!r}", "Give true or false")
    return flags[text[name].lower()]
