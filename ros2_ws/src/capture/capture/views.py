"""The newest synchronised images of the live cameras, from the capture node's topics."""

import threading
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

from bimanual_bringup.graph import Inbox
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage

from bimanual_core.cameras import Camera
from bimanual_core.errors import InputError
from bimanual_core.recording import cdr
from bimanual_core.recording.assembly import fit_rig
from bimanual_core.recording.images import decode, upright_size
from bimanual_core.recording.take_writer import image_topic
from bimanual_core.video import Image
from bimanual_deployment.capture.frames import Frame
from bimanual_deployment.capture.rig_file import Setup
from bimanual_deployment.capture.sets import FrameSet, Synchroniser

POLL_S, BACKLOG = 0.002, 3


class Moment(NamedTuple):
    stamp_ns: int
    cameras: tuple[Camera, ...]
    files: list[bytes | None]

    def images(self, gray: bool = False) -> list[Image | None]:
        pairs = zip(self.cameras, self.files, strict=True)
        return [decode(BytesIO(file), camera.size, gray) if file else None for camera, file in pairs]


def moments(node: Node, setup: Setup, quitting: threading.Event) -> Iterator[Moment]:
    """A caller that is slower than the cameras gets the newest of the fullest sets that are waiting."""
    if setup.rig is None or len(setup.live) < 2:
        raise InputError(setup.path, "live tracking needs two calibrated cameras", "See docs/capture.md")
    names, cameras = [setup.rig.names[camera] for camera in setup.live], None
    inboxes = [Inbox(node, CompressedImage, image_topic(name), BACKLOG) for name in names]
    synchroniser = Synchroniser(len(names), min(setup.rates[name] for name in names))
    sizes = dict[int, tuple[int, int]]()
    while not quitting.wait(POLL_S):
        frames = [(Frame(*cdr.unpack_image(m)), k) for k, inbox in enumerate(inboxes) for m in iter(inbox.take, None)]
        sets: list[FrameSet] = [each for frame, k in sorted(frames) for each in synchroniser.add(k, frame)]
        if cameras is None:
            sizes |= {k: upright_size(BytesIO(frame.image)) for frame, k in frames}
            if len(sizes) == len(names):
                cameras = fit_rig(setup.path, setup.rig, names, [sizes[k] for k in sorted(sizes)]).cameras
        elif sets:
            stamp_ns, files = max(reversed(sets), key=lambda each: sum(map(bool, each.images)))
            yield Moment(stamp_ns, cameras, files)
