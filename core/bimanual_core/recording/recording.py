"""The Recording, whatever it is stored as."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from bimanual_core.arrays import Bools, Floats, Frozen, Ints
from bimanual_core.cameras import Rig
from bimanual_core.video import Image

_Frame = TypeVar("_Frame")


class View(Protocol):
    """One camera's stored frames."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, upright."""

    def read(self, numbers: Sequence[int], size: tuple[int, int], gray: bool) -> Iterator[Image | None]:
        """The frames of those numbers at that size, with None for one that does not decode."""

    def compressed(self, numbers: Sequence[int]) -> Iterator[bytes | None]:
        """The same as JPEG or PNG files: untouched where they are stored as such."""


@dataclass(frozen=True, eq=False)
class Recording(Frozen):
    """T synchronised sets of frames from V cameras. Pixels stay on disk until `frames` asks for them."""

    path: Path
    names: tuple[str, ...]
    rig: Rig | None
    """Its cameras are in the order of `names`."""
    fps: float
    times: Floats
    """(T,) seconds from the first set. They are as measured, so only about 1 / fps apart."""
    numbers: Ints
    """(T, V) which of its frames a view gives to a set, or -1."""
    views: tuple[View, ...]
    notes: tuple[str, ...] = ()
    """What is missing or irregular, one sentence each."""

    @property
    def present(self) -> Bools:
        """(T, V)"""
        return self.numbers >= 0

    @property
    def sizes(self) -> tuple[tuple[int, int], ...]:
        """Each view's width and height, upright."""
        return tuple(view.size for view in self.views)

    def frames(
        self, camera_index: int, rows: Iterable[int] | None = None, scale: float = 1.0, gray: bool = False
    ) -> Iterator[Image | None]:
        """One upright image for each of `rows` (all, by default), or None where the frame is absent or damaged.

        Images are RGB, or (height, width) if `gray`, with each side round(side * scale). Rising rows are the fastest.
        """
        view = self.views[camera_index]
        width, height = (max(1, round(side * scale)) for side in view.size)
        return self._by_row(camera_index, rows, lambda numbers: view.read(numbers, (width, height), gray))

    def compressed(self, camera_index: int, rows: Iterable[int] | None = None) -> Iterator[bytes | None]:
        """The same as JPEG or PNG files: untouched where they are stored as such."""
        return self._by_row(camera_index, rows, self.views[camera_index].compressed)

    def _by_row(
        self, camera_index: int, rows: Iterable[int] | None, read: Callable[[list[int]], Iterator[_Frame | None]]
    ) -> Iterator[_Frame | None]:
        numbers = self.numbers[slice(None) if rows is None else np.fromiter(rows, np.int64), camera_index]
        frames = read(numbers[numbers >= 0].tolist())
        return (next(frames) if number >= 0 else None for number in numbers)
