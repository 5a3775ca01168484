"""One small picture of all the cameras, with their counts."""

import math
from collections.abc import Sequence
from io import BytesIO

import cv2
import numpy as np

from bimanual_core.recording.images import decode
from bimanual_core.video import Image
from bimanual_deployment.capture.station import Feed

WIDTH = 720
_GOOD, _BAD = (255, 255, 255), (255, 90, 70)


def mosaic(feeds: Sequence[Feed], labels: Sequence[str]) -> Image:
    columns = math.ceil(math.sqrt(len(feeds)))
    width = WIDTH // columns
    height = width * 10 // 16
    picture = np.zeros((math.ceil(len(feeds) / columns) * height, columns * width, 3), np.uint8)
    for index, (feed, label) in enumerate(zip(feeds, labels, strict=True)):
        row, column = divmod(index, columns)
        tile = picture[row * height : (row + 1) * height, column * width : (column + 1) * width]
        if feed.latest and feed.size and not feed.problem:
            scale = min(width / feed.size[0], height / feed.size[1])
            size = max(1, round(feed.size[0] * scale)), max(1, round(feed.size[1] * scale))
            if (image := decode(BytesIO(feed.latest.image), size)) is not None:
                tile[height - size[1] :, : size[0]] = image
        tile[:18] = 0
        cv2.putText(
            tile, label, (3, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _BAD if feed.problem else _GOOD, 1, cv2.LINE_AA
        )
    return picture
