"""Plays a Recording as if its cameras were live: round and round, and from its start when a take begins."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from bimanual_core.recording import Recording
from bimanual_deployment.capture.frames import Frame, now_ns

MAX_LAG_S = 0.5
"""Between takes, a camera that falls further behind skips ahead. A take gets every frame, however late."""


class Playhead:
    """Shared by the cameras. Time is counted in ticks of one frame."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.rows = recording, len(recording.times)
        self._period_ns, self._epoch_ns = round(1e9 / recording.fps), now_ns()
        self._origins = (0, 0)
        self.taking = False

    def stamp(self, tick: int) -> int:
        return self._epoch_ns + tick * self._period_ns

    def tick(self, stamp_ns: int) -> int:
        return (stamp_ns - self._epoch_ns) // self._period_ns

    def row(self, tick: int) -> int:
        earlier, origin = self._origins
        return (tick - (origin if tick >= origin else earlier)) % self.rows

    def rewind(self) -> tuple[int, int]:
        """The stamps between which the Recording will play once through."""
        origin = self.tick(now_ns() + 200_000_000) + 2  # past any frame that has been read ahead
        self._origins, self.taking = (self._origins[1], origin), True
        return self.stamp(origin), self.stamp(origin + self.rows)

    def resume_at(self) -> int:
        """The tick to which a camera that is behind may skip."""
        return self._origins[1] if self.taking else self.tick(now_ns())


@dataclass(frozen=True)
class PlaybackSource:
    playhead: Playhead
    camera: int

    def frames(self, quitting: threading.Event) -> Iterator[Frame]:
        head, expected = self.playhead, -1
        ticks = count(min(head.resume_at(), head.tick(now_ns())))
        while not quitting.is_set():
            tick = next(ticks)
            if now_ns() - head.stamp(tick) > MAX_LAG_S * 1e9 and (ahead := head.resume_at()) > tick:
                ticks = count(ahead)
                continue
            row = head.row(tick)
            if row != expected:
                images = head.recording.compressed(self.camera, range(row, head.rows))
            image, expected = next(images), row + 1
            quitting.wait((head.stamp(tick) - now_ns()) / 1e9)
            if image:
                yield Frame(head.stamp(tick), image)
