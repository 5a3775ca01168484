"""A worker's loop. The settings come as JSON in the first argument, and the pipes carry one JSON value a line.

In: [angles, time sent] or "stop". The input's end, as when the parent dies, stops the device and ends the worker.
Out: [angles, stamp, force, speed scale, fault] for each new state, and {"cause", "remedy"} as last words.
"""

from __future__ import annotations

import contextlib
import json
import math
import os
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, Protocol

OLDEST_TARGET_S = 0.1
HUNG_S = 2
"""A worker ends when its SDK keeps it for this long, so that none lingers, to wake up later with an old command."""


class UnusableError(Exception):
    def __init__(self, cause: str, remedy: str = "Check its cable and power") -> None:
        super().__init__(cause)
        self.remedy = remedy


class State(NamedTuple):
    position: list[float]
    force_n: float = 0.0
    speed_scale: float = 1.0
    fault: str | None = None


class Machine(Protocol):
    def idle_s(self) -> float:
        """How long the loop may wait for a command before it polls again."""

    def poll(self) -> State | None:
        """A state only if it is new."""

    def send(self, target: list[float]) -> None: ...

    def stop(self, for_good: bool) -> None: ...

    def close(self) -> None: ...


def is_drift(force_n: float, max_force_n: float | None) -> bool:
    """Whether to zero a wrist's sensor at opening. A force over the limit is more likely a contact, and stays seen."""
    return max_force_n is None or force_n < max_force_n


def serve(connect: Callable[..., Machine]) -> NoReturn:
    # SDKs print to standard output.
    reports = os.dup(1)
    os.dup2(2, 1)
    try:
        machine = connect(**json.loads(sys.argv[1]))
        os.set_blocking(reports, False)
        _run(machine, reports)
        signal.alarm(HUNG_S)
        machine.close()
    except (UnusableError, RuntimeError) as error:
        reason = error if isinstance(error, UnusableError) else UnusableError(str(error))
        _report(reports, {"cause": str(reason), "remedy": reason.remedy})
    except Exception:
        traceback.print_exc()
    # At once: no SDK thread may live on to reconnect, and no destructor may change the device's mode.
    os._exit(0)


def _run(machine: Machine, reports: int) -> None:
    unfinished, fault = b"", None
    while True:
        signal.alarm(HUNG_S)
        commands = []
        if select.select([0], [], [], machine.idle_s())[0]:
            received = os.read(0, 65536)
            if not received:
                return
            *lines, unfinished = (unfinished + received).split(b"\n")
            commands = [json.loads(line) for line in lines]
        if not fault:
            _obey(machine, commands)
        state = machine.poll()
        if state and not math.isfinite(sum(state.position) + state.force_n + state.speed_scale):
            raise UnusableError("its state is not finite")
        if state and state.fault and not fault:
            fault = state.fault
            machine.stop(for_good=True)
        if state:
            _report(reports, [state.position, time.monotonic(), state.force_n, state.speed_scale, fault])


def _obey(machine: Machine, commands: list[Any]) -> None:
    for index, command in enumerate(commands):
        if command == "stop":
            machine.stop(for_good=False)
        # After a stall only a stream's newest target counts, and not even that if it is old.
        elif commands[index + 1 : index + 2] in ([], ["stop"]) and time.monotonic() - command[1] < OLDEST_TARGET_S:
            machine.send(command[0])


def _report(reports: int, report: Any) -> None:
    # A line this short goes into a pipe whole or not at all.
    with contextlib.suppress(BlockingIOError, BrokenPipeError):
        os.write(reports, json.dumps(report).encode() + b"\n")
