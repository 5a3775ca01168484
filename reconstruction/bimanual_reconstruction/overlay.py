"""A video of the views with what was reconstructed drawn over them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from bimanual_core.arrays import Bools, Floats
from bimanual_core.recording import Recording
from bimanual_core.video import Image, write_video
from bimanual_reconstruction.objects.body import Body
from bimanual_reconstruction.objects.track import Track
from bimanual_reconstruction.raster import BONES, draw_mesh
from bimanual_reconstruction.roles import Report
from bimanual_reconstruction.views import View, cropped, read_views, window_around

VIEWS, TILE = 4, (640, 360)
HAND_COLOURS = {"left": (60, 160, 255), "right": (255, 200, 40)}
PART_COLOURS, UNSEEN = [(60, 255, 120), (255, 90, 255), (90, 255, 255)], (255, 40, 40)
TURN_UNSEEN = (255, 255, 255)


def write_overlay(
    recording: Recording,
    hands: Mapping[str, tuple[Floats, Bools]],
    objects: Sequence[tuple[Body, Track]],
    path: Path,
    report: Report,
) -> None:
    """Up to four views. Everything is in the rig's frame, and whatever was not seen is red."""
    count, rows = len(recording.names), range(len(recording.times))
    shown = np.linspace(0, count, min(count, VIEWS), endpoint=False).astype(int).tolist()
    scale = min(np.divide(TILE, recording.sizes[v]).min() for v in shown)

    def frames() -> Iterator[Image]:
        for row, views in enumerate(read_views(recording, rows, scale, shown)):
            report("drawing the overlay", row / len(rows))
            sheet = np.zeros((TILE[1] * ((len(shown) + 1) // 2), TILE[0] * 2, 3), np.uint8)
            for view in views:
                top, left = np.multiply(divmod(shown.index(view.index), 2), TILE[::-1])
                sheet[top : top + len(view.image), left : left + view.image.shape[1]] = _drawn(
                    view, row, hands, objects
                )
            yield sheet

    write_video(frames(), path, recording.fps)


def _drawn(
    view: View, row: int, hands: Mapping[str, tuple[Floats, Bools]], objects: Sequence[tuple[Body, Track]]
) -> Image:
    image, camera = view.image.copy(), view.camera
    for body, track in objects:
        vertices = body.vertices(track[row])
        if window := window_around(camera.project(vertices), 5, camera.size):
            faces = draw_mesh(cropped(camera, window), vertices, body.faces)[1]
            for k in range(len(body.parts)):
                mask = ((faces >= 0) & (body.face_parts[faces] == k)).astype(np.uint8)
                outlines = cv2.findContours(
                    mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(window[1].start, window[0].start)
                )[0]
                colour = PART_COLOURS[k % 3] if track.turn_seen[row] else TURN_UNSEEN if track.seen[row] else UNSEEN
                cv2.polylines(image, outlines, True, colour, 1, cv2.LINE_AA)
    for side, (keypoints, seen) in hands.items():
        if (np.abs(pixels := camera.project(keypoints[row])) < 1e4).all():
            bones = list(np.round(16 * pixels[BONES]).astype(np.int32))
            cv2.polylines(image, bones, False, HAND_COLOURS[side] if seen[row] else UNSEEN, 1, cv2.LINE_AA, 4)
    cv2.putText(image, camera.name, (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
    return image
