"""What RViz shows: the cameras with their counts, the hands' bones and the objects' axes."""

from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker

from bimanual_core.arrays import Floats
from bimanual_core.cameras import Camera
from bimanual_core.cells.frames import moved

GREEN, RED, BLUE, SKIN = (0.3, 0.8, 0.4), (1.0, 0.3, 0.25), (0.25, 0.5, 1.0), (0.95, 0.8, 0.7)
_FRUSTUM = [0, 1, 0, 2, 0, 3, 0, 4, 1, 2, 2, 3, 3, 4, 4, 1]
_FRUSTUM_M, _AXIS_M, _LIFETIME_NS = 0.08, 0.06, 500_000_000


def camera_markers(world: str, camera: Camera, label: str, healthy: bool) -> list[Marker]:
    pixels = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * camera.size
    rays = np.c_[(pixels - camera.matrix[:2, 2]) / camera.matrix.diagonal()[:2], np.ones(4)]
    corners = np.vstack([np.zeros(3), _FRUSTUM_M * rays]) @ camera.camera_from_world[:3, :3] + camera.position
    colour = GREEN if healthy else RED
    caption = _marker(world, f"camera {camera.name}", 1, colour)
    caption.type, caption.text, caption.scale = Marker.TEXT_VIEW_FACING, label, Vector3(z=0.025)
    caption.pose.position = _point(camera.position + np.array([0, 0, 0.05]))
    return [_lines(world, f"camera {camera.name}", 0, corners[_FRUSTUM], colour), caption]


def live_lines(world: str, group: str, number: int, ends: Floats, colour: Sequence[float]) -> Marker:
    """A line for each pair of points. RViz removes them when they are no longer seen."""
    marker = _lines(world, group, number, ends, colour)
    marker.lifetime.nanosec = _LIFETIME_NS
    return marker


def axes(world: str, group: str, pose: Floats) -> list[Marker]:
    ends = moved(pose, _AXIS_M * np.eye(3))
    return [live_lines(world, group, k, np.array([pose[:3, 3], ends[k]]), c) for k, c in enumerate((RED, GREEN, BLUE))]


def _lines(world: str, group: str, number: int, ends: Floats, colour: Sequence[float]) -> Marker:
    marker = _marker(world, group, number, colour)
    marker.type, marker.points, marker.scale = Marker.LINE_LIST, [_point(end) for end in ends], Vector3(x=0.004)
    return marker


def _marker(world: str, group: str, number: int, colour: Sequence[float]) -> Marker:
    marker = Marker(ns=group, id=number, color=ColorRGBA(r=colour[0], g=colour[1], b=colour[2], a=1.0))
    marker.header.frame_id = world
    return marker


def _point(position: Floats) -> Point:
    return Point(**dict(zip("xyz", position.tolist(), strict=True)))
