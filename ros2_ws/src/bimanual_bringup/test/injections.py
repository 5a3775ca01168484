"""Faults for a RunningCell whose drivers are faulty_driver.py, and how long each takes to stop the robot."""

import time
from pathlib import Path
from typing import NamedTuple

SCRIPTS = {"driver": [str(Path(__file__).with_name("faulty_driver.py"))]}


class Injection(NamedTuple):
    process: str
    trouble: str
    kind: str
    timeouts: int = 0
    """The detection threshold is this many timeouts after the injection."""


FAULTS = {
    "NaN": Injection("right_arm", "nan", "not a number"),
    "missing joint": Injection("left_hand", "missing", "missing joint"),
    "limit": Injection("left_arm", "range", "limit"),
    "jump": Injection("left_arm", "jump", "jump"),
    "stale state": Injection("right_hand", "stale", "stale state", 1),
    "stuck joint": Injection("left_arm", "stuck", "stuck joint"),
    "tracking error": Injection("right_arm", "pushed", "tracking error"),
    "excess force": Injection("left_arm", "force", "excess force"),
    "protective stop": Injection("right_arm", "protective", "device fault"),
    "lost link": Injection("left_hand", "unplugged", "lost link"),
    "kill -9 of an arm's driver": Injection("left_arm", "kill", "dead node", 1),
    "kill -9 of the replay node": Injection("replay", "kill", "dead node", 1),
}
KILLED_MANAGER = Injection("controller_manager", "kill", "dead node", 1)


def inject(cell, injection, timeout_s):
    """Seconds from the detection threshold until the last living guard began to stop, and the guards at rest."""
    cell.start()
    cell.reach("task")
    cell.until(lambda: cell.replay.task_s > 0.2)
    if injection.trouble == "kill":
        injected = time.monotonic()  # Beforehand: the dying process can keep this one off its core.
        cell.processes[injection.process].kill()
    else:
        cell.trouble(injection.process, injection.trouble)
        injected = time.monotonic()
    threshold = injected + injection.timeouts * timeout_s
    living = [name for name in cell.guards if injection.trouble != "kill" or name != injection.process]
    cell.until(lambda: all(cell.guards[name].fault and cell.guards[name].state == "idle" for name in living))
    guards = [cell.guards[name] for name in living]
    first = min((guard.fault for guard in guards), key=lambda fault: fault.at)
    assert first.kind == injection.kind, first
    if injection.trouble == "stuck":  # Only the guard knows when the motion had left the joint far enough behind.
        threshold = first.at
    return max(guard.stopped_at for guard in guards) - threshold, guards


def recover(cell, injection):
    cell.trouble(injection.process, "")
    if injection.trouble == "kill":
        cell.processes[injection.process].wait()
        cell.spawn(injection.process)
        if injection.process == "controller_manager":
            cell.spawn("spawner")
    began = time.monotonic()
    cell.until(lambda: cell.replay.stamp > began and cell.replay.fault)
    cell.until(lambda: all(guard.stamp > began for guard in cell.guards.values()))


def reset(cell):
    began = time.monotonic()
    cell.until(lambda: all((guard.heartbeat or 0) > began for guard in cell.guards.values()))
    assert cell.call("reset").success
    cell.until(lambda: not cell.replay.fault and not any(guard.fault for guard in cell.guards.values()))
