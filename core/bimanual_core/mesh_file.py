"""Reads and writes an object's mesh."""

import io
import logging
import warnings
from pathlib import Path

import numpy as np
import trimesh
from numpy.typing import NDArray

from bimanual_core.arrays import Floats, Ints
from bimanual_core.errors import InputError
from bimanual_core.reading import check_file, parsing

FORMATS = ("obj", "stl", "ply", "glb")
MAX_MESH_MB = 100
SIZE_M = (0.003, 2.5)
"""The limits of a mesh's longest side."""
THINNEST_M = 1e-5
USED_VERTICES = 0.9

# With no handler, trimesh prints tracebacks for flaws that it recovers from.
logging.getLogger("trimesh").addHandler(logging.NullHandler())


def load_mesh(path: Path) -> trimesh.Trimesh:
    """The surface in the file's own frame, facing outward, with the same arrays whichever format held it."""
    kind = path.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise InputError(path, "this mesh format is not supported", "Convert it to OBJ, STL, PLY or GLB")
    check_file(path, MAX_MESH_MB)
    with parsing(path, f"a mesh in {kind.upper()} format"), warnings.catch_warnings(action="ignore"):
        content = path.read_bytes()
        if kind == "obj":
            content = content.decode("utf-8-sig", "replace").encode()
        loaded = trimesh.load_mesh(io.BytesIO(content), file_type=kind, process=False, skip_materials=True)
        triangles = np.asarray(loaded.triangles, np.float32)
        if not len(triangles):
            raise ValueError("it has no faces")
        if not np.isfinite(triangles).all():
            raise ValueError("a vertex is not finite")
        mesh = _canonical(triangles)
        if _looks_cut(kind, content, loaded) and not mesh.is_watertight:
            raise ValueError("the surface is open, and the file ends before its faces do")
    _check_size(path, mesh)
    # About its own centre, an open surface's volume still has the right sign.
    inside_out = np.linalg.det(mesh.triangles - mesh.vertices.mean(0)).sum() < 0
    return _canonical(triangles[:, ::-1]) if inside_out else mesh


def save_mesh(vertices: Floats, faces: Ints, path: Path) -> None:
    trimesh.Trimesh(vertices, faces, process=False).export(path)


def _looks_cut(kind: str, content: bytes, loaded: trimesh.Trimesh) -> bool:
    """Text that is cut among its faces still parses. An unfinished line or many unused vertices give it away."""
    last_line = content[content.rfind(b"\n") + 1 :].strip()
    unfinished = bool(last_line) and not last_line.startswith(b"#")
    if kind == "obj":
        return unfinished or len(np.unique(loaded.faces)) < USED_VERTICES * content.count(b"\nv ")
    return kind == "ply" and b"format ascii" in content[:40] and unfinished


def _canonical(triangles: NDArray[np.float32]) -> trimesh.Trimesh:
    """Joins and sorts vertices and faces, in the single precision that every format can hold."""
    vertices, index = np.unique(triangles.reshape(-1, 3) + 0.0, axis=0, return_inverse=True)
    faces = index.reshape(-1, 3)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(1)]
    faces = np.take_along_axis(faces, (faces.argmin(1)[:, None] + np.arange(3)) % 3, axis=1)
    return trimesh.Trimesh(vertices, np.unique(faces, axis=0), process=False)


def _check_size(path: Path, mesh: trimesh.Trimesh) -> None:
    size = np.ptp(mesh.vertices, axis=0).max()
    if size > SIZE_M[1]:
        cause = f"the mesh is {size:.4g} m long, so it is probably in millimetres or centimetres"
        raise InputError(path, cause, "Scale it to metres")
    if size < SIZE_M[0]:
        raise InputError(path, f"the mesh is only {size:.2g} m long", "Scale it to metres")
    centred = mesh.vertices - mesh.vertices.mean(0)
    if not len(mesh.faces) or np.ptp(centred @ np.linalg.eigh(centred.T @ centred)[1][:, 0]) < THINNEST_M:
        raise InputError(path, "the mesh is flat", "Give it a thickness")
