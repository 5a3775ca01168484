"""Writes a take: MCAP in the ROS 2 profile (docs/capture.md). Whatever part of it reaches the disk can be read."""

import json
from collections.abc import Sequence
from typing import IO

from bimanual_core.cameras import Rig, rig_to_dict
from bimanual_core.recording import cdr
from bimanual_core.recording.mcap_writer import McapWriter

VERSION = 1
START, END = "bimanual.take", "bimanual.take.end"
"""The names of the metadata records."""
EVENTS = "/capture/events"


def image_topic(camera: str) -> str:
    return f"/cameras/{camera}/image/compressed"


def info_topic(camera: str) -> str:
    return f"/cameras/{camera}/camera_info"


def world_frame(rig: Rig | None) -> str:
    return "table" if rig is None or rig.on_table else "rig"


class TakeWriter:
    def __init__(self, file: IO[bytes], name: str, cameras: Sequence[str], rig: Rig | None, start_ns: int) -> None:
        self._cameras, self._schemas = cameras, dict[str, int]()
        self._writer = McapWriter(file, "ros2")
        about = {"version": VERSION, "name": name, "cameras": list(cameras), "rig": rig and rig_to_dict(rig)}
        self._writer.metadata(START, {key: json.dumps(value) for key, value in about.items()})
        self._images = [self._channel(image_topic(camera), cdr.IMAGE) for camera in cameras]
        self._events = self._channel(EVENTS, cdr.STRING)
        if rig:
            for camera in rig.cameras:
                channel = self._channel(info_topic(camera.name), cdr.CAMERA_INFO)
                self._writer.message(channel, start_ns, cdr.pack_camera_info(start_ns, camera))
            channel = self._channel("/tf_static", cdr.TRANSFORMS)
            self._writer.message(channel, start_ns, cdr.pack_transforms(start_ns, world_frame(rig), rig.cameras))
        self.flush()

    def frame(self, camera: int, stamp_ns: int, image: bytes) -> None:
        self._writer.message(
            self._images[camera], stamp_ns, cdr.image_head(stamp_ns, self._cameras[camera], image), image
        )

    def event(self, stamp_ns: int, text: str) -> None:
        """A sentence on something that went wrong. It becomes one of the Recording's notes."""
        self._writer.message(self._events, stamp_ns, cdr.pack_string(text))

    def flush(self) -> None:
        self._writer.flush()

    def finish(self, counts: object) -> None:
        self.flush()
        self._writer.metadata(END, {"counts": json.dumps(counts)})
        self._writer.finish()

    def _channel(self, topic: str, kind: str) -> int:
        if kind not in self._schemas:
            self._schemas[kind] = self._writer.schema(kind, "ros2msg", cdr.schema(kind))
        return self._writer.channel(topic, "cdr", self._schemas[kind], {"offered_qos_profiles": ""})
