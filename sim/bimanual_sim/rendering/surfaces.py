"""Meshes made fit to draw: few enough triangles for a software renderer, and sharp edges kept sharp."""

from dataclasses import dataclass

import numpy as np
import trimesh

from bimanual_core.arrays import Floats, Ints
from bimanual_core.linkage import Linkage

_MANY_FACES = 1000
_FINEST_M, _MOST_CELLS = 0.002, 80
_CREASE_RAD = 0.55


@dataclass(frozen=True)
class Surface:
    """A vertex on a crease is repeated for each side, so that smooth shading stops there."""

    vertices: Floats
    faces: Ints


def surface(vertices: Floats, faces: Ints) -> Surface:
    if len(faces) > _MANY_FACES:
        vertices, faces = _coarsened(vertices, faces)
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    # Faces that join without a crease form a patch, and each patch gets its own copies of the vertices.
    joined = mesh.face_adjacency[mesh.face_adjacency_angles < _CREASE_RAD]
    patch = trimesh.graph.connected_component_labels(joined, len(faces)).astype(np.int64)
    copies, corners = np.unique(patch[:, None] * len(vertices) + faces, return_inverse=True)
    return Surface(np.asarray(vertices)[copies % len(vertices)], corners.reshape(-1, 3))


def capsules_by_link(hand: Linkage) -> dict[str, tuple[Floats, Ints]]:
    """The collision shapes, in the form of `visual_meshes`."""
    links: dict[str, trimesh.Trimesh] = {}
    for link, (start, end), radius in zip(hand.capsule_link, hand.capsule_ends, hand.capsule_radius, strict=True):
        length = float(np.linalg.norm(end - start))
        capsule = trimesh.creation.capsule(max(length, 1e-4), radius, count=[6, 12])
        capsule.apply_transform(trimesh.geometry.align_vectors([0, 0, 1], end - start if length else [0, 0, 1]))
        capsule.apply_translation((start + end) / 2)
        name = hand.link_names[link]
        links[name] = links[name] + capsule if name in links else capsule
    return {name: (mesh.vertices, mesh.faces) for name, mesh in links.items()}


def _coarsened(vertices: Floats, faces: Ints) -> tuple[Floats, Ints]:
    """Merges the vertices in each cell of a grid. Unlike edge collapse, this takes any triangle soup."""
    cell = max(_FINEST_M, np.ptp(vertices, axis=0).max() / _MOST_CELLS)
    _, merged, counts = np.unique(np.floor(vertices / cell), axis=0, return_inverse=True, return_counts=True)
    means = np.stack([np.bincount(merged.ravel(), column) for column in vertices.T], axis=1) / counts[:, None]
    coarse = merged.ravel()[faces]
    coarse = coarse[(coarse != np.roll(coarse, 1, axis=1)).all(1)]
    return (means, coarse) if len(coarse) >= 12 else (vertices, faces)
