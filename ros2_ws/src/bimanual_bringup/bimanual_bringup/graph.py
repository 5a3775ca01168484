"""How a node starts and ends, and topics that a fixed-rate loop polls for raw bytes.

An executor would spend more than a tick's whole budget on each callback.
"""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from typing import Any

import msgspec
import rclpy
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String

from bimanual_bringup.settings import PRIORITY, STATUS, Settings
from bimanual_core.errors import BimanualError
from bimanual_deployment import wire
from bimanual_deployment.messages import Status, decode_status, encode_status

Body = Callable[[Node, Settings, threading.Event], None]


def run(name: str, body: Body) -> None:
    """The event is set on Ctrl-C or SIGTERM. ROS stays up until `body` returns, so that it can stop the robot."""
    quitting = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: quitting.set())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = Node(name, start_parameter_services=False)
    try:
        given = {field.name: node.declare_parameter(field.name, field.default).value for field in fields(Settings)}
        body(node, Settings(**given), quitting)
    except BimanualError as error:
        node.get_logger().error(str(error))
        sys.exit(2)
    finally:
        node.destroy_node()
        rclpy.shutdown()


def keep_time(node: Node) -> None:
    """Raises every thread, as commands arrive on the middleware's, and rules out the collector's pauses."""
    gc.collect()
    gc.disable()
    try:
        for thread in os.listdir("/proc/self/task"):
            with suppress(ProcessLookupError):
                os.sched_setscheduler(int(thread), os.SCHED_FIFO, os.sched_param(PRIORITY))
    except PermissionError:
        node.get_logger().warning("No real-time priority: a busy machine may cause faults (see docs/safety.md)")


def best_effort(depth: int) -> QoSProfile:
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


class _Polled(ReentrantCallbackGroup):
    """Keeps an executor off a subscription."""

    def can_execute(self, entity: Any) -> bool:
        return False


class Inbox:
    """Keeps the newest `depth` messages."""

    def __init__(self, node: Node, kind: type, topic: str, depth: int, raw: bool = True) -> None:
        self._group, self._kind, self._raw = _Polled(), kind, raw
        subscription = node.create_subscription(kind, topic, _unused, best_effort(depth), callback_group=self._group)
        self._take = subscription.handle.take_message

    def take(self) -> Any:
        taken = self._take(self._kind, self._raw)
        return taken and taken[0]


class StatusBus:
    """The one topic on which every node says how it is."""

    def __init__(self, node: Node, depth: int = 64) -> None:
        self._inbox = Inbox(node, String, STATUS, depth)
        self._publisher = node.create_publisher(String, STATUS, best_effort(16))

    def tell(self, status: Status) -> None:
        self._publisher.publish(wire.pack_string(encode_status(status)))

    def heard(self) -> list[Status]:
        statuses = []
        while message := self._inbox.take():
            try:
                statuses.append(decode_status(wire.unpack_string(message)))
            except msgspec.DecodeError:
                continue  # Its sender counts as silent.
        return statuses


def _unused(message: Any) -> None:
    pass
