"""Renders keypoint clips as calibrated camera views, with their ground truth (method: docs/hand-tracking.md).

FOLDER/views is all that a pipeline may read, with the boxes in FOLDER/prompts.json. FOLDER/truth is a keypoint clip.
"""

import argparse
import json
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import igl
import numpy as np
import trimesh
from rasteriser import draw
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from bimanual_core.arrays import Floats, Ints
from bimanual_core.cameras import Camera, Rig, save_rig
from bimanual_core.cleanup import clean
from bimanual_core.clip_file import load_demonstration, save_demonstration
from bimanual_core.demonstration import Demonstration
from bimanual_core.human.fitting import fit_keypoints
from bimanual_core.human.model import BONE_KEYPOINTS, OPEN_MODEL, mirror, open_hand, skin
from bimanual_core.human.shape import measured_skeleton, reshaped
from bimanual_core.table import infer_table
from bimanual_sim.rendering.surfaces import surface

VIEWS, SIZE, FPS, JPEG_QUALITY = 8, (1280, 720), 30.0, 80
RIG_ERROR_M, RIG_ERROR_DEG = 0.001, 0.1
FOCAL_PX, DISTANCE_M = 950.0, 1.2
SKINS = [(224, 172, 145), (205, 150, 115), (176, 124, 92), (140, 96, 70)]
LIGHTS = np.array([[0.25, 0.15, 0.3], [-0.25, 0.1, 0.1], [0.0, -0.25, 0.1]])
AMBIENT, PATTERN_CELL_M, NOISE = 0.55, 0.001, 2.0
PLAIN = np.ones((1, 1, 1, 3))


class Mesh(NamedTuple):
    vertices: Floats
    faces: Ints
    colours: Floats
    places: Floats
    pattern: Floats


def lit(vertices: Floats, faces: Ints, colour: Floats, places: Floats, pattern: Floats = PLAIN) -> Mesh:
    vertices, faces = np.array(vertices, order="C"), np.array(faces, np.int64, order="C")
    normals = np.nan_to_num(igl.per_vertex_normals(vertices, faces))
    shade = AMBIENT + np.maximum(normals @ LIGHTS.T, 0).sum(1, keepdims=True)
    return Mesh(vertices, faces, shade * colour, np.array(places, order="C"), pattern)


def blotches(rng: np.random.Generator, contrast: float) -> Floats:
    """A solid texture that repeats every 96 cells."""
    noise = gaussian_filter(rng.normal(size=(96, 96, 96)), 5, mode="wrap")
    return (1 - contrast * rng.random((4, 3)))[np.digitize(noise / noise.std(), [-0.7, 0, 0.7])]


def excerpt(clip: Path, start: float, seconds: float) -> tuple[Demonstration, Mesh]:
    """The motion, and its table, with the table's top at z = 0."""
    demo = clean(load_demonstration(clip), FPS)
    table, rows = infer_table(demo), slice(round(start * FPS), round((start + seconds) * FPS))
    shift = np.r_[table.center, table.height]
    hands = {side: keypoints[rows] - shift for side, keypoints in demo.hands.items()}
    pos, quat = demo.object_pos[rows] - shift, demo.object_quat[rows]
    slab = trimesh.creation.box([*2 * np.minimum(table.half_size, 0.45), table.thickness])
    slab = surface(Rotation.from_euler("z", table.yaw).apply(slab.vertices) - [0, 0, table.thickness / 2], slab.faces)
    grain = blotches(np.random.default_rng(0), 0.12)
    top = lit(slab.vertices, slab.faces, np.array([150.0, 150, 140]), slab.vertices * [60, 600, 60], grain)
    return replace(demo, hands=hands, object_pos=pos, object_quat=quat, table_height=0.0), top


