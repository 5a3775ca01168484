"""The monitor node: progress, diagnostics, RViz markers, and ros2_control's description and joint states.

It only watches. No motion and no stop depends on it.
"""

import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import Float32, String
from visualization_msgs.msg import MarkerArray

from bimanual_bringup import graph
from bimanual_bringup.control import control_description
from bimanual_bringup.markers import Markers
from bimanual_bringup.settings import CONTROL_DESCRIPTION, MARKERS, OBJECTS, PROGRESS, STATES, Settings
from bimanual_deployment import wire
from bimanual_deployment.messages import REPLAY, GuardStatus, RecorderStatus, ReplayStatus
from bimanual_deployment.pacing import Pacer
from bimanual_deployment.replay.track import TASK

PERIOD_S, MARKERS_S, DIAGNOSTICS_S, STALE_S = 0.02, 0.04, 0.5, 1.0


def diagnose(name: str, status: GuardStatus | ReplayStatus | None) -> DiagnosticStatus:
    level, values = DiagnosticStatus.OK, {}
    if status is None:
        level, message = DiagnosticStatus.STALE, "silent"
    elif isinstance(status, GuardStatus):
        message, values = status.state, {"force_n": status.force_n, "speed_scale": status.speed_scale}
    else:
        message, values = status.phase, {"progress": status.progress, "task_s": status.task_s, "rate": status.rate}
        if status.departure:
            level, message = DiagnosticStatus.WARN, f"not as verified: {status.departure}"
    if status:
        values |= {"missed_ticks": status.load.missed, "longest_gap_s": status.load.longest_gap_s}
        if status.fault:
            level, message = DiagnosticStatus.ERROR, str(status.fault)
    pairs = [KeyValue(key=key, value=f"{value:.6g}") for key, value in values.items()]
    return DiagnosticStatus(level=level, name=f"bimanual: {name}", message=message, hardware_id=name, values=pairs)


def watch(node: Node, settings: Settings, quitting: threading.Event) -> None:
    cell, pacer = settings.robot, Pacer(PERIOD_S)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_publisher(String, CONTROL_DESCRIPTION, latched).publish(String(data=control_description(cell)))
    states, progress = node.create_publisher(JointState, STATES, 1), node.create_publisher(Float32, PROGRESS, 1)
    diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
    view, objects = node.create_publisher(MarkerArray, MARKERS, 1), graph.Inbox(node, PoseArray, OBJECTS, 1, raw=False)
    devices = [device.name for device in cell.devices]
    others = [graph.StatusInbox(node, name, 16) for name in (REPLAY, *devices)]
    graph.raise_threads(but=threading.get_native_id())
    joint_state = wire.JointStateWriter([name for device in cell.devices for name in device.joint_names])
    latest: dict[str, tuple[float, GuardStatus | ReplayStatus]] = {}
    said, task_s, faulted_at, poses = "", 0.0, 0.0, None
    with tempfile.TemporaryDirectory(prefix="bimanual-meshes-") as meshes:
        markers = Markers(settings.run, cell, Path(meshes))
        while not quitting.is_set():
            pacer.wait()
            now = time.monotonic()
            for status in graph.drain(others):
                if not isinstance(status, RecorderStatus):
                    latest[status.name] = now, status
                    if status.fault and status.fault.source == status.name and status.fault.at > faulted_at:
                        faulted_at = status.fault.at
                        node.get_logger().error(str(status.fault))
                if isinstance(status, ReplayStatus):
                    task_s = status.task_s
                    if status.message and status.message != said:
                        node.get_logger().info(said := status.message)
            live = {name: status for name, (heard, status) in latest.items() if now - heard < STALE_S}
            guards = [last for name in devices if isinstance(last := latest.get(name, (0, None))[1], GuardStatus)]
            if len(guards) == len(devices) and all(guard.measured for guard in guards):
                measured = joint_state.pack(time.time_ns(), np.concatenate([guard.measured for guard in guards]))
                with graph.raised():
                    states.publish(measured)
            if pacer.passed(MARKERS_S):
                progress.publish(Float32(data=task_s / markers.seconds))
                poses = objects.take() or poses
                if view.get_subscription_count():
                    view.publish(markers.at(task_s, poses))
            if pacer.passed(DIAGNOSTICS_S):
                array = DiagnosticArray(status=[diagnose(name, live.get(name)) for name in (REPLAY, *devices)])
                array.header.stamp = node.get_clock().now().to_msg()
                diagnostics.publish(array)
                if isinstance(replay := live.get(REPLAY), ReplayStatus) and replay.phase == TASK:
                    node.get_logger().info(f"{replay.progress:.0%} of the task", throttle_duration_sec=2)


def main() -> None:
    graph.run("monitor", watch)


if __name__ == "__main__":
    main()
