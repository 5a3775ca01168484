"""Groups live frames by timestamp, as a Recording groups stored ones."""

from typing import NamedTuple

from bimanual_core.recording.grouping import STICKY
from bimanual_deployment.capture.frames import Frame

PATIENCE = 3
"""A set that lacks a frame is given up on when a frame comes for a set this much later."""


class FrameSet(NamedTuple):
    stamp_ns: int
    """Of its oldest frame."""
    images: list[bytes | None]


class Synchroniser:
    """The sets keep to one camera's stamps, so they follow its drift. Another takes over if it falls silent."""

    def __init__(self, cameras: int, fps: float) -> None:
        self._cameras, self._period_ns = cameras, 1e9 / fps
        self._leader, self._anchor = -1, (0, 0)
        self._latest: dict[int, int] = {}
        self._open: dict[int, dict[int, Frame]] = {}
        self._closed = float("-inf")

    def add(self, camera: int, frame: Frame) -> list[FrameSet]:
        """The sets that this frame completes or ends the wait for, oldest first."""
        slot = self._slot(camera, frame.stamp_ns)
        if slot <= self._closed:
            return []
        frames = self._open.setdefault(slot, {})
        frames.setdefault(camera, frame)
        self._closed = max(self._closed, slot if len(frames) == self._cameras else slot - PATIENCE)
        done = [self._open.pop(each) for each in sorted(self._open) if each <= self._closed]
        return [
            FrameSet(min(each.values()).stamp_ns, [each[c].image if c in each else None for c in range(self._cameras)])
            for each in done
        ]

    def _slot(self, camera: int, stamp_ns: int) -> int:
        if self._leader < 0:
            self._leader, self._anchor = camera, (0, stamp_ns)
        exact = self._anchor[0] + (stamp_ns - self._anchor[1]) / self._period_ns
        following = self._latest.get(camera, -PATIENCE) + 1
        slot = self._latest[camera] = following if abs(exact - following) < STICKY else round(exact)
        if camera == self._leader or slot > self._anchor[0] + PATIENCE:
            self._leader, self._anchor = camera, (slot, stamp_ns)
        return slot