def arm(side: str, keypoints: Floats, tone: Floats, girth: float) -> tuple[Floats, Iterator[Mesh]]:
    """A hand with the clip's own skeleton and a forearm: its true joints, and its mesh in each frame."""
    stored, flip = np.load(OPEN_MODEL), mirror(side)
    share = stored["weights"].astype(float)
    share /= share.sum(1, keepdims=True)
    faces = stored["arm_faces"].astype(np.int64)[:, :: int(flip[1])]
    whole = replace(
        open_hand(side),
        rest_vertices=stored["vertices"] * flip,
        weights=np.c_[share[:, 0] + share[:, 16], share[:, 1:16]],
    )
    hand = reshaped(whole, measured_skeleton(whole, keypoints), girth)
    joints, turns = hand.bones(fit_keypoints(hand, keypoints, 0.001))
    palm = np.clip(-igl.per_vertex_normals(hand.rest_vertices.copy(), faces.copy())[:, 2:], 0, 1) * (1 - share[:, 16:])
    colour = tone + 0.4 * palm * ([232, 180, 165] - tone)
    colour += 0.8 * stored["nails"][:, None] * ([235, 195, 190] - colour)
    pivots = [*BONE_KEYPOINTS, 0]

    def meshes() -> Iterator[Mesh]:
        for points, bones in zip(joints, turns, strict=True):
            # Clips have no elbow, so the forearm leans from the hand's own heading towards the horizontal.
            heading = bones[0][:, 0]
            lean = Rotation.align_vectors(heading * [1, 1, 0.6], heading)[0].as_matrix()
            maps = np.r_[bones, [lean @ bones[0]]]
            vertices = skin(hand.rest_vertices, share, hand.rest_keypoints[pivots], maps, points[pivots])
            yield lit(vertices, faces, colour, vertices)

    return joints, meshes()


def part_meshes(demo: Demonstration, k: int, pattern: Floats) -> Iterator[Mesh]:
    part = surface(demo.objects[k].vertices, demo.objects[k].faces)
    for pos, quat in zip(demo.object_pos[:, k], demo.object_quat[:, k], strict=True):
        vertices = Rotation.from_quat(quat.copy(), scalar_first=True).apply(part.vertices.copy()) + pos
        yield lit(vertices, part.faces, np.full(3, 240.0), part.vertices / PATTERN_CELL_M, pattern)


def ring(centre: Floats, rng: np.random.Generator) -> list[Camera]:
    """Cameras all round, alternately 15° and 45° above the centre."""
    matrix = np.array([[FOCAL_PX, 0, (SIZE[0] - 1) / 2], [0, FOCAL_PX, (SIZE[1] - 1) / 2], [0, 0, 1]])
    cameras = []
    for n in range(VIEWS):
        around, up = np.radians(np.add([360 * n / VIEWS, (45, 15)[n % 2]], rng.uniform(-5, 5, 2)))
        forward = -np.array([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])
        right = np.array([-np.sin(around), np.cos(around), 0])
        pose = np.eye(4)
        pose[:3, :3] = right, np.cross(forward, right), forward
        pose[:3, 3] = -pose[:3, :3] @ (centre - DISTANCE_M * forward)
        cameras.append(Camera(f"cam_{n}", SIZE, matrix, camera_from_world=pose))
    return cameras


def miscalibrated(camera: Camera, rng: np.random.Generator) -> Camera:
    axis, shift = Rotation.random(2, rng=rng).apply([1, 0, 0])
    error = np.eye(4)
    error[:3, :3] = Rotation.from_rotvec(axis * RIG_ERROR_DEG, degrees=True).as_matrix()
    error[:3, 3] = shift * RIG_ERROR_M
    return replace(camera, camera_from_world=error @ camera.camera_from_world)


def room(rng: np.random.Generator) -> list[Mesh]:
    """Boxes of every colour, on the floor and stacked round the walls."""
    pattern, meshes = blotches(rng, 0.4), []
    for n in range(700):
        around, floor = rng.uniform(0, 2 * np.pi), n % 2
        radius, height = (rng.uniform(0, 3), -1.0) if floor else (rng.uniform(2.6, 3.2), rng.uniform(-1, 1.5))
        box = trimesh.creation.box(rng.uniform(0.1, 0.6, 3) * [1, 1, 0.4 if floor else 1])
        box.unmerge_vertices()
        vertices = Rotation.from_euler("z", rng.uniform(0, 3)).apply(box.vertices)
        vertices += [radius * np.cos(around), radius * np.sin(around), height]
        meshes.append(lit(vertices, box.faces, rng.uniform(50, 170) + rng.uniform(0, 80, 3), vertices * 150, pattern))
    return meshes


