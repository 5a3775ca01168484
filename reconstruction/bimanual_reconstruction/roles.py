"""The jobs that a learned model can do. Each has a default that runs on a CPU, and files can stand in for it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from bimanual_core.arrays import Bools, Floats
from bimanual_core.cameras import Camera
from bimanual_core.recording import Recording
from bimanual_core.video import Image
from bimanual_reconstruction.views import Box, Map, Mask, View

Report = Callable[[str, float | None], None]
"""Is told the stage that is running, and how much of it is done."""


class Segmenter(Protocol):
    def __call__(self, image: Image, box: Box, hint: Map | None = None) -> list[Mask]:
        """Masks that the thing in the box may have, the likeliest first.

        `hint` is the chance, from colour alone, that each pixel shows it.
        """


@dataclass(frozen=True, eq=False)
class Depth:
    camera: Camera
    """Without distortion, and of the size of `metres`."""
    metres: Map
    """Along the camera's axis. NaN where it is not known."""


class DepthSource(Protocol):
    def __call__(self, row: int, views: list[View], guesses: list[Map]) -> list[Depth]:
        """The depth in views of one row, which are cropped to a thing whose rough depth is `guesses`."""


class HandSource(Protocol):
    def __call__(self, recording: Recording, report: Report) -> Mapping[str, tuple[Floats, Bools]]:
        """For each side, finite (T, 21, 3) keypoints in the rig's frame, and the frames in which it was seen."""
