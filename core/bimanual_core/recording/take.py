"""Opens a take, whole or cut off."""

import json
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from mcap.records import Channel, Metadata

from bimanual_core.arrays import Ints
from bimanual_core.cameras import Rig, rig_from_dict
from bimanual_core.errors import InputError
from bimanual_core.reading import check_version, parsing
from bimanual_core.recording import cdr, images
from bimanual_core.recording.assembly import assemble
from bimanual_core.recording.mcap_scan import Place, read_message, scan
from bimanual_core.recording.recording import Recording
from bimanual_core.recording.take_writer import END, EVENTS, START, VERSION, image_topic
from bimanual_core.video import Image


@dataclass(frozen=True, eq=False)
class TakeView:
    path: Path
    places: Ints
    """(N, 3) a Place for each frame."""
    size: tuple[int, int] = (1, 1)

    def compressed(self, numbers: Sequence[int]) -> Iterator[bytes]:
        for message in _messages(self.path, self.places[list(numbers)]):
            try:
                yield cdr.unpack_image(message)[1]
            except struct.error:
                yield b""

    def read(self, numbers: Sequence[int], size: tuple[int, int], gray: bool) -> Iterator[Image | None]:
        return (images.decode(BytesIO(image), size, gray) for image in self.compressed(numbers))


def open_take(path: Path, rig: Rig | None, calibrated: bool) -> Recording:
    with parsing(path, "a take"):
        metadata, messages = _index(path)
        if START not in metadata:
            raise InputError(path, "it is not a take", "Play it into the capture node as topics, and record a take")
        about = metadata[START]
        check_version(path, about, VERSION)
        if rig is None and calibrated and about["rig"]:
            rig = rig_from_dict(about["rig"], path)
        notes = [cdr.unpack_string(message) for message in _messages(path, messages[EVENTS][:, 1:])]
        found = {name: _view(path, messages[image_topic(name)], END in metadata) for name in about["cameras"]}
    views = {name: each for name, each in found.items() if each}
    notes += [f"camera {name} has no frame" for name in found if name not in views]
    origin = min((stamps[0] for _, stamps in views.values()), default=0)
    times = [(stamps - origin) / 1e9 for _, stamps in views.values()]
    recording = assemble(path, list(views), [view for view, _ in views.values()], times, rig, notes)
    if END in metadata:
        return recording
    cut = f"the take was cut off after {recording.times[-1]:.2f} s, and whatever followed is missing"
    return replace(recording, notes=(cut, *recording.notes))


def _index(path: Path) -> tuple[dict[str, dict[str, Any]], dict[str, Ints]]:
    """Our metadata records, and for each topic a row a message: its stamp and its Place."""
    metadata, topics, rows = {}, {}, defaultdict[int, "array[int]"](lambda: array("q"))
    with path.open("rb", buffering=256) as file:
        for record in scan(file):
            if isinstance(record, Metadata):
                if record.name in (START, END):
                    metadata[record.name] = {key: json.loads(value) for key, value in record.metadata.items()}
            elif isinstance(record, Channel):
                topics[record.id] = record.topic
            else:
                rows[record.channel].extend((record.stamp_ns, *record.place))
    messages = {topic: np.array(rows[channel], np.int64).reshape(-1, 4) for channel, topic in topics.items()}
    return metadata, defaultdict(lambda: np.empty((0, 4), np.int64), messages)


def _view(path: Path, rows: Ints, finished: bool) -> tuple[TakeView, Ints] | None:
    if not finished and any(message.endswith(b"\0") for message in _messages(path, rows[-1:, 1:])):
        rows = rows[:-1]  # A power cut can leave zeros in place of a frame's end.
    stamps, firsts = np.unique(rows[:, 0], return_index=True)
    view = TakeView(path, rows[firsts, 1:])
    for image in view.compressed(range(len(stamps))):
        with suppress(OSError):
            return replace(view, size=images.upright_size(BytesIO(image))), stamps
    return None


def _messages(path: Path, places: Ints) -> Iterator[bytes]:
    with parsing(path, "a take"), path.open("rb", buffering=0) as file:
        for place in places:
            yield read_message(file, Place(*place.tolist()))
