"""The simulated rig: four cameras round the built-in `lift` example, with a marker on its box. OpenCV draws it."""

from collections.abc import Iterator, Sequence
from functools import cache
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import trimesh

from bimanual_core.arrays import Floats
from bimanual_core.atomic import staged_file
from bimanual_core.cache import cache_folder
from bimanual_core.cameras import Camera, Rig
from bimanual_core.cells.frames import frame, from_quat, moved
from bimanual_core.demonstration import Demonstration
from bimanual_core.examples import generate
from bimanual_core.recording import Recording, images
from bimanual_core.recording.assembly import assemble
from bimanual_core.video import Image, encode_jpeg
from bimanual_deployment.capture.markers import Markers, dictionary, marker_corners
from bimanual_deployment.capture.objects import TableObject

SIZE, FOCAL_PX, MARKER_M, MARKER_ID, DICTIONARY = (960, 540), 800.0, 0.04, 7, "4x4_50"
POSITIONS = {
    "front": (0.9, -0.02, 0.65),
    "top": (0.45, -0.02, 0.9),
    "left": (0.7, 0.55, 0.5),
    "right": (0.7, -0.55, 0.5),
}
BONES = np.array([(0 if tip % 4 == 1 else tip - 1, tip) for tip in range(1, 21)])
_LOOKED_AT, _LIGHT = np.array([0.38, 0.0, 0.1]), np.array([0.3, 0.2, 0.93])
_SKIN, _BOX, _FINGER_M, _SHIFT = np.array([228, 176, 148]), np.array([60, 130, 205]), 0.019, 4


def simulated_rig() -> tuple[Recording, TableObject]:
    demo = generate("lift")
    corners = marker_corners(MARKER_M, frame(np.array([0, 0, demo.objects[0].vertices[:, 2].max()]), np.eye(3)))
    rig = Rig(tuple(_camera(name, np.array(position)) for name, position in POSITIONS.items()), on_table=True)
    views = [DrawnView(camera, demo, corners) for camera in rig.cameras]
    recording = assemble(Path("simulated"), rig.names, views, [np.arange(demo.frames) / demo.fps] * len(views), rig)
    outline = rig.cameras[0].project(
        demo.objects[0].vertices @ from_quat(demo.object_quat[0, 0]).T + demo.object_pos[0, 0]
    )
    box = np.r_[outline.min(0) - 5, outline.max(0) + 5].round()
    return recording, TableObject("box", Markers(DICTIONARY, {MARKER_ID: corners}), None, box, rig.names[0])


def simulated_scan() -> Path:
    """The box's mesh, as a file."""
    box, path = generate("lift").objects[0], cache_folder() / "simulated-rig" / "box.stl"
    with staged_file(path) as file:
        file.write(trimesh.exchange.stl.export_stl(trimesh.Trimesh(box.vertices, box.faces)))
    return path


def _camera(name: str, position: Floats) -> Camera:
    forward = _LOOKED_AT - position
    right = np.cross(forward, [0, 0, 1])
    axes = np.array([right, np.cross(forward, right), forward])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    matrix = np.array([[FOCAL_PX, 0, (SIZE[0] - 1) / 2], [0, FOCAL_PX, (SIZE[1] - 1) / 2], [0, 0, 1]])
    return Camera(name, SIZE, matrix, camera_from_world=frame(-axes @ position, axes))


def _limbs(keypoints: Floats) -> Floats:
    """The bones, with more to fill the palm and to make a forearm."""
    wrist, knuckles = keypoints[0], keypoints[[2, 5, 9, 13, 17]]
    across, back = 0.3 * (knuckles[4] - knuckles[1]), wrist - knuckles[2]
    palm = [(wrist + share * across, knuckle) for share, knuckle in zip((-1, -1, 0, 0.5, 1), knuckles, strict=True)]
    forearm = [(wrist + share * across, wrist + 1.3 * share * across + 1.5 * back) for share in (-1, 0, 1)]
    return np.concatenate([keypoints[BONES], palm, forearm])


