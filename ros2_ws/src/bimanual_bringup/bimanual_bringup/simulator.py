"""The MuJoCo robot's node, with a guard for each device.

It owns the clock: each step waits for the replay node's answer to the last, so a busy machine only slows it down.
"""

import threading
import time
from functools import partial

from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from sensor_msgs.msg import JointState

from bimanual_bringup import graph
from bimanual_bringup.settings import COMMANDS, OBJECTS, Settings
from bimanual_deployment import wire
from bimanual_deployment.guard import Guard
from bimanual_deployment.messages import NO_STREAM, REPLAY, Command, ReplayStatus, Status
from bimanual_deployment.simulated import SimulatedLink, SimulatedRobot

PATIENCE_S = 3.0
"""Of real time. After that the simulation runs on unanswered, and its guards do what a robot's would."""
REPEAT_S, POLL_S = 0.05, 0.0005


class Simulator:
    def __init__(self, node: Node, settings: Settings) -> None:
        cell, self._epoch_s = settings.robot, time.time() - time.monotonic()
        self._robot = robot = SimulatedRobot(cell, settings.run.reference.demonstration, time.monotonic())
        self._guards = [Guard(cell, d, partial(SimulatedLink, d, robot), "sim", robot.now) for d in cell.devices]
        self._readers = [wire.CommandReader(device) for device in cell.devices]
        self._replay, self._commands = graph.StatusInbox(node, REPLAY), graph.Inbox(node, JointState, COMMANDS, 1)
        self._outboxes = [graph.StatusOutbox(node, device.name) for device in cell.devices]
        self._objects = node.create_publisher(PoseArray, OBJECTS, 16)
        self._stream, self._heartbeat, self._answering, self._due = NO_STREAM, 0.0, False, 0.0

    def step(self) -> None:
        robot, asked = self._robot, self._robot.now
        statuses = [guard.status() for guard in self._guards]
        self._ask()
        robot.step()
        self._objects.publish(wire.pack_poses(round((asked + self._epoch_s) * 1e9), *robot.object_poses()))
        self._due = max(self._due + robot.timestep, time.monotonic())
        time.sleep(max(0.0, self._due - time.monotonic()))
        commands = self._answer(asked)
        replays = [status for status in graph.drain([self._replay]) if isinstance(status, ReplayStatus)]
        for status in replays:
            if status.stream > self._stream and status.outcome is None:
                self._stream = status.stream
                robot.lay_table(cleared=status.rehearsal)
        for guard, command in zip(self._guards, commands, strict=True):
            for heard in list[Status]((*statuses, *replays)):
                guard.hear(heard, robot.now)
            guard.tick(robot.now, command)

    def _ask(self) -> None:
        for guard, outbox in zip(self._guards, self._outboxes, strict=True):
            outbox.tell(guard.status())
        self._asked_at = time.monotonic()

    def _answer(self, asked: float) -> list[Command] | list[None]:
        commands: list[Command] | list[None] = [None] * len(self._guards)
        deadline = time.monotonic() + PATIENCE_S
        while True:
            if message := self._commands.take():
                commands = read = [reader.read(message) for reader in self._readers]
                if read[0].heartbeat > self._heartbeat:
                    self._heartbeat, self._answering = read[0].heartbeat, True
            self._answering &= time.monotonic() < deadline
            if self._heartbeat >= asked or not self._answering:
                return commands
            if time.monotonic() - self._asked_at > REPEAT_S:
                self._ask()
            time.sleep(POLL_S)


def simulate(node: Node, settings: Settings, quitting: threading.Event) -> None:
    simulator = Simulator(node, settings)
    while not quitting.is_set():
        simulator.step()


def main() -> None:
    graph.run("simulator", simulate)


if __name__ == "__main__":
    main()
