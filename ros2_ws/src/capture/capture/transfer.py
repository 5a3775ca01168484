"""The transfer node: turns each Demonstration into a run, and announces those that are verified."""

import threading
from pathlib import Path

from rclpy.node import Node

from capture.jobs import serve
from capture.node import DEMONSTRATIONS, RUNS, run, text


def transfer(node: Node, quitting: threading.Event) -> None:
    folder, robot = Path(text(node, "runs", "runs")).absolute(), text(node, "robot", "wuji")

    def job(clip: Path) -> tuple[list[str], Path]:
        return ["transfer", str(clip), f"--output={folder}", f"--robot={robot}"], folder / clip.name

    serve(node, quitting, DEMONSTRATIONS, RUNS, job)


def main() -> None:
    run("transfer", transfer)


if __name__ == "__main__":
    main()
