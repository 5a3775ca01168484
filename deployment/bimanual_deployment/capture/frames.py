"""A compressed frame, its clock, and what every source of frames offers."""

import threading
import time
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from bimanual_core.errors import BimanualError

_EPOCH_NS = time.time_ns() - time.monotonic_ns()


def now_ns() -> int:
    """Unix time that never steps."""
    return from_monotonic(time.monotonic_ns())


def from_monotonic(monotonic_ns: int) -> int:
    return monotonic_ns + _EPOCH_NS


class Frame(NamedTuple):
    stamp_ns: int
    image: bytes
    """A JPEG or PNG file."""


class CameraError(BimanualError):
    """A camera cannot deliver. The station adds its name."""


class Source(Protocol):
    def frames(self, quitting: threading.Event) -> Iterator[Frame]:
        """Opens the camera and yields until `quitting`. After it raises, it may be called again."""
