"""The ROS 2 messages of the fast path and the log, as little-endian CDR bytes.

A client library spends more than a tick's whole budget on building a message with fifty names.
"""

import struct
from collections.abc import Sequence
from math import nan
from operator import itemgetter

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Device
from bimanual_deployment.messages import ADDRESSEE, BRAKING, HEARTBEAT, STREAM, Command, blocked_signal

_LITTLE_ENDIAN = b"\0\1\0\0"
_AFTER_STAMP, _ABSENT = 12, (nan,)
_COUNT, _STAMP = struct.Struct("<I"), struct.Struct("<iI")

_HEADER = {
    "std_msgs/Header": "builtin_interfaces/Time stamp\nstring frame_id",
    "builtin_interfaces/Time": "int32 sec\nuint32 nanosec",
}
_POSE = {
    "geometry_msgs/Pose": "geometry_msgs/Point position\ngeometry_msgs/Quaternion orientation",
    "geometry_msgs/Point": "float64 x\nfloat64 y\nfloat64 z",
    "geometry_msgs/Quaternion": "float64 x\nfloat64 y\nfloat64 z\nfloat64 w",
}
JOINT_STATE, POSE_ARRAY, STRING = "sensor_msgs/msg/JointState", "geometry_msgs/msg/PoseArray", "std_msgs/msg/String"
_FIELDS = {
    JOINT_STATE: (
        "std_msgs/Header header\nstring[] name\nfloat64[] position\nfloat64[] velocity\nfloat64[] effort",
        _HEADER,
    ),
    POSE_ARRAY: ("std_msgs/Header header\ngeometry_msgs/Pose[] poses", _HEADER | _POSE),
    STRING: ("string data", {}),
}
FRAME = "world"


def schema(kind: str) -> bytes:
    """A message's definition as a log holds it."""
    fields, parts = _FIELDS[kind]
    return "\n".join([fields, *(f"{'=' * 80}\nMSG: {name}\n{text}" for name, text in parts.items()), ""]).encode()


def pack_poses(stamp_ns: int, pos: Floats, quat: Floats) -> bytes:
    """geometry_msgs/PoseArray in the cell's frame, from wxyz quaternions."""
    head = _STAMP.pack(*divmod(stamp_ns, 10**9)) + _string(FRAME.encode()) + _COUNT.pack(len(pos))
    return _LITTLE_ENDIAN + head + bytes(-len(head) % 8) + np.hstack([pos, quat[:, [1, 2, 3, 0]]]).tobytes()


def pack_string(text: bytes) -> bytes:
    """std_msgs/String"""
    return _LITTLE_ENDIAN + _string(text)


def unpack_string(message: bytes) -> bytes:
    return message[8 : 7 + _COUNT.unpack_from(message, 4)[0]]


def pack_array(values: Floats) -> bytes:
    """std_msgs/Float64MultiArray, with an empty layout."""
    return _LITTLE_ENDIAN + struct.pack("<III4x", 0, 0, len(values)) + values.tobytes()


class JointStateWriter:
    """sensor_msgs/JointState with positions only."""

    def __init__(self, names: Sequence[str]) -> None:
        layout = _string(b"") + _COUNT.pack(len(names)) + b"".join(_string(name.encode()) for name in names)
        layout += _COUNT.pack(len(names))
        self._layout = layout + bytes(-len(layout) % 8)

    def pack(self, stamp_ns: int, position: Floats) -> bytes:
        stamp = _STAMP.pack(*divmod(stamp_ns, 10**9))
        return b"".join((_LITTLE_ENDIAN, stamp, self._layout, position.tobytes(), bytes(8)))


class CommandReader:
    """Picks one device's Command out of a JointState by name. The names are parsed again only when they change."""

    def __init__(self, device: Device) -> None:
        self._wanted = (HEARTBEAT, STREAM, BRAKING, ADDRESSEE, blocked_signal(device.name), *device.joint_names)
        self._layout = b""

    def read(self, message: bytes) -> Command:
        try:
            if not (self._layout and message.startswith(self._layout, _AFTER_STAMP)):
                self._learn(message)
            values = self._pick(self._values.unpack_from(message, self._start) + _ABSENT)
        except (struct.error, ValueError):
            return Command(nan, nan, nan, nan, nan, (), "every joint, as the message cannot be read")
        return Command._make((*values[:5], values[5:], self._missing))

    def _learn(self, message: bytes) -> None:
        if message[:2] != _LITTLE_ENDIAN[:2]:
            raise ValueError("another encoding")
        _, at = _read_string(message, _AFTER_STAMP)
        names, count, at = [], _COUNT.unpack_from(message, at)[0], at + 4
        for _ in range(count):
            name, at = _read_string(message, at)
            names.append(name)
        count, at = _COUNT.unpack_from(message, at)[0], at + 4
        # Positions that do not pair off with the names may belong to any of them.
        index = {name: number for number, name in enumerate(names)} if count == len(names) else {}
        self._pick = itemgetter(*(index.get(name, -1) for name in self._wanted))
        self._missing = next((name for name in self._wanted if name not in index), None)
        self._values, self._start = struct.Struct(f"<{len(names) if index else 0}d"), at + (4 - at) % 8
        self._layout = message[_AFTER_STAMP:at]


def _string(text: bytes) -> bytes:
    return _COUNT.pack(len(text) + 1) + text + bytes(4 - len(text) % 4)


def _read_string(message: bytes, at: int) -> tuple[str, int]:
    length = _COUNT.unpack_from(message, at)[0]
    return message[at + 4 : at + 3 + length].decode(), at + 4 + length + -length % 4
