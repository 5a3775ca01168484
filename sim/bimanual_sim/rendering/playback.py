"""What there is to see of a Demonstration, a Reference or an Execution: rigid shapes and skeletons over time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats, Ints
from bimanual_core.demonstration import Demonstration, Table
from bimanual_core.execution import Execution
from bimanual_core.hand import HandModel
from bimanual_core.hands import visual_meshes
from bimanual_core.hands.anatomy import link_frames, open_pose, transform
from bimanual_core.reference import NO_CONTACT, HandMotion, Reference
from bimanual_sim.rendering.surfaces import Surface, capsules_by_link, surface

FPS = 25
BONES = np.array([(0 if point % 4 == 1 else point - 1, point) for point in range(1, 21)])

Colour = tuple[int, int, int]
HUMAN: Colour = (232, 62, 110)
DEMONSTRATED: Colour = (120, 200, 255)
ROBOT: Colour = (226, 229, 235)
ARMS: Colour = (140, 160, 188)
TABLE: Colour = (150, 136, 120)
OBJECTS: tuple[Colour, ...] = ((235, 145, 50), (80, 170, 115), (150, 110, 200), (220, 195, 75))

Layer = Literal["Table", "Objects", "Robot", "Arms", "Demonstrated objects"]


@dataclass(frozen=True)
class Shape:
    layer: Layer
    surface: Surface
    colour: Colour
    pos: Floats
    """(F, 3)"""
    quat: Floats
    """(F, 4) wxyz, mesh frame to world."""
    opacity: float = 1.0


@dataclass(frozen=True)
class Playback:
    """F frames at FPS."""

    name: str
    shapes: tuple[Shape, ...]
    human: Floats
    """(F, hands, 21, 3)"""
    corners: Floats
    """(F, 8 K, 3) of the demonstrated objects' bounding boxes, for a camera to follow."""
    verdict: str = ""


def of_demonstration(demo: Demonstration, table: Table) -> Playback:
    """Takes a cleaned clip."""
    rows = _rows(demo, demo.fps, demo.frames)
    objects = tuple(
        Shape("Objects", surface(part.vertices, part.faces), OBJECTS[k % len(OBJECTS)], pos[rows], quat[rows])
        for k, (part, pos, quat) in enumerate(
            zip(demo.objects, demo.object_pos.swapaxes(0, 1), demo.object_quat.swapaxes(0, 1), strict=True)
        )
    )
    human = np.stack([keypoints[rows] for keypoints in demo.hands.values()], axis=1)
    return Playback(demo.name, (*objects, _table(table, len(rows))), human, np.hstack([*map(_corners, objects)]))


def of_reference(reference: Reference, meshes: Path | None = None) -> Playback:
    demo = reference.demonstration
    playback = of_demonstration(demo, reference.table)
    robot = _robot(reference.models, reference.hands, _rows(demo, demo.fps, demo.frames), meshes)
    return replace(playback, shapes=(*playback.shapes, *robot))


def of_execution(execution: Execution, meshes: Path | None = None) -> Playback:
    reference, rollout, failure = execution.reference, execution.rollout, execution.failure
    playback = of_demonstration(reference.demonstration, reference.table)
    rows = _rows(reference.demonstration, 1 / rollout.timestep, len(rollout.qpos))
    *wanted, table = playback.shapes
    simulated = [
        replace(shape, pos=rollout.object_pos[rows, k], quat=rollout.object_quat[rows, k])
        for k, shape in enumerate(wanted)
    ]
    ghosts = [replace(shape, layer="Demonstrated objects", colour=DEMONSTRATED, opacity=0.3) for shape in wanted]
    arms = _cell(execution, rows, meshes)
    shapes = (table, *simulated, *_robot(reference.models, rollout.hands, rows, meshes), *arms, *ghosts)
    verdict = f"failed at {failure.time:.2f} s, {failure.subject}: {failure.cause}" if failure else "verified"
    return replace(playback, shapes=shapes, verdict=verdict)


def _rows(demo: Demonstration, rate: float, count: int) -> Ints:
    """Of `count` rows at `rate` a second, the nearest to each frame."""
    return np.minimum(np.round(np.arange(int(demo.seconds * FPS) + 1) * rate / FPS).astype(np.int64), count - 1)


def _robot(
    models: Mapping[str, HandModel], motions: Mapping[str, HandMotion], rows: Ints, meshes: Path | None
) -> Iterator[Shape]:
    for side, model in models.items():
        motion, palm_from_link = motions[side], link_frames(model, motions[side].joints[rows])
        wrist = Rotation.from_quat(motion.wrist_quat[rows], scalar_first=True)
        for name, mesh in (visual_meshes(model, meshes) if meshes else capsules_by_link(model)).items():
            frames = palm_from_link[:, model.link_names.index(name)]
            quat = (wrist * Rotation.from_matrix(frames[:, :3, :3])).as_quat(scalar_first=True)
            yield Shape("Robot", surface(*mesh), ROBOT, motion.wrist_pos[rows] + wrist.apply(frames[:, :3, 3]), quat)


def _cell(execution: Execution, rows: Ints, meshes: Path | None) -> Iterator[Shape]:
    """The arms, an idle hand and the obstacles."""
    if not execution.staging:
        return
    cell = execution.staging.cell
    frames = link_frames(cell.arms, execution.staging.angles[rows, : len(cell.arms.joint_names)])
    for name, mesh in capsules_by_link(cell.arms).items():
        link = frames[:, cell.arms.link_names.index(name)]
        quat = Rotation.from_matrix(link[:, :3, :3]).as_quat(scalar_first=True)
        yield Shape("Arms", surface(*mesh), ARMS, link[:, :3, 3], quat)
    for side in cell.hands.keys() - execution.rollout.hands.keys():
        hand, mount = cell.hands[side], cell.arms.mounts[side]
        turn = Rotation.from_matrix(frames[:, mount.link, :3, :3]) * Rotation.from_quat(
            [*mount.quat], scalar_first=True
        )
        pose = transform(frames[:, mount.link], mount.pos), turn.as_quat(scalar_first=True)
        idle = HandMotion(*pose, np.tile(open_pose(hand), (len(rows), 1)), np.full((len(rows), 5), NO_CONTACT))
        yield from _robot({side: hand}, {side: idle}, np.arange(len(rows)), meshes)
    for box in cell.obstacles:
        yield _box(box.center, box.half_size, box.quat, len(rows))


def _table(table: Table, frames: int) -> Shape:
    center, half_size = (
        np.r_[table.center, table.height - table.thickness / 2],
        np.r_[table.half_size, table.thickness / 2],
    )
    return _box(center, half_size, Rotation.from_euler("z", table.yaw).as_quat(scalar_first=True), frames)


def _box(center: Floats, half_size: Floats, quat: Floats, frames: int) -> Shape:
    box = trimesh.creation.box(2 * half_size)
    return Shape(
        "Table", surface(box.vertices, box.faces), TABLE, np.tile(center, (frames, 1)), np.tile(quat, (frames, 1))
    )


def _corners(shape: Shape) -> Floats:
    box = trimesh.bounds.corners([shape.surface.vertices.min(0), shape.surface.vertices.max(0)])
    turn = Rotation.from_quat(shape.quat, scalar_first=True).as_matrix()
    return np.asarray(shape.pos[:, None] + box @ turn.swapaxes(1, 2))
