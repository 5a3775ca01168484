"""Video files."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from bimanual_core.atomic import staged_file

Image = NDArray[np.uint8]
"""(height, width, 3) RGB."""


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
