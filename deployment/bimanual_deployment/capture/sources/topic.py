"""A camera that another ROS node drives. The capture node passes its messages in."""

import queue
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from bimanual_core.video import encode_jpeg
from bimanual_deployment.capture.frames import CameraError, Frame, now_ns

MAX_SKEW_S = 5
BACKLOG = 30
# OpenCV names a Bayer pattern by its second row, and ROS by its first.
_CHANNELS_AND_CONVERSION = {
    "mono8": (1, None),
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
}


class TopicSource:
    def __init__(self, topic: str) -> None:
        self.topic = topic
        self._messages = queue.Queue[tuple[int, Any]](BACKLOG)

    def put(self, message: Any) -> None:
        """A sensor_msgs Image or CompressedImage. One that finds no room shows as a dropped frame."""
        with suppress(queue.Full):
            self._messages.put_nowait((now_ns(), message))

    def frames(self, quitting: threading.Event) -> Iterator[Frame]:
        while not quitting.is_set():
            try:
                arrival_ns, message = self._messages.get(timeout=0.1)
            except queue.Empty:
                continue
            stamp_ns = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
            if (skew_s := abs(stamp_ns - arrival_ns) / 1e9) > MAX_SKEW_S:
                raise CameraError(f"the stamps on {self.topic} are {skew_s:.0f} s from this machine's clock")
            yield Frame(stamp_ns, _encoded(message) if hasattr(message, "encoding") else bytes(message.data))


def _encoded(message: Any) -> bytes:
    if message.encoding not in _CHANNELS_AND_CONVERSION:
        raise CameraError(f"its encoding {message.encoding!r:.40} is not one of {', '.join(_CHANNELS_AND_CONVERSION)}")
    channels, conversion = _CHANNELS_AND_CONVERSION[message.encoding]
    rows = np.frombuffer(message.data, np.uint8).reshape(message.height, message.step)[:, : message.width * channels]
    image = rows if channels == 1 else rows.reshape(message.height, message.width, channels)
    return encode_jpeg(image if conversion is None else np.asarray(cv2.cvtColor(image, conversion), np.uint8))
