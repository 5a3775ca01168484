"""The processes that a launch file would start, and an operator's view of them."""

import subprocess
import sys
import time

import rclpy
from bimanual_bringup.graph import best_effort
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import Trigger

PATIENCE_S = 120


class RunningRig:
    def __init__(self, processes):
        self.processes = {
            name: subprocess.Popen([sys.executable, "-m", f"{each.package}.{each.executable}", *each.arguments])
            for name, each in processes.items()
        }
        self.context = rclpy.Context()
        self.context.init()
        self.node = rclpy.create_node("operator", context=self.context)
        self._executor = SingleThreadedExecutor(context=self.context)
        self._executor.add_node(self.node)

    def close(self):
        for process in self.processes.values():
            process.terminate()
        self._executor.shutdown()
        self.node.destroy_node()
        self.context.shutdown()
        assert [process.wait(PATIENCE_S) for process in self.processes.values()] == [0] * len(self.processes)

    def listen(self, kind, topic, qos=None):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, qos or best_effort(50))
        return heard

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline
            assert all(process.poll() is None for process in self.processes.values()), "A node has ended."
            self._executor.spin_once(0.02)
        return result

    def call(self, name, kind=Trigger, request=None):
        client = self.node.create_client(kind, name)
        self.until(client.service_is_ready)
        answer = client.call_async(request or kind.Request())
        self.until(answer.done)
        self.node.destroy_client(client)
        return answer.result()
