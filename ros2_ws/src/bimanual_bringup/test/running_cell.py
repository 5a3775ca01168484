"""Real node processes, wired directly, and an operator's view of them."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import rclpy
from bimanual_bringup import graph
from bimanual_bringup.processes import PACKAGE, processes
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import Trigger

from bimanual_deployment.messages import GuardStatus

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[3]
SHARED_MEMORY_ONLY = {
    "FASTRTPS_DEFAULT_PROFILES_FILE": str(ROOT / "docker" / "fastdds-shm.xml"),
    "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
    "ROS_DOMAIN_ID": str(102 + os.getpid() % 113),
}
NODES = ("replay", "left_arm", "right_arm", "left_hand", "right_hand")
PATIENCE_S = 90


class Operator:
    def __init__(self):
        self.context, self.processes = rclpy.Context(), {}
        self.context.init()
        self.node, self.latest = rclpy.create_node("operator", context=self.context), {}
        self._executor = SingleThreadedExecutor(context=self.context)
        self._others = [graph.StatusInbox(self.node, name) for name in NODES]
        self._executor.add_node(self.node)
        names = ("start", "rehearse", "home", "go", "pause", "resume", "stop", "reset")
        self._clients = {name: self.node.create_client(Trigger, f"/replay/{name}") for name in names}

    def close(self):
        self._executor.shutdown()
        self.node.destroy_node()
        self.context.shutdown()

    @property
    def guards(self):
        return {name: status for name, status in self.latest.items() if isinstance(status, GuardStatus)}

    @property
    def replay(self):
        return self.latest["replay"]

    def until(self, condition, seconds=PATIENCE_S):
        deadline = time.monotonic() + seconds
        while True:
            time.sleep(0.02)
            self._executor.spin_once(0)
            assert all((process.poll() or 0) <= 0 for process in self.processes.values()), "A node has failed."
            self.latest |= {status.name: status for status in graph.drain(self._others)}
            if "replay" in self.latest and (result := condition()):
                return result
            assert time.monotonic() < deadline, self.latest

    def call(self, name):
        return self.call_together(name)[0]

    def call_together(self, *names):
        self.until(lambda: all(self._clients[name].service_is_ready() for name in names))
        futures = [self._clients[name].call_async(Trigger.Request()) for name in names]
        self.until(lambda: all(future.done() for future in futures))
        return [future.result() for future in futures]

    def start(self, request="start"):
        """As soon as the nodes are ready."""
        deadline = time.monotonic() + PATIENCE_S
        while not (response := self.call(request)).success:
            assert response.message.startswith("Not ready") and time.monotonic() < deadline, response.message  # noqa: PT018
            time.sleep(0.1)
        return response.message

    def reach(self, phase):
        self.until(lambda: self.replay.phase == phase or self.replay.fault)
        assert self.replay.phase == phase, self.replay.message

    def report(self, logs, known=()):
        """Of the one replay whose folder is not among `known`."""
        (path,) = self.until(lambda: [p for p in Path(logs).glob("*/report.json") if p.parent not in known])
        return json.loads(path.read_text()), path.parent


class RunningCell(Operator):
    def __init__(self, settings, scratch, scripts=None, without=()):
        """`scripts` replaces executables, by name, with arguments for Python."""
        super().__init__()
        self._scratch, self._scripts, self._stack = scratch, scripts or {}, ExitStack()
        self._described = processes(settings, scratch)
        for name in self._described.keys() - set(without):
            self.spawn(name)

    def spawn(self, name):
        self.trouble(name, "")
        package, executable, arguments, prefix = self._described[name]
        if package == PACKAGE:
            command = [sys.executable, *self._scripts.get(executable, ["-m", f"{PACKAGE}.{executable}"])]
        else:
            from ament_index_python import get_package_prefix

            command = [*(prefix or "").split(), Path(get_package_prefix(package), "lib", package, executable)]
        paths = [HERE, ROOT / "tests" / "deployment", *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        environment = {"TROUBLE": str(self._scratch / name), "PYTHONPATH": os.pathsep.join(map(str, paths))}
        self.processes[name] = process = subprocess.Popen([*command, *arguments], env=os.environ | environment)
        self._stack.callback(_end, process)

    def trouble(self, name, trouble):
        (self._scratch / name).touch()
        with (self._scratch / name).open("r+") as file:
            file.write(trouble.ljust(32))

    def close(self):
        for process in self.processes.values():
            process.terminate()
        self._stack.close()
        super().close()


def _end(process):
    try:
        process.wait(15)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        raise
