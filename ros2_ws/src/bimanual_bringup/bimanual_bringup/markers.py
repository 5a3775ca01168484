"""What RViz shows besides the robot: the objects, where to put them, the planned path and the human's hands."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import trimesh
from geometry_msgs.msg import Point, Pose, PoseArray, Quaternion, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell
from bimanual_core.execution import Execution
from bimanual_deployment.wire import FRAME

PATH_POINTS = 150
_BONES = np.array([(0 if tip % 4 == 1 else tip - 1, tip) for tip in range(1, 21)])
_OBJECT, _PLACE, _PATH, _HUMAN = (
    (0.9, 0.55, 0.2, 1.0),
    (0.3, 0.8, 0.4, 0.35),
    (0.2, 0.5, 0.9, 1.0),
    (0.95, 0.8, 0.7, 1.0),
)


class Markers:
    def __init__(self, execution: Execution, cell: Cell, folder: Path) -> None:
        """RViz reads the objects' meshes from `folder`, so that moving one costs only a pose."""
        self._demo, self._rollout = demo, rollout = execution.reference.demonstration, execution.rollout
        self.seconds = len(rollout.object_pos) * rollout.timestep
        self._meshes = [folder / f"object{k}.stl" for k in range(len(demo.objects))]
        for part, path in zip(demo.objects, self._meshes, strict=True):
            trimesh.Trimesh(part.vertices, part.faces, process=False).export(path)
        firsts = map(_pose, demo.object_pos[0], demo.object_quat[0])
        self._fixed = self._objects("placement", list(firsts), _PLACE)
        rows = np.linspace(0, len(rollout.object_pos) - 1, PATH_POINTS).astype(int)
        for number, hand in enumerate(rollout.hands.values()):
            self._fixed.append(_lines("planned path", number, Marker.LINE_STRIP, hand.wrist_pos[rows], _PATH))

    def at(self, task_s: float, seen: PoseArray | None) -> MarkerArray:
        """Objects that nothing tracks are shown where they were in the verified run."""
        demo, rollout = self._demo, self._rollout
        row = min(round(task_s / rollout.timestep), len(rollout.object_pos) - 1)
        frame = min(round(task_s * demo.fps), demo.frames - 1)
        tracked = seen is not None and len(seen.poses) == len(self._meshes)
        poses = seen.poses if seen and tracked else list(map(_pose, rollout.object_pos[row], rollout.object_quat[row]))
        human = [
            _lines("human", number, Marker.LINE_LIST, keypoints[frame, _BONES.ravel()], _HUMAN)
            for number, keypoints in enumerate(demo.hands.values())
        ]
        return MarkerArray(markers=[*self._fixed, *self._objects("objects", poses, _OBJECT), *human])

    def _objects(self, group: str, poses: Sequence[Pose], colour: Sequence[float]) -> list[Marker]:
        markers = [_marker(group, k, Marker.MESH_RESOURCE, 1.0, colour) for k in range(len(poses))]
        for marker, pose, mesh in zip(markers, poses, self._meshes, strict=True):
            marker.pose, marker.mesh_resource = pose, mesh.as_uri()
        return markers


def _marker(group: str, number: int, kind: int, scale: float, colour: Sequence[float]) -> Marker:
    marker = Marker(ns=group, id=number, type=kind, color=ColorRGBA(**dict(zip("rgba", colour, strict=True))))
    marker.header.frame_id = FRAME
    marker.scale = Vector3(x=scale, y=scale, z=scale) if kind == Marker.MESH_RESOURCE else Vector3(x=scale)
    return marker


def _lines(group: str, number: int, kind: int, points: Floats, colour: Sequence[float]) -> Marker:
    marker = _marker(group, number, kind, 0.004, colour)
    marker.points = [Point(x=x, y=y, z=z) for x, y, z in points.tolist()]
    return marker


def _pose(pos: Floats, quat: Floats) -> Pose:
    position, turn = dict(zip("xyz", pos.tolist(), strict=True)), dict(zip("wxyz", quat.tolist(), strict=True))
    return Pose(position=Point(**position), orientation=Quaternion(**turn))
