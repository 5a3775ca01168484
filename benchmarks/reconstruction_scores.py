"""Compares a reconstructed clip with the true one, in the same world frame (method: docs/reconstruction.md)."""

from dataclasses import replace

import igl
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from bimanual_core.cameras import Rig
from bimanual_core.demonstration import Demonstration

SAME_SURFACE_M, F_SCORE_M, SAMPLES = 0.001, 0.005, 5000


def poses(demo: Demonstration) -> np.ndarray:
    """(T, K, 4, 4), with the last seen pose where a part was not seen."""
    seen = np.isfinite(demo.object_pos).all((1, 2))
    rows = np.maximum.accumulate(np.where(seen, np.arange(demo.frames), seen.argmax()))
    placed = np.tile(np.eye(4), (*demo.object_pos.shape[:2], 1, 1))
    placed[..., :3, :3], placed[..., :3, 3] = (
        Rotation.from_quat(demo.object_quat[rows], scalar_first=True).as_matrix(),
        demo.object_pos[rows],
    )
    return placed


def surface(demo: Demonstration, placed: np.ndarray) -> trimesh.Trimesh:
    parts = zip(demo.objects, placed, strict=True)
    return trimesh.util.concatenate(
        [trimesh.Trimesh(part.vertices, part.faces, process=False).apply_transform(pose) for part, pose in parts]
    )


def distances(points: np.ndarray, mesh: trimesh.Trimesh) -> np.ndarray:
    return np.sqrt(igl.point_mesh_squared_distance(np.array(points), np.array(mesh.vertices), np.array(mesh.faces))[0])


def samples(mesh: trimesh.Trimesh) -> np.ndarray:
    return trimesh.sample.sample_surface(mesh, SAMPLES, seed=0)[0]


def pose_errors(found: np.ndarray, true: np.ndarray, demo: Demonstration) -> tuple[float, float]:
    """Mean millimetres at the centre of mass, and mean degrees, of the part that is furthest off."""
    centres = np.array([[*part.center_of_mass, 1] for part in demo.objects])[..., None]
    shifts = np.linalg.norm((found - true) @ centres, axis=2)[..., 0]
    turns = Rotation.from_matrix(found[..., :3, :3] @ true[..., :3, :3].mT).magnitude()
    return float(1000 * shifts.mean(0).max()), float(np.degrees(turns.mean(0).max()))


def symmetries(found: Demonstration, true: Demonstration) -> np.ndarray:
    """(K, 4, 4) from each part's found first pose to its true one, where both give the same surface."""
    ours, theirs = poses(found), poses(true)
    turned = np.tile(np.eye(4), (len(true.objects), 1, 1))
    for k, part in enumerate(true.objects):
        mesh, offset = (
            trimesh.Trimesh(part.vertices, part.faces, process=False),
            np.linalg.inv(ours[0, k]) @ theirs[0, k],
        )
        offset[:3, 3] = part.center_of_mass - offset[:3, :3] @ part.center_of_mass
        far = Rotation.from_matrix(offset[:3, :3]).magnitude() > np.radians(5)
        if far and distances(trimesh.transform_points(samples(mesh), offset), mesh).mean() < SAME_SURFACE_M:
            turned[k] = offset
    return turned


def score_scan(found: Demonstration, true: Demonstration) -> dict[str, float]:
    """A scan's symmetric poses cannot be told apart, so they are forgiven, except in `raw_deg`."""
    ours, theirs = poses(found), poses(true)
    raw, (millimetres, degrees) = (pose_errors(each, theirs, true) for each in (ours, ours @ symmetries(found, true)))
    return {"object_mm": millimetres, "object_deg": degrees, "raw_deg": raw[1]}


def score_built(found: Demonstration, true: Demonstration) -> dict[str, float]:
    """The meshes are compared as they stand in the first frame, with no alignment, and the motion from there on."""
    ours, theirs = poses(found), poses(true)
    built, real = surface(found, ours[0]), surface(true, theirs[0])
    precision, recall = ((distances(samples(a), b) < F_SCORE_M).mean() for a, b in ((built, real), (real, built)))
    millimetres, degrees = pose_errors(
        ours @ np.linalg.inv(ours[0]) @ theirs[0, :1], theirs[:, :1], replace(true, objects=true.objects[:1])
    )
    f_score = 2 * precision * recall / max(precision + recall, 1e-9)
    return {"f5": f_score, "precision": precision, "recall": recall, "object_mm": millimetres, "object_deg": degrees}


def score_hands(found: Demonstration, true: Demonstration, rig: Rig) -> dict[str, float]:
    """Mean millimetres over every frame, and over those in which three cameras have most of the true hand in frame."""
    errors, framed = [], []
    for side, keypoints in true.hands.items():
        errors.append(1000 * np.linalg.norm(found.hands.get(side, np.inf) - keypoints, axis=2).mean(1))
        inside = [((at := camera.project(keypoints)) > 0) & (at < camera.size) for camera in rig.cameras]
        framed.append((np.all(inside, 3).mean(2) > 0.5).sum(0) >= 3)
    error, held = np.concatenate(errors), np.concatenate(framed)
    return {"joints_mm": error.mean(), "framed_mm": error[held].mean(), "framed": held.mean()}