class DrawnView:
    """Each frame is drawn once and kept."""

    def __init__(self, camera: Camera, demo: Demonstration, marker: Floats) -> None:
        self._camera, self._demo, self._marker, self.size = camera, demo, marker, camera.size
        self._jpeg = cache(lambda number: encode_jpeg(self._draw(number), 90))
        self._table = np.full((*self.size[::-1], 3), (70, 72, 76), np.uint8)
        for x, y in np.ndindex(9, 12):
            square = (np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]) + np.array([x, y - 6, 0])) * 0.1
            self._fill(self._table, square, np.array([176, 180, 172]) - 14 * ((x + y) % 2))

    def compressed(self, numbers: Sequence[int]) -> Iterator[bytes]:
        return map(self._jpeg, numbers)

    def read(self, numbers: Sequence[int], size: tuple[int, int], gray: bool) -> Iterator[Image | None]:
        return (images.decode(BytesIO(image), size, gray) for image in self.compressed(numbers))

    def _draw(self, number: int) -> Image:
        demo, eye, image = self._demo, self._camera.position, self._table.copy()
        pose, box = frame(demo.object_pos[number, 0], from_quat(demo.object_quat[number, 0])), demo.objects[0]
        bones = np.concatenate([_limbs(hand[number]) for hand in demo.hands.values()])
        bones = bones[np.argsort(-np.linalg.norm(bones.mean(1) - eye, axis=1))]
        start, ends = ((points - pose[:3, 3]) @ pose[:3, :3] for points in (eye, bones.mean(1)))
        crossings = (np.array([box.vertices.min(0), box.vertices.max(0)])[:, None] - start) / (ends - start)
        hidden = crossings.min(0).max(1) < np.minimum(crossings.max(0).min(1), 1)
        self._fingers(image, bones[hidden])
        for triangle in moved(pose, box.vertices)[box.faces]:
            normal = np.cross(*(triangle[1:] - triangle[0]))
            if normal @ (eye - triangle[0]) > 0:
                self._fill(image, triangle, _BOX * (0.7 + 0.3 * normal @ _LIGHT / np.linalg.norm(normal)))
        self._stick_marker(image, moved(pose, self._marker))
        self._fingers(image, bones[~hidden])
        return image

    def _fill(self, image: Image, polygon: Floats, colour: Floats) -> None:
        pixels = np.round(self._camera.project(polygon) * 2**_SHIFT).astype(np.int32)
        cv2.fillConvexPoly(image, pixels, colour.tolist(), cv2.LINE_AA, _SHIFT)

    def _fingers(self, image: Image, bones: Floats) -> None:
        widths = FOCAL_PX * _FINGER_M / np.linalg.norm(bones.mean(1) - self._camera.position, axis=1)
        for ends, width in zip(np.round(self._camera.project(bones) * 2**_SHIFT).astype(int), widths, strict=True):
            first, last = ends.tolist()
            for share, shade in ((1.0, 0.93), (0.6, 1.0)):
                cv2.line(image, first, last, (_SKIN * shade).tolist(), round(width * share), cv2.LINE_AA, _SHIFT)

    def _stick_marker(self, image: Image, corners: Floats) -> None:
        """With a white margin of one cell."""
        cell, pixels = 16, self._camera.project(corners)
        pattern = np.pad(dictionary(DICTIONARY).generateImageMarker(MARKER_ID, 6 * cell), cell, constant_values=255)
        left, top = np.maximum(pixels.min(0) - 24, 0).astype(int)
        patch = image[top : int(pixels[:, 1].max()) + 24, left : int(pixels[:, 0].max()) + 24]
        edges = np.array([(1, 1), (7, 1), (7, 7), (1, 7)], np.float32) * cell - 0.5
        warp = cv2.getPerspectiveTransform(edges, (pixels - (left, top)).astype(np.float32))
        layers = cv2.GaussianBlur(np.dstack([pattern, np.full_like(pattern, 255)]), (0, 0), 1.2)
        warped = cv2.warpPerspective(layers, warp, patch.shape[1::-1]).astype(float)
        patch[:] = warped[..., :1] + patch * (1 - warped[..., 1:] / 255)
