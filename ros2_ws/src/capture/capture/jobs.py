"""Runs a `bimanual` command on each path that a topic brings, one at a time."""

import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path

import rclpy
from rclpy.node import Node
from std_msgs.msg import String

from bimanual_core.errors import InputError
from capture.node import FINISHED

POLL_S = 0.2
_AFTER_THE_CAMERAS = ("nice", "-n", "15")


def serve(
    node: Node, quitting: threading.Event, source: str, sink: str, job: Callable[[Path], tuple[list[str], Path]]
) -> None:
    """`job` gives the command's arguments, and the path to publish on `sink` if it succeeds."""
    waiting, done, log = deque[str](), node.create_publisher(String, sink, FINISHED), node.get_logger()
    node.create_subscription(String, source, lambda message: waiting.append(message.data), FINISHED)
    while not quitting.is_set():
        rclpy.spin_once(node, timeout_sec=POLL_S)
        if waiting:
            given = Path(waiting.popleft()).absolute()
            try:
                arguments, result = job(given)
            except InputError as error:
                log.error(f"{given} was left as it is: {error}")
                continue
            log.info(f"Started {arguments[0]} of {given}")
            with subprocess.Popen([*_AFTER_THE_CAMERAS, sys.executable, "-m", "bimanual", *arguments]) as process:
                while process.poll() is None and not quitting.is_set():
                    rclpy.spin_once(node, timeout_sec=POLL_S)
                process.send_signal(signal.SIGINT)
            if process.returncode == 0:
                log.info(f"Finished {result}")
                done.publish(String(data=str(result)))
            else:
                log.error(f"The {arguments[0]} of {given} {'was interrupted' if quitting.is_set() else 'failed'}")
