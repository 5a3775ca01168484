"""The recorder node: each replay's log and report."""

import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseArray
from rclpy.node import Node

from bimanual_bringup import graph
from bimanual_bringup.settings import OBJECTS, Settings
from bimanual_deployment.messages import RECORDER, REPLAY
from bimanual_deployment.recording import Recorder

POLL_S = 0.05
BACKLOG = 1000
"""Messages kept while the disk or the machine holds this node up."""
PARTING_S = 2.0
"""How long it goes on logging after Ctrl-C, while the robot stops."""


def record(node: Node, settings: Settings, quitting: threading.Event) -> None:
    others = [graph.StatusInbox(node, name, BACKLOG) for name in (REPLAY, *(d.name for d in settings.robot.devices))]
    outbox, objects = graph.StatusOutbox(node, RECORDER), graph.Inbox(node, PoseArray, OBJECTS, BACKLOG, raw=False)
    graph.raise_threads(but=threading.get_native_id())
    recorder = Recorder(Path(settings.logs), settings.run, settings.execution, settings.robot, settings.hardware)
    wanted_at = now = time.monotonic()
    with closing(recorder):
        while not quitting.is_set() or (recorder.status().stream and now - wanted_at < PARTING_S):
            time.sleep(POLL_S)
            now = time.monotonic()
            wanted_at = wanted_at if quitting.is_set() else now
            for status in sorted(graph.drain(others), key=lambda status: getattr(status, "stamp", now)):
                recorder.hear(status, now)
            while message := objects.take():
                stamp, poses = message.header.stamp, message.poses
                pos = np.array([(p.position.x, p.position.y, p.position.z) for p in poses])
                quat = np.array([(p.orientation.w, p.orientation.x, p.orientation.y, p.orientation.z) for p in poses])
                recorder.see(stamp.sec + stamp.nanosec / 1e9 - recorder.epoch_s, pos, quat)
            with graph.raised():
                outbox.tell(recorder.status())
            for report in recorder.poll(now):
                node.get_logger().info(report)
    for report in recorder.poll(now):
        node.get_logger().info(report)


def main() -> None:
    graph.run("recorder", record)


if __name__ == "__main__":
    main()
