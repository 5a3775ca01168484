"""Fits one pose to an object's outlines and texture in several views, and says how well it fits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_reconstruction.objects.body import Body, Pose
from bimanual_reconstruction.objects.contours import match_outline
from bimanual_reconstruction.objects.patches import Patches
from bimanual_reconstruction.objects.planes import NO_PLANES, Planes, fit, normal_equations, points_of, residuals
from bimanual_reconstruction.objects.sight import Crop, sights_of
from bimanual_reconstruction.objects.turning import Evidence
from bimanual_reconstruction.views import Map

ON_EDGE_PX, LEAST_LINES = 2.0, 20
FALSE_LEVER = 0.15


@dataclass(frozen=True, eq=False)
class Fit:
    body: Body
    pose: Pose
    edges: Planes
    planes: Planes
    """The edges and the patches."""
    tried: Ints
    """For each part, the lines across its outline that were free to find an edge."""

    @cached_property
    def misses(self) -> Floats:
        return residuals(self.body.placements(self.pose), self.edges)

    @property
    def on_edge(self) -> Ints:
        return np.bincount(self.edges[np.abs(self.misses) < ON_EDGE_PX, 3].astype(int), minlength=len(self.tried))

    @property
    def lines(self) -> int:
        return max(int(self.tried.sum()), LEAST_LINES)

    @property
    def quality(self) -> float:
        return int(self.on_edge.sum()) / self.lines

    def turns(self) -> Evidence:
        hessian = normal_equations(self.body, self.pose, self.planes, ON_EDGE_PX)[0]
        return Evidence(hessian, stiffness(self.body, self.pose, self.edges))


def stiffness(body: Body, pose: Pose, edges: Planes = NO_PLANES) -> Floats:
    """As if the guess were right to within 4° and 1 cm, against measurements that are right to a pixel.

    Noise in an edge's direction gives it leverage even on a ball, so a turn is held the more, the more edges there are
    and the further they lie from its axis.
    """
    strengths = FALSE_LEVER**2 * edges[:, 8] * np.square(edges[:, 4:7]).sum(1)
    by_part = np.bincount(edges[:, 3].astype(int), strengths, len(body.parts)) * body.part_radii**2
    held = np.diag(np.concatenate([np.full(3, 200.0), np.full(3, 1e4), 400 + 4 * by_part[body.hinged]]))
    arms = points_of(body.placements(pose), edges) - body.middle(pose)
    spread = (arms.T * strengths) @ arms
    held[:3, :3] += np.trace(spread) * np.eye(3) - spread
    return held


def fit_views(
    body: Body,
    pose: Pose,
    crops: list[Crop],
    likenesses: list[Map],
    reaches: tuple[int, ...],
    patches: Patches | None = None,
) -> Fit:
    """Fits the outlines within each reach in turn, and the patches too in the last."""
    for left, reach in zip(range(len(reaches))[::-1], reaches, strict=True):
        sights = sights_of(body, pose, crops)
        outlines = [match_outline(sight, likeness, reach) for sight, likeness in zip(sights, likenesses, strict=True)]
        edges = np.vstack([NO_PLANES, *(planes for planes, _ in outlines)])
        planes = np.vstack([edges, *map(patches.match, sights)]) if patches and not left else edges
        pose = fit(body, pose, planes, (reach, reach / 2, reach / 2), pose, stiffness(body, pose, edges))
    return Fit(body, pose, edges, planes, sum((tried for _, tried in outlines), np.zeros(len(body.parts), int)))
