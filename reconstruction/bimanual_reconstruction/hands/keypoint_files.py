"""A detector that reads another model's keypoints from hands/<camera number>.npz in a folder of frames."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cameras import Camera
from bimanual_core.cameras.camera import distort
from bimanual_core.errors import InputError
from bimanual_core.reading import parsing, read_arrays
from bimanual_reconstruction.hands.role import Detection, Shot


class KeypointFiles:
    fingertip_reach = 1.0

    def __init__(self, folder: Path, cameras: Sequence[Camera]) -> None:
        self._found = [_read(folder / "hands" / f"{view}.npz", camera) for view, camera in enumerate(cameras)]

    def search(self, shot: Shot, known: list[Floats]) -> list[Detection]:
        return self._found[shot.view].get(shot.row, [])

    def follow(self, shot: Shot, expected: Floats) -> Detection | None:
        """The nearest. If it is another hand, the tracker finds that its rays miss."""
        return min(self.search(shot, []), key=lambda each: np.abs(each.pixels - expected).sum(), default=None)


def _read(path: Path, camera: Camera) -> dict[int, list[Detection]]:
    arrays = read_arrays(path)
    found: dict[int, list[Detection]] = {}
    with parsing(path, "a file of hand keypoints"):
        rows, pixels, confidence, right = (arrays[name] for name in ("row", "pixels", "confidence", "right"))
        if pixels.shape != (len(rows), 21, 2) or not np.isfinite(pixels).all():
            raise InputError(
                path, f"pixels is not ({len(rows)}, 21, 2) finite numbers", "Write one entry for each hand"
            )
        if not ((confidence > 0) & (confidence <= 1) & (right >= 0) & (right <= 1)).all():
            raise InputError(path, "a confidence is not in (0, 1], or right is not in [0, 1]", "Correct it")
        # The frames that other models are given have no distortion.
        focal, centre = camera.matrix.diagonal()[:2], camera.matrix[:2, 2]
        pixels = distort((pixels - centre) / focal, camera.distortion) * focal + centre
        for row, points, score, side in zip(rows, pixels, confidence, right, strict=True):
            found.setdefault(int(row), []).append(Detection(points, float(score), float(side)))
    return found
