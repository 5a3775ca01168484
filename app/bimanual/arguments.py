"""The grammar of the command line. Options that are left out keep the defaults of the Python functions."""

import argparse
from pathlib import Path
from typing import Any


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="bimanual",
        description="Turn a two-handed human demonstration into a robot trajectory that is proven in physics.",
        epilog="Exit status: 0 for success, 1 when a task was attempted and failed, 2 for input that cannot be used.",
    )
    commands = root.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, argument_default=argparse.SUPPRESS)
        sub.add_argument("--json", action="store_true", default=False, help="print one JSON line for each result")
        return sub

    demo = command("demo", "Transfer a built-in, generated demonstration.")
    demo.add_argument("name", nargs="?", metavar="NAME", help="tool (default), lift or lid")
    _output(demo, "DIR", "the run goes to DIR/NAME_SEED and its clip to DIR/clips (default: runs)")
    _transfer_options(demo)

    transfer = command("transfer", "Turn keypoint clips into robot trajectories, and verify them.")
    transfer.add_argument("clips", nargs="+", type=Path, metavar="CLIP", help="a folder with clip.npz and meta.json")
    _output(transfer, "DIR", "each run goes to DIR/<clip name>", required=True)
    _transfer_options(transfer)

    _calibrate_options(command("calibrate", "Calibrate cameras, the table and the arms' bases from a printed board."))

    _reconstruct_options(command("reconstruct", "Turn calibrated views of a demonstration into a keypoint clip."))

    view = command("view", "Show a clip, a reference or a run in 3D in the browser.")
    view.add_argument("path", type=Path, metavar="PATH", help="a clip folder, a reference.npz or a run folder")
    view.add_argument("--port", type=int, help="on 127.0.0.1; the next free one is used if it is taken (default: 8080)")
    view.add_argument("--no-browser", dest="browser", action="store_false", help="only print the address")
    _meshes(view)

    command("doctor", "Say what is installed, what is missing and how to get it.")

    add_hand = command("add-hand", "Describe a new robot hand from its URDF and a keypoint map.")
    add_hand.add_argument("map_file", type=Path, metavar="MAP", help="the keypoint map, a TOML file")
    _output(add_hand, "FILE", "the description to write, for --robot", required=True)

    add_arm = command("add-arm", "Describe a new robot arm from its URDF and an arm map.")
    add_arm.add_argument("map_file", type=Path, metavar="MAP", help="the arm map, a TOML file")
    _output(add_arm, "FILE", "the description to write, for a cell file", required=True)
    return root


def _output(command: argparse.ArgumentParser, metavar: str, summary: str, **options: Any) -> None:
    command.add_argument("-o", "--output", type=Path, metavar=metavar, help=summary, **options)


def _meshes(command: argparse.ArgumentParser) -> None:
    command.add_argument("--meshes", type=Path, metavar="FOLDER", help="the hand maker's URDF and meshes, for looks")


def _calibrate_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("folder", metavar="FOLDER", help="one video or image folder per camera, or a take")
    command.add_argument("--board", metavar="FILE", required=True, help="the board's TOML (docs/calibration.md)")
    _output(command, "RIG", "the rig file to write, such as rig.json", required=True)
    command.add_argument("--intrinsics", metavar="FILE", help="keep these lenses: a rig, TOML or camera_info files")
    command.add_argument("--table", metavar="FOLDER", help="a recording of the board lying on the table")
    command.add_argument("--cell", metavar="CELL", help="the robot cell whose arms are measured")
    for side in ("left", "right"):
        command.add_argument(f"--{side}", metavar="FOLDER", help=f"the board in the {side} hand, with joints.csv")
    command.add_argument("--export", action="append", metavar="PATH", help="also write TOML or a camera_info folder")
    command.add_argument("--quiet", action="store_true", help="show no progress")


def _reconstruct_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("source", type=Path, metavar="INPUT", help="a take, or a folder with a rig file and one video for each camera")
    _output(command, "DIR", "the clip folder to write", required=True)
    box = "a box around an object in the first frame of the first or the named camera; once for each object"
    add("--object", dest="objects", action="append", metavar="[CAMERA:]X0,Y0,X1,Y1", help=box)
    scan = "a scan in metres, or a hinged one's meta.json, in the order of the boxes (default: built from the views)"
    add("--mesh", dest="meshes", action="append", type=Path, metavar="FILE", help=scan)
    add("--rig", type=Path, metavar="FILE", help="a calibration, in place of the input's own")
    add("--segmenter", metavar="S", help="sam2 (default; needs the masks extra) or grabcut")
    add("--preset", metavar="P", help="default or donic")
    add("--flat-hands", type=Path, metavar="TAKE", help="the same person's flat hands, to measure them from")
    add("--mano", type=Path, metavar="FOLDER", help="your MANO files, in place of the open hand model")
    add("--models", type=Path, metavar="FOLDER", help="a folder from --frames-only, with other models' results")
    add("--frames-only", action="store_true", help="only write the frames that other models read")
    add("--no-video", dest="video", action="store_false", help="do not draw overlay.mp4")
    add("--quiet", action="store_true", help="show no progress")


def _transfer_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--robot",
        metavar="R",
        help="floating hands: wuji (default), xhand or a file from add-hand; with arms: ur5e-wuji, ur5e-xhand, "
        "rby1-wuji, rby1-xhand or a cell file",
    )
    command.add_argument("--planner", metavar="P", help="default, plain (plain sampling) or none (replay only)")
    command.add_argument("--retargeting", metavar="P", help="default, keypoints, donic or egomatrix")
    command.add_argument("--seed", type=int, metavar="N", help="a seed always gives the same result (default: 0)")
    command.add_argument("--threads", type=int, metavar="N", help="for the planner (default: the usable cores)")
    _meshes(command)
    command.add_argument("--no-video", dest="video", action="store_false", help="do not render video.mp4")
    command.add_argument("--quiet", action="store_true", help="show no progress")
