"""The hand-keypoints role: what finds 21 image keypoints for each hand in one picture."""

from typing import NamedTuple, Protocol

from bimanual_core.arrays import Floats
from bimanual_core.video import Image


class Shot(NamedTuple):
    view: int
    row: int
    image: Image


class Detection(NamedTuple):
    pixels: Floats
    """(21, 2) in MediaPipe order."""
    confidence: float
    rightness: float
    """From 0 for a left hand to 1 for a right one, as this one picture suggests."""


class Detector(Protocol):
    fingertip_reach: float
    """The length of a finger's last bone, over its length between this detector's keypoints."""

    def search(self, shot: Shot, known: list[Floats]) -> list[Detection]:
        """The hands in the picture. Those at the `known` pixels may be left out."""

    def follow(self, shot: Shot, expected: Floats) -> Detection | None:
        """The hand that is near the expected pixels (21, 2)."""