def shoot(camera: Camera, meshes: list[Mesh], image: np.ndarray, nearness: np.ndarray) -> None:
    for mesh in meshes:
        depth = mesh.vertices @ camera.camera_from_world[2, :3] + camera.camera_from_world[2, 3]
        screen = np.c_[camera.project(mesh.vertices), 1 / depth]
        draw(screen, mesh.faces, mesh.colours, mesh.places, mesh.pattern, image, nearness)


def prompts(demo: Demonstration, parts: list[Mesh], camera: Camera) -> dict[str, list[int]]:
    """A box round each whole object."""
    boxes = {}
    for k in np.flatnonzero(np.array(demo.parents) < 0):
        whole = [mesh.vertices for n, mesh in enumerate(parts) if k in (n, demo.parents[n])]
        pixels = np.clip(camera.project(np.vstack(whole)), 0, np.subtract(SIZE, 1))
        boxes[demo.objects[k].name] = np.r_[np.floor(pixels.min(0)), np.ceil(pixels.max(0))].astype(int).tolist()
    return boxes


def render_views(clip: Path, folder: Path, start: float = 0.0, seconds: float = 8.0) -> None:
    rng = np.random.default_rng(zlib.crc32(clip.name.encode()))
    demo, table = excerpt(clip, start, seconds)
    tone, girth = np.array(SKINS[rng.integers(len(SKINS))], float), rng.uniform(0.95, 1.2)
    arms = {side: arm(side, keypoints, tone, girth) for side, keypoints in demo.hands.items()}
    parts = [part_meshes(demo, k, blotches(rng, 0.85)) for k in range(len(demo.objects))]
    path = demo.object_pos.reshape(-1, 3)
    cameras, still = ring((path.min(0) + path.max(0)) / 2, rng), [table, *room(rng)]
    backdrops = [(np.full((*SIZE[::-1], 3), 90, np.uint8), np.zeros(SIZE[::-1], np.float32)) for _ in cameras]
    for camera, backdrop in zip(cameras, backdrops, strict=True):
        shoot(camera, still, *backdrop)
        (folder / "views" / camera.name).mkdir(parents=True)
    save_rig(Rig(tuple(miscalibrated(camera, rng) for camera in cameras), on_table=True), folder / "views" / "rig.json")
    save_demonstration(replace(demo, hands={side: joints for side, (joints, _) in arms.items()}), folder / "truth")
    noise = rng.normal(0, NOISE, (SIZE[1] + 64, SIZE[0], 3)).round().astype(np.int8)
    for frame, meshes in enumerate(zip(*parts, *(meshes for _, meshes in arms.values()), strict=True)):
        if frame == 0:
            boxes = prompts(demo, list(meshes[: len(parts)]), cameras[0])
            (folder / "prompts.json").write_text(json.dumps({"camera": cameras[0].name, "boxes": boxes}))
        for camera, (backdrop, nearness) in zip(cameras, backdrops, strict=True):
            image = backdrop.copy()
            shoot(camera, list(meshes), image, nearness.copy())
            image = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2BGR), (3, 3), 0.6)
            image = cv2.add(image, noise[rng.integers(64) :][: SIZE[1]], dtype=cv2.CV_8U)
            name = folder / "views" / camera.name / f"{frame:06}.jpg"
            cv2.imwrite(str(name), image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--start", type=float, default=0.0)
    parser.add_argument("--seconds", type=float, default=8.0)
    arguments = parser.parse_args()
    for each in arguments.clips:
        render_views(each, arguments.output / each.name, arguments.start, arguments.seconds)
