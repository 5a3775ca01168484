"""The ROS 2 messages of a take, as little-endian CDR, so that takes are written and read without ROS."""

import struct
from collections.abc import Sequence

import numpy as np

from bimanual_core.cameras import Camera
from bimanual_core.cells.frames import to_quat

IMAGE, CAMERA_INFO = "sensor_msgs/msg/CompressedImage", "sensor_msgs/msg/CameraInfo"
TRANSFORMS, STRING = "tf2_msgs/msg/TFMessage", "std_msgs/msg/String"
_LITTLE_ENDIAN = b"\0\1\0\0"
_FIELDS = {
    "builtin_interfaces/Time": "int32 sec,uint32 nanosec",
    "std_msgs/Header": "builtin_interfaces/Time stamp,string frame_id",
    "std_msgs/String": "string data",
    "sensor_msgs/CompressedImage": "std_msgs/Header header,string format,uint8[] data",
    "sensor_msgs/RegionOfInterest": "uint32 x_offset,uint32 y_offset,uint32 height,uint32 width,bool do_rectify",
    "sensor_msgs/CameraInfo": "std_msgs/Header header,uint32 height,uint32 width,string distortion_model,float64[] d,"
    "float64[9] k,float64[9] r,float64[12] p,uint32 binning_x,uint32 binning_y,sensor_msgs/RegionOfInterest roi",
    "geometry_msgs/Vector3": "float64 x,float64 y,float64 z",
    "geometry_msgs/Quaternion": "float64 x,float64 y,float64 z,float64 w",
    "geometry_msgs/Transform": "geometry_msgs/Vector3 translation,geometry_msgs/Quaternion rotation",
    "geometry_msgs/TransformStamped": "std_msgs/Header header,string child_frame_id,geometry_msgs/Transform transform",
    "tf2_msgs/TFMessage": "geometry_msgs/TransformStamped[] transforms",
}


def schema(kind: str) -> bytes:
    """A message's definition, followed by those that it uses."""
    names = [kind.replace("/msg/", "/")]
    for name in names:
        used = (field.split()[0].removesuffix("[]") for field in _FIELDS[name].split(","))
        names.extend(each for each in used if each in _FIELDS and each not in names)
    texts = [(f"{'=' * 80}\nMSG: {name}\n" if name != names[0] else "") + _FIELDS[name] + "\n" for name in names]
    return "".join(texts).replace(",", "\n").encode()


class _Message:
    def __init__(self) -> None:
        self.body = _LITTLE_ENDIAN

    def put(self, code: str, *values: float) -> "_Message":
        self.body += bytes((4 - len(self.body)) % struct.calcsize(code)) + struct.pack(f"<{len(values)}{code}", *values)
        return self

    def text(self, text: str) -> "_Message":
        encoded = text.encode(errors="replace") + b"\0"
        self.put("I", len(encoded)).body += encoded
        return self

    def header(self, stamp_ns: int, frame: str) -> "_Message":
        return self.put("I", *divmod(stamp_ns, 10**9)).text(frame)


def pack_string(text: str) -> bytes:
    return _Message().text(text).body


def unpack_string(message: bytes) -> str:
    return message[8 : 7 + struct.unpack_from("<I", message, 4)[0]].decode(errors="replace")


def image_head(stamp_ns: int, frame: str, image: bytes) -> bytes:
    """What comes before the JPEG or PNG file in its message."""
    kind = "png" if image.startswith(b"\x89PNG") else "jpeg"
    return _Message().header(stamp_ns, frame).text(kind).put("I", len(image)).body


def unpack_image(message: bytes) -> tuple[int, bytes]:
    """The stamp in nanoseconds, and the JPEG or PNG file."""
    seconds, nanoseconds, length = struct.unpack_from("<III", message, 4)
    at = 12
    for _ in ("frame", "format"):
        at += 4 + length + -length % 4
        (length,) = struct.unpack_from("<I", message, at)
    return seconds * 10**9 + nanoseconds, message[at + 4 : at + 4 + length]


def pack_camera_info(stamp_ns: int, camera: Camera) -> bytes:
    message = _Message().header(stamp_ns, camera.name).put("I", *camera.size[::-1])
    message.text("plumb_bob" if len(camera.distortion) == 5 else "rational_polynomial").put("I", len(camera.distortion))
    message.put("d", *camera.distortion, *camera.matrix.flat, *np.eye(3).flat, *(camera.matrix @ np.eye(3, 4)).flat)
    return message.put("I", *[0] * 6).put("B", 0).body


def pack_transforms(stamp_ns: int, world: str, cameras: Sequence[Camera]) -> bytes:
    message = _Message().put("I", len(cameras))
    for camera in cameras:
        xyzw = np.roll(to_quat(camera.camera_from_world[:3, :3].T), -1)
        message.header(stamp_ns, world).text(camera.name).put("d", *camera.position, *xyzw)
    return message.body
