"""Views that are stored as one compressed image a frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import PIL.Image
from PIL import ExifTags, ImageOps

from bimanual_core.video import Image, encode_jpeg

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}


def upright_size(file: Path | IO[bytes]) -> tuple[int, int]:
    """Reads only the header."""
    with PIL.Image.open(file) as image:
        return (image.height, image.width) if _on_its_side(image) else image.size


def decode(file: Path | IO[bytes], size: tuple[int, int], gray: bool = False) -> Image | None:
    """The upright image at `size`, or None if it is damaged or of another shape. A JPEG is decoded at that size."""
    mode = "L" if gray else "RGB"
    try:
        with PIL.Image.open(file) as stored:
            width, height = size[::-1] if _on_its_side(stored) else size
            if abs(width * stored.height - height * stored.width) > stored.width + stored.height:
                return None
            stored.draft(mode, (width, height))
            ImageOps.exif_transpose(stored, in_place=True)
            image: PIL.Image.Image = stored
            if image.mode.startswith("I;16"):
                image = PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if image.mode != mode:
                image = image.convert(mode)
            return np.array(image if image.size == size else image.resize(size, PIL.Image.Resampling.BILINEAR))
    except (OSError, SyntaxError, ValueError):
        return None


def _on_its_side(image: PIL.Image.Image) -> bool:
    # Asking a PNG for its tags would decode all of it.
    return "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)


@dataclass(frozen=True)
class ImageFiles:
    files: tuple[Path, ...]
    size: tuple[int, int]

    def read(self, numbers: Sequence[int], size: tuple[int, int], gray: bool) -> Iterator[Image | None]:
        return (decode(self.files[number], size, gray) for number in numbers)

    def compressed(self, numbers: Sequence[int]) -> Iterator[bytes | None]:
        for file in (self.files[number] for number in numbers):
            if file.suffix.lower() in (".jpg", ".jpeg", ".png"):
                yield file.read_bytes()
            else:
                image = decode(file, self.size)
                yield None if image is None else encode_jpeg(image)
