"""The pose of an object from the ArUco markers on it, seen in several views."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cameras import Camera
from bimanual_core.cells.frames import frame, moved, turn
from bimanual_core.video import Image

DICTIONARIES = {name[5:].lower(): getattr(cv2.aruco, name) for name in dir(cv2.aruco) if name.startswith("DICT_")}
MAX_ERROR_PX = 3.0
"""The root mean square of a pose's reprojection error, beyond which the object counts as unseen."""
_REACH_M, _STEPS = 0.04, 15


def dictionary(name: str) -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(DICTIONARIES[name])


def marker_corners(side: float, object_from_marker: Floats) -> Floats:
    """(4, 3) clockwise from the top left. The marker's x is to the right, y up, and z out of the print."""
    return moved(object_from_marker, np.array([(-1, 1, 0), (1, 1, 0), (1, -1, 0), (-1, -1, 0)]) * side / 2)


class Markers(NamedTuple):
    dictionary: str
    corners: Mapping[int, Floats]
    """(4, 3) in the object's frame, by the marker's id."""


class _Sighting(NamedTuple):
    camera: Camera
    points: Floats
    rays: Floats


class MarkerTracker:
    """One marker in one view has two poses that look alike, so a pose takes two sightings that agree."""

    def __init__(self, cameras: Sequence[Camera], markers: Markers) -> None:
        self._cameras, self._corners = cameras, markers.corners
        parameters = cv2.aruco.DetectorParameters()
        parameters.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
        parameters.adaptiveThreshWinSizeMin = parameters.adaptiveThreshWinSizeMax = 15
        self._detector = cv2.aruco.ArucoDetector(dictionary(markers.dictionary), parameters)
        self._pose: Floats | None = None

    def update(self, images: Sequence[Image | None]) -> Floats | None:
        """world_from_object (4, 4), or None when it is not seen. The images are gray."""
        views = [(camera, image) for camera, image in zip(self._cameras, images, strict=True) if image is not None]
        for near in (self._pose, None) if self._pose is not None else (None,):
            self._pose = _solve([each for camera, image in views for each in self._sightings(camera, image, near)])
            if self._pose is not None:
                break
        return self._pose

    def _sightings(self, camera: Camera, image: Image, near: Floats | None) -> list[_Sighting]:
        left = top = 0
        if near is not None:
            points = moved(near, np.concatenate(list(self._corners.values())))
            margin = _REACH_M * camera.matrix[0, 0] / np.linalg.norm(points.mean(0) - camera.position)
            pixels = np.nan_to_num(camera.project(points))
            box = np.clip([pixels.min(0) - margin, pixels.max(0) + margin], 0, camera.size)
            (left, top), (right, bottom) = box.astype(int).tolist()
            image = image[top:bottom, left:right]
        quads, ids, _ = self._detector.detectMarkers(image) if image.size else ((), None, ())
        found = [] if ids is None else [int(marker) for marker in np.ravel(ids)]
        sightings = [
            _Sighting(camera, self._corners[marker], camera.normalize(quad.reshape(4, 2) + np.array([left, top])))
            for marker, quad in zip(found, quads, strict=True)
            if marker in self._corners and found.count(marker) == 1
        ]
        return [each for each in sightings if np.isfinite(each.rays).all()]


def _solve(sightings: list[_Sighting]) -> Floats | None:
    """Leaves out the worst sighting until the rest agree."""
    while len(sightings) >= 2:
        camera, points, rays = max(sightings, key=lambda each: cv2.contourArea(each.rays.astype(np.float32)))
        _, turns, shifts, _ = cv2.solvePnPGeneric(points, rays, np.eye(3), np.zeros(5), flags=cv2.SOLVEPNP_IPPE)
        seen = [
            frame(t[:, 0].astype(float), np.asarray(cv2.Rodrigues(r)[0], float))
            for r, t in zip(turns, shifts, strict=True)
        ]
        starts = [np.linalg.inv(camera.camera_from_world) @ pose for pose in seen if np.isfinite(pose).all()]
        if not starts:
            return None
        pose, errors = min((_refine(start, sightings) for start in starts), key=lambda fit: fit[1].sum())
        if errors.max() <= MAX_ERROR_PX:
            return pose
        del sightings[int(errors.argmax())]
    return None


def _refine(pose: Floats, sightings: Sequence[_Sighting]) -> tuple[Floats, Floats]:
    """Gauss-Newton on the reprojection error. Also returns each sighting's, in pixels."""
    points, rays = np.array([each.points for each in sightings]), np.array([each.rays for each in sightings])
    views = np.array([each.camera.camera_from_world for each in sightings])[:, None]
    focal = np.array([each.camera.matrix[0, 0] for each in sightings])[:, None, None]
    for _ in range(_STEPS):
        world = moved(pose, points)
        local, centre = moved(views, world), world.mean((0, 1))
        projected = local[..., :2] / local[..., 2:]
        misses = focal * (rays - projected)
        by_shift = views[..., :2, :3] - projected[..., None] * views[..., 2:3, :3]
        by_shift *= (focal / local[..., 2:])[..., None]
        slopes = np.concatenate([np.cross((world - centre)[..., None, :], by_shift), by_shift], -1)
        step = np.linalg.lstsq(slopes.reshape(-1, 6), misses.ravel())[0]
        angle = np.linalg.norm(step[:3])
        rotation = turn(step[:3] / (angle or 1), angle)
        pose = frame(centre - rotation @ centre + step[3:], rotation) @ pose
        if np.abs(step).max() < 1e-4:
            break
    return pose, np.where((local[..., 2] > 0).all(1), np.sqrt((misses**2).sum(-1).mean(-1)), np.inf)
