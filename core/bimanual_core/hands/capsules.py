"""Fits a union of capsules to a skin. A capsule is a row of seven numbers: two ends and a radius."""

import numpy as np
from scipy.optimize import minimize

from bimanual_core.arrays import Floats
from bimanual_core.hands.skin import Skin

_MM = 1000.0
_ALONG = np.linspace(0, 1, 9)
_MIN_RADIUS_M = 0.004
_BULGE_WEIGHT = 0.1
_BURIED_WEIGHT = 0.3
_GOOD_ENOUGH_M = 0.004


def capsule_distance(points: Floats, capsules: Floats) -> Floats:
    """(P, C) signed distances."""
    return np.asarray(np.linalg.norm(from_axes(points, capsules)[0], axis=2) - capsules[:, 6])


def capsule_gap(first: Floats, second: Floats) -> float:
    """The distance between two capsules, negative where they overlap."""
    axis = np.linspace(first[:3], first[3:6], 64)
    return float(capsule_distance(axis, second[None]).min() - first[6])


def fit_segment(skin: Skin, weights: Floats, along: Floats, max_radius: float = np.inf) -> Floats:
    """One capsule for a finger segment that runs in the direction `along`."""
    center = skin.points.mean(0)
    reach = (skin.points - center) @ along
    start = np.r_[center + along * reach.min() / 2, center + along * reach.max() / 2, _MIN_RADIUS_M]
    return _refine(start[None], skin, weights, max_radius)[0].ravel()


def fit_palm(skin: Skin, weights: Floats, bones: Floats, most: int) -> Floats:
    """Up to `most` capsules: one from each of the `bones` (B, 2, 3), then more where the skin is worst covered."""
    center = skin.points.mean(0)
    axes = np.linalg.svd(skin.points - center, full_matrices=False)[2]
    bones = bones[np.linspace(0, len(bones) - 1, min(most, len(bones))).round().astype(int)]
    starts = [np.c_[bones.reshape(-1, 6), np.full(len(bones), radius)] for radius in (0.006, 0.012, 0.018)]
    while True:
        capsules = min((_refine(start, skin, weights) for start in starts), key=lambda fit: fit[1])[0]
        uncovered = capsule_distance(skin.points, capsules).min(1)
        if len(capsules) == most or np.percentile(uncovered[weights > 0], 99) < _GOOD_ENOUGH_M:
            return capsules
        seeds = _worst_places(skin.points, weights * np.maximum(uncovered, 0) ** 3)
        starts = [
            np.vstack([capsules, np.r_[seed - 0.015 * axis, seed + 0.015 * axis, 0.008]])
            for seed in center + 0.8 * (seeds - center)
            for axis in axes[:2]
        ]


def _worst_places(points: Floats, badness: Floats, count: int = 4, spacing: float = 0.02) -> Floats:
    places = []
    for _ in range(count):
        places.append(points[badness.argmax()])
        badness = badness * (np.linalg.norm(points - places[-1], axis=1) > spacing)
    return np.array(places)


def from_axes(points: Floats, capsules: Floats) -> tuple[Floats, Floats]:
    """The vector to each point from the nearest point of each axis, and how far along the axis that is."""
    span, arms = capsules[:, 3:6] - capsules[:, :3], points[:, None] - capsules[:, :3]
    along = np.clip(np.einsum("pci,ci->pc", arms, span) / (np.sum(span**2, axis=1) + 1e-12), 0, 1)
    return arms - along[..., None] * span, along


def _penalty(error: Floats) -> tuple[Floats, Floats]:
    """Value and slope. Quadratic for small errors and steep past 3 mm, as the worst places matter most."""
    mm = error * _MM
    steep = np.square(np.square(mm / 3))
    return mm * mm * (1 + steep), mm * (2 + 6 * steep)


def _refine(start: Floats, skin: Skin, weights: Floats, max_radius: float = np.inf) -> tuple[Floats, float]:
    """Bring the capsules' surface to the skin's points, without letting it stand out of the skin."""
    weights, rows = weights / weights.sum(), np.arange(len(weights))
    stencil = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) * skin.cell / 2

    def cost(x: Floats) -> tuple[float, Floats]:
        capsules = x.reshape(-1, 7) / _MM
        arms, along = from_axes(skin.points, capsules)
        lengths = np.sqrt(np.einsum("pci,pci->pc", arms, arms)) + 1e-12
        nearest = (lengths - capsules[:, 6]).argmin(1)
        length, t = lengths[rows, nearest], along[rows, nearest, None]
        error = length - capsules[nearest, 6]
        # Skin inside a capsule is often the floor of a groove, so it pulls gently. The bulge term does the rest.
        buried = np.minimum(error, 0) * _MM
        value, slope = _penalty(np.maximum(error, 0))
        value, slope = value + _BURIED_WEIGHT * buried**2, slope + 2 * _BURIED_WEIGHT * buried
        normal = arms[rows, nearest] / length[:, None]
        pull = np.hstack([(1 - t) * normal, t * normal, np.ones_like(t)]) * (weights * slope)[:, None]
        gradient = -np.eye(len(capsules))[nearest].T @ pull

        # A ball on the axis stands out of the skin by its radius less the depth of its centre.
        centers = capsules[:, None, :3] + _ALONG[:, None] * (capsules[:, None, 3:6] - capsules[:, None, :3])
        field = skin.distance(centers[:, :, None] + stencil)
        bulge, push = _penalty(np.maximum(field[..., 0] + capsules[:, 6:], 0))
        outward = push[..., None] * (field[..., 1:4] - field[..., 4:]) / skin.cell
        share = _BULGE_WEIGHT / bulge.size
        gradient += share * np.hstack([(1 - _ALONG) @ outward, _ALONG @ outward, push.sum(1, keepdims=True)])
        total = float(weights @ value + share * bulge.sum())
        return np.log1p(total), gradient.ravel() / (1 + total)  # the logarithm tames the first, huge errors

    radius = (_MIN_RADIUS_M * _MM, max(max_radius, _MIN_RADIUS_M) * _MM)
    bounds = ([(-np.inf, np.inf)] * 6 + [radius]) * len(start)
    options = {"maxfun": 200, "ftol": 1e-5}
    result = minimize(cost, start.ravel() * _MM, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return result.x.reshape(-1, 7) / _MM, float(result.fun)
