"""Video files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from bimanual_core.arrays import Floats, Frozen, Ints
from bimanual_core.atomic import staged_file
from bimanual_core.errors import InputError
from bimanual_core.reading import parsing

Image = NDArray[np.uint8]
"""(height, width, 3) RGB."""

SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".avi", ".webm", ".mts", ".ts"}
JPEG_QUALITY = 95


def encode_jpeg(image: Image, quality: int = JPEG_QUALITY) -> bytes:
    """From RGB or gray."""
    import cv2  # Unlike Pillow, it lets other threads run meanwhile. Writing a video need not load it.

    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def write_video(frames: Iterable[Image], path: Path | str, fps: float) -> None:
    """Writes H.264 in MP4, atomically, in the pixel format that browsers play. Width and height must be even."""
    with staged_file(path) as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("h264", Fraction(fps).limit_denominator(1001), {"preset": "veryfast"})
        stream.pix_fmt = "yuv420p"
        for index, image in enumerate(frames):
            if index == 0:
                stream.height, stream.width = image.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())


@dataclass(frozen=True, eq=False)
class Video(Frozen):
    """A video file's index. Frames are numbered in the order in which they are shown."""

    path: Path
    size: tuple[int, int]
    """Width and height, upright."""
    quarter_turns: int
    """Anticlockwise, from the stored picture to the upright one."""
    times: Floats
    """(N,) seconds on the file's own clock."""
    ticks: Ints
    """(N,) the same, in the stream's unit."""
    keyframes: Ints
    """The numbers of the frames at which decoding can start."""
    timecode: str | None
    """The time of day of the first frame, as HH:MM:SS:FF, where the camera wrote it."""

    def read(self, numbers: Sequence[int], size: tuple[int, int], gray: bool = False) -> Iterator[Image | None]:
        """The upright frames of those numbers at that size, with None for one that does not decode."""
        width, height = size[::-1] if self.quarter_turns % 2 else size
        with _open(self.path) as container:
            stream = container.streams.video[0]
            decoded, frame, previous = _decode(container), None, -1
            for number in numbers:
                tick = int(self.ticks[number])
                start = self.keyframes[max(0, int(np.searchsorted(self.keyframes, number, "right")) - 1)]
                if number < previous or start > previous + 1:
                    container.seek(int(self.ticks[start]), stream=stream)
                    decoded, frame = _decode(container), None
                previous = number
                if frame is None or (frame.pts or 0) < tick:
                    frame = next((each for each in decoded if (each.pts or 0) >= tick), None)
                if frame is None or frame.pts != tick:
                    yield None
                    continue
                image = frame.to_ndarray(
                    width=width, height=height, format="gray" if gray else "rgb24", interpolation="AREA"
                )
                yield np.ascontiguousarray(np.rot90(image, self.quarter_turns), np.uint8)

    def compressed(self, numbers: Sequence[int]) -> Iterator[bytes | None]:
        """The same as JPEG files. Those of an upright Motion JPEG video are untouched."""
        with _open(self.path) as container:
            stream = container.streams.video[0]
            if stream.codec_context.name == "mjpeg" and not self.quarter_turns:
                for tick in self.ticks[list(numbers)].tolist():
                    container.seek(tick, stream=stream)
                    yield next((bytes(packet) for packet in container.demux(stream) if packet.pts == tick), None)
                return
        for image in self.read(numbers, self.size):
            yield None if image is None else encode_jpeg(image)


def open_video(path: Path) -> Video:
    """Indexes the file, decoding only its first frame. A file that is cut off gives the frames that it has."""
    with parsing(path, "a video"), _open(path) as container:
        if not container.streams.video:
            raise InputError(path, "it has no video stream", "Give a video file")
        stream = container.streams.video[0]
        packets, first = {}, None
        with suppress(av.InvalidDataError):
            for packet in container.demux(stream):
                if packet.pts is not None and not (packet.is_discard or packet.is_corrupt):
                    packets[packet.pts] = packet.is_keyframe
                first = first or next(iter(packet.decode()), None)
        if first is None or not packets:
            raise InputError(path, "none of its frames can be decoded", "Copy or export it again")
        ticks = np.array(sorted(packets))
        turns = round(first.rotation / 90) % 4
        return Video(
            path=path,
            size=(first.height, first.width) if turns % 2 else (first.width, first.height),
            quarter_turns=turns,
            times=ticks * float(stream.time_base or 0),
            ticks=ticks,
            keyframes=np.flatnonzero([packets[tick] or tick == ticks[0] for tick in ticks]),
            timecode=stream.metadata.get("timecode", container.metadata.get("timecode")),
        )


def _open(path: Path) -> av.container.InputContainer:
    # A playlist under a video's name must not make FFmpeg open a URL.
    return av.open(str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="replace")


def _decode(container: av.container.InputContainer) -> Iterator[av.VideoFrame]:
    with suppress(av.InvalidDataError):
        for packet in container.demux(container.streams.video[0]):
            with suppress(av.InvalidDataError):
                yield from packet.decode()
