"""A Video4Linux camera, through FFmpeg's device reader."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from bimanual_core.video import encode_jpeg
from bimanual_deployment.capture.frames import CameraError, Frame, from_monotonic, now_ns

FORMATS = ("mjpeg", "yuyv422", "uyvy422", "nv12", "gray", "rgb24", "bgr24")
_CLOCK_GAP_NS = 60 * 10**9


@dataclass(frozen=True)
class V4l2Source:
    device: Path
    size: tuple[int, int]
    fps: float
    format: str = "mjpeg"

    def frames(self, quitting: threading.Event) -> Iterator[Frame]:
        options = {"input_format": self.format, "video_size": "{}x{}".format(*self.size), "framerate": str(self.fps)}
        with av.open(str(self.device), format="v4l2", options=options) as container:
            yield from device_frames(container, self.size, quitting)


def device_frames(
    container: av.container.InputContainer, size: tuple[int, int], quitting: threading.Event
) -> Iterator[Frame]:
    """Motion JPEG is passed on as it comes. The stamps are the kernel's."""
    stream = container.streams.video[0]
    if (stream.width, stream.height) != size:  # A driver picks the nearest mode without failing.
        raise CameraError("it offers {}x{} in place of {}x{}".format(stream.width, stream.height, *size))
    for packet in container.demux(stream):
        if quitting.is_set():
            return
        if not packet.size or packet.pts is None or packet.is_corrupt:
            continue
        stamp_ns = from_monotonic(round(packet.pts * (packet.time_base or 0) * 10**9))
        if abs(stamp_ns - now_ns()) > _CLOCK_GAP_NS:  # A loopback device may stamp by any clock.
            stamp_ns = now_ns()
        if stream.codec_context.name == "mjpeg":
            yield Frame(stamp_ns, bytes(packet))
        else:
            for picture in packet.decode():
                yield Frame(stamp_ns, encode_jpeg(np.asarray(picture.to_ndarray(format="rgb24"), np.uint8)))
    raise CameraError("its stream has ended")
