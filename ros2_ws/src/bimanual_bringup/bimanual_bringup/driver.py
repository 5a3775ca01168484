"""The driver node of one real or mock device. Only its guard holds the link."""

import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from msgspec.structs import replace
from rclpy.node import Node
from sensor_msgs.msg import JointState

from bimanual_bringup import graph
from bimanual_bringup.settings import COMMANDS, PERIOD_S, Settings
from bimanual_core.errors import InputError
from bimanual_deployment.drivers import open_link
from bimanual_deployment.drivers.contract import Link
from bimanual_deployment.guard import Guard
from bimanual_deployment.messages import REPLAY, GuardStatus
from bimanual_deployment.mock import MockLink
from bimanual_deployment.pacing import Pacer
from bimanual_deployment.wire import CommandReader

FIRST_PHASE_S, PHASE_STEP_S = 0.0006, 0.0003
"""Drivers wake one after another, once the replay node has sent."""


def drive(node: Node, settings: Settings, quitting: threading.Event) -> None:
    cell, names = settings.robot, [device.name for device in settings.robot.devices]
    if settings.device not in names or settings.hardware == "sim":
        remedy = f"Set hardware to mock or real, and device to one of {', '.join(names)}"
        raise InputError("driver", f"it cannot drive {settings.device!r} on {settings.hardware} hardware", remedy)
    number = names.index(settings.device)
    device = cell.devices[number]
    connect: Callable[[], Link] = partial(open_link if settings.hardware == "real" else MockLink, device, cell)
    commands, reader = graph.Inbox(node, JointState, COMMANDS, 1), CommandReader(device)
    others, phase_s = {*names, REPLAY} - {device.name}, FIRST_PHASE_S + number * PHASE_STEP_S
    graph.keep_time(node)
    with closing(Guard(cell, device, connect, settings.hardware, time.monotonic(), settings.timeout)) as guard:
        pacer, lock, fault = Pacer(guard.period_s, phase_s), threading.Lock(), None

        def status() -> GuardStatus:
            with lock:
                return replace(guard.status(), load=pacer.load)

        with closing(
            graph.StatusExchange(node, device.name, others, status, phase_s + (2 * number + 1) * PERIOD_S / 2)
        ) as exchange:
            exchange.start()
            while not (quitting.is_set() and guard.state == "idle"):
                pacer.wait()
                statuses, message = exchange.heard(), commands.take()
                with lock:
                    now = time.monotonic()
                    for heard in statuses:
                        guard.hear(heard, now)
                    if quitting.is_set() and guard.state == "following":
                        guard.trip(now, "dead node", "its driver was shut down")
                    guard.tick(now, message and reader.read(message))
                if guard.fault is not fault:
                    fault = guard.fault
                    exchange.hurry()


def main() -> None:
    graph.run("driver", drive)


if __name__ == "__main__":
    main()
