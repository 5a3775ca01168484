"""Textured boxes over a textured table, drawn by casting rays, which shares nothing with the product's drawing."""

import json
from dataclasses import dataclass

import cv2
import numpy as np
import trimesh
from PIL import Image
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial.transform import Rotation

from bimanual_core.cameras import Camera, Rig, save_rig
from bimanual_reconstruction.views import View

NOISE = gaussian_filter(np.random.default_rng(0).normal(size=(48, 48, 48)), 1.0, mode="wrap")
NOISE /= NOISE.std()
# An L, which no turn maps onto itself: each part is a box from one corner to the other.
BASE = np.array([[0.0, -0.03, -0.04], [0.13, 0.05, 0.0]])
LID = np.array([[0.0, -0.03, 0.0], [0.06, 0.02, 0.03]])
AXIS = np.array([0.0, -1.0, 0.0])
RED = (190, 80, 70)


def ring(count=6, size=(320, 240), distortion=(0, 0, 0, 0, 0)):
    cameras = []
    for k in range(count):
        turn, height = 2 * np.pi * k / max(count, 5), 0.3 + 0.2 * (k % 2)
        eye = np.array([0.5 * np.cos(turn), 0.5 * np.sin(turn), height])
        ahead = np.array([0, 0, 0.06]) - eye
        right = np.cross(ahead, [0, 0, 1])
        axes = np.array([right, np.cross(ahead, right), ahead])
        pose = np.eye(4)
        pose[:3, :3] = axes / np.linalg.norm(axes, axis=1, keepdims=True)
        pose[:3, 3] = -pose[:3, :3] @ eye
        matrix = np.array([[1.3 * size[0], 0, size[0] / 2], [0, 1.3 * size[0], size[1] / 2], [0, 0, 1]])
        cameras.append(Camera(f"cam{k}", size, matrix, np.array(distortion, float), pose))
    return tuple(cameras)


def pose_at(share):
    """On the table at 0; lifted, turned and tipped at 1."""
    share = share * share * (3 - 2 * share)
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xz", [0.6 * share, 0.4 + 0.7 * share]).as_matrix()
    pose[:3, 3] = np.array([-0.05, -0.03, 0.04]) + share * np.array([0.04, -0.02, 0.07])
    return pose


@dataclass
class Shot:
    image: np.ndarray
    depth: np.ndarray
    """Infinite off the object."""

    @property
    def mask(self):
        return np.isfinite(self.depth)

    @property
    def box(self):
        left, top, width, height = cv2.boundingRect(self.mask.astype(np.uint8))
        return left, top, left + width, top + height


class Studio:
    def __init__(self, cameras, lid_colour=RED):
        self.cameras, self.lid_colour, self.rays, self.tables = cameras, lid_colour, [], []
        for camera in cameras:
            flat = camera.normalize(np.indices(camera.size).T)
            rays = np.dstack([flat, np.ones(flat.shape[:2])]) @ camera.camera_from_world[:3, :3]
            table = camera.position - rays * camera.position[2] / rays[..., 2:]
            self.rays.append(rays)
            self.tables.append(_paint(table.reshape(-1, 3) * 60, (90, 120, 100)).reshape(rays.shape))

    def shoot(self, pose, angle=0.0):
        """With no pose, the table is empty."""
        lid = np.eye(4)
        lid[:3, :3] = Rotation.from_rotvec(angle * AXIS).as_matrix()
        shots, parts = [], () if pose is None else ((pose, BASE, RED), (pose @ lid, LID, self.lid_colour))
        for camera, rays, table in zip(self.cameras, self.rays, self.tables, strict=True):
            image, depth = table.copy(), np.full(rays.shape[:2], np.inf, np.float32)
            for placed, corners, colour in parts:
                reach = camera.project(trimesh.bounds.corners(corners) @ placed[:3, :3].T + placed[:3, 3])
                (left, top), (right, bottom) = np.clip([reach.min(0) - 3, reach.max(0) + 3], 0, None).astype(int)
                near = np.s_[top:bottom, left:right]
                eye, local = (camera.position - placed[:3, 3]) @ placed[:3, :3], rays[near] @ placed[:3, :3]
                crossings = (corners[:, None, None] - eye) / local
                enter, leave = crossings.min(0).max(-1), crossings.max(0).min(-1)
                hit = (enter < leave) & (enter < depth[near])
                depth[near][hit] = enter[hit]
                image[near][hit] = _paint((eye + local[hit] * enter[hit, None]) * 200, colour)
            shots.append(Shot(cv2.GaussianBlur(image, (3, 3), 0.5), depth))
        return shots

    def views(self, pose, angle=0.0, masks=False):
        pairs = enumerate(zip(self.cameras, self.shoot(pose, angle), strict=True))
        return [View(v, camera, shot.image, shot.mask if masks else None) for v, (camera, shot) in pairs]

    def ball(self, centre, radius):
        """Views, with masks, of a ball of one colour."""
        views = []
        for v, (camera, rays, table) in enumerate(zip(self.cameras, self.rays, self.tables, strict=True)):
            misses = np.linalg.norm(np.cross(rays, centre - camera.position), axis=2) / np.linalg.norm(rays, axis=2)
            image = np.where(misses[..., None] < radius, np.array(RED, np.uint8), table)
            views.append(View(v, camera, cv2.GaussianBlur(image, (3, 3), 0.5), misses < radius))
        return views

    def record(self, folder, poses, on_table=True):
        for row, pose in enumerate(poses):
            for camera, shot in zip(self.cameras, self.shoot(pose), strict=True):
                (folder / camera.name).mkdir(parents=True, exist_ok=True)
                Image.fromarray(shot.image).save(folder / camera.name / f"{row:04}.jpg", quality=90)
        save_rig(Rig(self.cameras, on_table), folder / "rig.json")


def _paint(points, colour):
    shade = map_coordinates(NOISE, points.T, order=1, mode="grid-wrap")
    return np.clip(np.outer(1 + 0.15 * shade, colour), 0, 255).astype(np.uint8)


def whole():
    return trimesh.util.concatenate([trimesh.creation.box(bounds=corners) for corners in (BASE, LID)])


def save_hinged(folder):
    for name, corners in (("base", BASE), ("lid", LID)):
        trimesh.creation.box(bounds=corners).export(folder / f"{name}.obj")
    hinge = {"parent": "base", "axis": AXIS.tolist(), "range": [0, 2]}
    objects = [{"name": "base", "mesh": "base.obj"}, {"name": "lid", "mesh": "lid.obj", "hinge": hinge}]
    (folder / "meta.json").write_text(json.dumps({"fps": 30, "objects": objects}))
    return folder / "meta.json"


def pose_error(found, true):
    """Millimetres and degrees."""
    turned = Rotation.from_matrix(found[:3, :3] @ true[:3, :3].T).magnitude()
    return 1000 * np.linalg.norm(found[:3, 3] - true[:3, 3]), np.degrees(turned)
