"""One replay's MCAP file, in the ROS 2 profile."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from mcap.writer import Writer

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell
from bimanual_deployment import wire
from bimanual_deployment.messages import GuardStatus, ReplayStatus, encode_status

FLUSH_S = 0.25
"""The most that a kill of the recorder loses."""


class Log:
    def __init__(self, path: Path, cell: Cell, about: Mapping[str, str], epoch_s: float) -> None:
        """`epoch_s` turns the nodes' clock into Unix time."""
        self._file, self._epoch_s, self._flushed = path.open("xb"), epoch_s, 0.0
        self._writer = Writer(self._file)
        self._writer.start("ros2", "bimanual")
        self._writer.add_metadata("replay", dict(about))
        self._joints = {device.name: wire.JointStateWriter(device.joint_names) for device in cell.devices}
        topics = {f"/{name}/{what}": wire.JOINT_STATE for name in self._joints for what in ("commanded", "measured")}
        topics |= {"/status": wire.STRING, "/events": wire.STRING, "/object_poses": wire.POSE_ARRAY}
        kinds = dict.fromkeys(topics.values())
        schemas = {kind: self._writer.register_schema(kind, "ros2msg", wire.schema(kind)) for kind in kinds}
        register, qos = self._writer.register_channel, {"offered_qos_profiles": ""}
        self._channels = {topic: register(f"/bimanual{topic}", "cdr", schemas[k], qos) for topic, k in topics.items()}

    def status(self, status: GuardStatus | ReplayStatus) -> None:
        stamp_ns = self._ns(status.stamp)
        self._add("/status", stamp_ns, wire.pack_string(encode_status(status)))
        if isinstance(status, GuardStatus):
            for what, angles in (("commanded", status.sent), ("measured", status.measured)):
                if angles:
                    message = self._joints[status.name].pack(stamp_ns, np.array(angles, float))
                    self._add(f"/{status.name}/{what}", stamp_ns, message)
        if status.stamp - self._flushed > FLUSH_S:
            self._flushed = status.stamp
            self._writer.flush()  # type: ignore[no-untyped-call]

    def event(self, stamp: float, text: str) -> None:
        self._add("/events", self._ns(stamp), wire.pack_string(text.encode()))

    def objects(self, stamp: float, pos: Floats, quat: Floats) -> None:
        self._add("/object_poses", self._ns(stamp), wire.pack_poses(self._ns(stamp), pos, quat))

    def close(self) -> None:
        with self._file:
            self._writer.finish()  # type: ignore[no-untyped-call]

    def _ns(self, stamp: float) -> int:
        return round((stamp + self._epoch_s) * 1e9)

    def _add(self, topic: str, stamp_ns: int, message: bytes) -> None:
        self._writer.add_message(self._channels[topic], stamp_ns, message, stamp_ns)
