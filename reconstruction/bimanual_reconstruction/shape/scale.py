"""DONIC's metric scale for a mesh that a model generated at any size."""

import numpy as np
import trimesh

from bimanual_core.arrays import Floats, Ints
from bimanual_reconstruction.roles import Depth
from bimanual_reconstruction.shape.fusion import cloud

PERCENTILES = (1, 99)
RADIAL_PERCENTILE, RADIAL_SLACK = 95, 1.5
CENTRE_SLACK = 3.0
"""A view is rejected when its cloud's centre is this many times as far from the median centre as is usual."""


def fused_cloud(depths: list[Depth]) -> Floats:
    """The points of the views whose clouds lie in one place."""
    clouds = [points for points in map(cloud, depths) if len(points)]
    if not clouds:
        return np.zeros((0, 3))
    centres = np.array([np.median(points, 0) for points in clouds])
    apart = np.linalg.norm(centres - np.median(centres, 0), axis=1)
    return np.vstack(
        [points for points, each in zip(clouds, apart, strict=True) if each <= CENTRE_SLACK * np.median(apart) + 0.01]
    )


def metric_scale(vertices: Floats, faces: Ints, points: Floats) -> float:
    """The median ratio of the two shapes' sorted extents, which needs no alignment."""
    samples = trimesh.sample.sample_surface(trimesh.Trimesh(vertices, faces, process=False), 10_000, seed=0)[0]
    return float(np.median(_extents(points) / _extents(samples)))


def _extents(points: Floats) -> Floats:
    radii = np.linalg.norm(points - np.median(points, 0), axis=1)
    points = points[radii <= RADIAL_SLACK * np.percentile(radii, RADIAL_PERCENTILE)]
    along = points @ np.linalg.eigh(np.cov(points.T))[1]
    return np.sort(np.ptp(np.percentile(along, PERCENTILES, axis=0), axis=0))
