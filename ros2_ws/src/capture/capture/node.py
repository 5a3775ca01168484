"""How a node starts and ends, and the topics that the nodes share."""

import signal
import sys
import threading
from collections.abc import Callable

import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from bimanual_core.errors import BimanualError

TAKES, DEMONSTRATIONS, RUNS = "capture/takes", "reconstruction/demonstrations", "transfer/runs"
MARKERS, PREVIEW, HANDS = "capture/markers", "capture/preview", "hands/markers"
FINISHED = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""For the paths of finished work: a node that starts late still gets them all."""


def run(name: str, body: Callable[[Node, threading.Event], None]) -> None:
    """The event is set on Ctrl-C or SIGTERM. ROS stays up until `body` returns, so that a take is closed whole."""
    quitting = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: quitting.set())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = Node(name)
    try:
        body(node, quitting)
    except BimanualError as error:
        node.get_logger().error(str(error))
        sys.exit(2)
    finally:
        node.destroy_node()
        rclpy.shutdown()


def text(node: Node, name: str, default: str = "") -> str:
    """A parameter's value at this moment."""
    parameter = node.get_parameter(name) if node.has_parameter(name) else node.declare_parameter(name, default)
    return str(parameter.value)
