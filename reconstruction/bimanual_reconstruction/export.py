"""Turns tracks into a Demonstration whose z is up and whose table is known."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats
from bimanual_core.cameras import Rig
from bimanual_core.demonstration import Demonstration, Part
from bimanual_core.resting import OFF_TABLE_M, UP, assemblies, lowest_points, unaided
from bimanual_reconstruction.objects.body import Body
from bimanual_reconstruction.objects.track import Track
from bimanual_reconstruction.views import moved

TABLE_PERCENTILE = 5
LEVEL_RAD = np.radians(12)
"""How far from the cameras' own idea of up the face that an object stands on may be."""


def assemble(
    name: str, fps: float, hands: Mapping[str, Floats], objects: Sequence[tuple[Body, Track]], rig: Rig
) -> tuple[Demonstration, Floats]:
    """The Demonstration, and world_from_rig. Meshes keep their own frames."""
    placed = np.concatenate([[body.placements(track[row]) for row in range(len(track))] for body, track in objects], 1)
    parts, world_from_rig = _named_apart([body for body, _ in objects]), np.eye(4)
    if not rig.on_table:
        world_from_rig[:3, :3] = Rotation.align_vectors(UP, _up(rig, *objects[0]))[0].as_matrix()

    def build() -> Demonstration:
        poses = world_from_rig @ placed
        quat = Rotation.from_matrix(poses[..., :3, :3].reshape(-1, 3, 3)).as_quat(scalar_first=True)
        keypoints = {side: moved(world_from_rig, points) for side, points in hands.items()}
        return Demonstration(name, fps, keypoints, parts, poses[..., :3, 3], quat.reshape(*poses.shape[:2], 4), 0.0)

    demo = build()
    bottoms = lowest_points(parts, demo.object_pos, demo.object_quat)
    rests = np.concatenate([bottoms[unaided(demo, whole)][:, whole].min(1) for whole in assemblies(demo)])
    # Frames in which an object stands alone come first: one that is carried may pass below the table's edge.
    height = float(np.percentile(rests if len(rests) else bottoms.min(1), TABLE_PERCENTILE))
    if rig.on_table:
        return replace(
            demo, table_height=height if len(rests) and abs(height) > OFF_TABLE_M / 3 else 0.0
        ), world_from_rig
    world_from_rig[2, 3] = -height
    return build(), world_from_rig


def _up(rig: Rig, body: Body, track: Track) -> Floats:
    """Cameras are mostly mounted level, and the largest face that lies near that level is the one stood on."""
    axes = np.array([camera.camera_from_world[:3, :3] for camera in rig.cameras])
    usual = -axes[:, 1].mean(0) / np.linalg.norm(axes[:, 1].mean(0))
    up = np.linalg.solve(axes[:, 0].T @ axes[:, 0] + 1e-2 * np.eye(3), usual)
    up /= np.linalg.norm(up)
    hull = ConvexHull(body.vertices(track[0]))
    corners, inward = hull.points[hull.simplices], -hull.equations[:, :3]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    level = np.flatnonzero(inward @ up > np.cos(LEVEL_RAD))
    flat = (inward[level] @ inward[level].T > np.cos(0.03)) @ areas[level]
    return np.asarray(inward[level[flat.argmax()]] if len(level) and flat.max() > 0.03 * hull.area else up)


def _named_apart(bodies: Sequence[Body]) -> tuple[Part, ...]:
    parts: list[Part] = []
    for number, body in enumerate(bodies):
        suffix = ""
        while {part.name + suffix for part in body.parts} & {part.name for part in parts}:
            suffix += f"_{number}"
        for part in body.parts:
            hinge = part.hinge and replace(part.hinge, parent=part.hinge.parent + suffix)
            parts.append(replace(part, name=part.name + suffix, hinge=hinge))
    return tuple(parts)
