"""The reconstruction node: turns each finished take into a Demonstration."""

import threading
from functools import partial
from itertools import count
from pathlib import Path

from rclpy.node import Node

from bimanual_core.errors import InputError
from bimanual_deployment.capture.rig_file import load_setup
from bimanual_deployment.capture.simulated import simulated_scan
from capture.jobs import serve
from capture.node import DEMONSTRATIONS, TAKES, run, text


def subject_arguments(rig: str) -> list[str]:
    """The objects that have a box. Scans pair off with the first boxes, so those come first."""
    setup = load_setup(rig)
    objects = setup.objects if rig else [each._replace(scan=simulated_scan()) for each in setup.objects]
    boxed = sorted((each for each in objects if each.prompt), key=lambda each: each.scan is None)
    if setup.rig is None or not boxed:
        remedy = "Give a rig file with a calibration, and an object with a box (docs/capture.md)"
        raise InputError(setup.path, "its takes cannot be reconstructed", remedy)
    return [f"--object={each.prompt}" for each in boxed] + [f"--mesh={each.scan}" for each in boxed if each.scan]


def job(rig: str, folder: Path, options: list[str], take: Path) -> tuple[list[str], Path]:
    """The rig file is read again, so its boxes can be changed between takes. No earlier clip is replaced."""
    clips = (folder / (take.stem if number == 1 else f"{take.stem}.{number}") for number in count(1))
    clip = next(each for each in clips if not each.exists())
    return ["reconstruct", str(take), f"--output={clip}", *subject_arguments(rig), *options], clip


def reconstruct(node: Node, quitting: threading.Event) -> None:
    folder, segmenter = Path(text(node, "clips", "clips")).absolute(), text(node, "segmenter")
    options = [f"--segmenter={segmenter}"] if segmenter else []
    serve(node, quitting, TAKES, DEMONSTRATIONS, partial(job, text(node, "rig"), folder, options))


def main() -> None:
    run("reconstruction", reconstruct)


if __name__ == "__main__":
    main()
