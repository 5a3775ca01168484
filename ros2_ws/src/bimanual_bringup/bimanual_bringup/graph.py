"""How a node starts and ends, and topics that a fixed-rate loop polls for raw bytes.

An executor would spend more than a tick's whole budget on each callback.
"""

import gc
import os
import resource
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from typing import Any

import msgspec
import rclpy
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String

from bimanual_bringup.settings import PRIORITY, STATUS, STATUS_PERIOD_S, Settings
from bimanual_core.errors import BimanualError
from bimanual_deployment import wire
from bimanual_deployment.messages import Status, decode_status, encode_status
from bimanual_deployment.pacing import Pacer

RUNAWAY_US = 3_000_000
"""The kernel kills a node whose real-time thread computes for this long without a pause."""

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

Body = Callable[[Node, Settings, threading.Event], None]


def run(name: str, body: Body) -> None:
    """The event is set on Ctrl-C or SIGTERM. ROS stays up until `body` returns, so that it can stop the robot."""
    quitting = threading.Event()
    for number in _ENDINGS:
        signal.signal(number, lambda *_: quitting.set())
    # Fast DDS's asynchronous sender spins on a lock, and at real-time priority can keep its holder off every core.
    os.environ["RMW_FASTRTPS_PUBLICATION_MODE"] = "SYNCHRONOUS"
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = Node(name, start_parameter_services=False)
    try:
        given = {field.name: node.declare_parameter(field.name, field.default).value for field in fields(Settings)}
        body(node, Settings(**given), quitting)
    except BimanualError as error:
        node.get_logger().error(str(error))
        sys.exit(2)
    finally:
        for number in _ENDINGS:  # Under launch, a Ctrl-C comes twice.
            signal.signal(number, signal.SIG_IGN)
        node.destroy_node()
        rclpy.shutdown()


def keep_time(node: Node) -> None:
    """For a node that has a rate to keep: real-time priority, and none of the collector's pauses."""
    gc.collect()
    gc.disable()
    if not raise_threads():
        node.get_logger().warning("No real-time priority: a busy machine may cause faults (see docs/safety.md)")


def raise_threads(but: int | None = None) -> bool:
    """A node that only listens raises the middleware's threads too: they share locks with the senders'."""
    resource.setrlimit(resource.RLIMIT_RTTIME, (RUNAWAY_US, RUNAWAY_US))
    try:
        for thread in {*map(int, os.listdir("/proc/self/task"))} - {but}:
            with suppress(ProcessLookupError):
                os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(PRIORITY))
    except PermissionError:
        return False
    return True


@contextmanager
def raised() -> Iterator[None]:
    """For such a node's messages to one that keeps time: sending holds a lock that all who send to it need."""
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
    try:
        yield
    finally:
        os.sched_setscheduler(0, policy, priority)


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


class StatusOutbox:
    """Each node says how it is on a topic of its own."""

    def __init__(self, node: Node, name: str) -> None:
        self._publisher = node.create_publisher(String, f"{STATUS}/{name}", best_effort(8))

    def tell(self, status: Status) -> None:
        self._publisher.publish(wire.pack_string(encode_status(status)))


class StatusInbox(Inbox):
    def __init__(self, node: Node, name: str, depth: int = 1) -> None:
        super().__init__(node, String, f"{STATUS}/{name}", depth)

    def heard(self) -> Status | None:
        message = self.take()
        try:
            return decode_status(wire.unpack_string(message)) if message else None
        except msgspec.DecodeError:
            return None  # Its sender counts as silent.


def drain(inboxes: Iterable[StatusInbox]) -> list[Status]:
    return [status for inbox in inboxes for status in iter(inbox.heard, None)]


class StatusExchange(threading.Thread):
    """Tells and listens between a loop's ticks, which would otherwise have to wake every reader themselves."""

    def __init__(
        self, node: Node, name: str, others: Iterable[str], status: Callable[[], Status], phase_s: float
    ) -> None:
        super().__init__(name="statuses", daemon=True)
        self._outbox, self._inboxes = StatusOutbox(node, name), [StatusInbox(node, other) for other in others]
        self._status, self._urgent, self._ending = status, threading.Event(), False
        self._pacer = Pacer(STATUS_PERIOD_S, phase_s, sleep=self._urgent.wait)
        self._heard: deque[Status] = deque(maxlen=64)

    def run(self) -> None:
        while not self._ending:
            self._pacer.wait()
            self._urgent.clear()
            self._outbox.tell(self._status())
            self._heard += drain(self._inboxes)

    def heard(self) -> list[Status]:
        return [self._heard.popleft() for _ in range(len(self._heard))] if self._heard else []

    def hurry(self) -> None:
        self._urgent.set()

    def close(self) -> None:
        self._ending = True
        if self.is_alive():
            self.join()
            self._outbox.tell(self._status())


def _unused(message: Any) -> None:
    pass
