"""Infers where the table is from where objects rest and where things pass below its top."""

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.demonstration import Demonstration, Table
from bimanual_core.footprints import Footprints, footprints, heading

YAWS = 18
MARGINS_M = np.array([0.005, 0.015, 0.03, 0.05, 0.075, 0.1, 0.125, 0.15])
"""The choices of how far a side lies beyond the feet."""
OVERHANGS = np.array([1.0, 0.8, 0.6, 0.4, 0.2])
"""The choices of how far it lies within them, as a share of the way to the stance."""
# The first 3 cm of room catch an imperfect set-down, and outweigh a graze. Only a deep pass buys an overhang.
_WORTH = np.r_[-2 * OVERHANGS, 1 - np.exp(-MARGINS_M / 0.015) + 0.1 * MARGINS_M / MARGINS_M[-1]]
_GRAZE_COST = 0.3


def infer_table(demo: Demonstration) -> Table:
    """The roomiest rectangle that supports every rest and keeps out of the way. Takes a cleaned clip."""
    prints = footprints(demo)
    yaws = heading(demo) + np.arange(YAWS) * np.pi / 2 / YAWS
    fits = [_fit(yaw, prints) for yaw in yaws]
    best = int(np.argmax(np.round([score for score, _ in fits], 6)))
    high, low = fits[best][1][:2], -fits[best][1][2:]
    center = (high + low) / 2 @ _normals(yaws[best])[:2]
    return Table(demo.table_height, center, (high - low) / 2, float(yaws[best]))


def _normals(yaw: float) -> Floats:
    """(4, 2) outward from the sides +x, +y, -x and -y."""
    axes = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
    return np.vstack([axes, -axes])


def _fit(yaw: float, prints: Footprints) -> tuple[float, Floats]:
    """Tries every choice on every side. Gives the best score and each side's offset along its normal."""
    normals = _normals(yaw)
    feet, stance = ((normals @ points.T).max(1, keepdims=True) for points in (prints.feet, prints.stance))
    offsets = np.hstack([feet + MARGINS_M[0] - OVERHANGS * (feet - stance), feet + MARGINS_M])

    def covered(discs: Floats) -> Floats:
        # A disc is in the way when all four sides reach it, so running sums count them for all choices at once.
        first = tuple(map(np.searchsorted, offsets, normals @ discs[:, :2].T - discs[:, 2]))
        shape = (len(_WORTH) + 1,) * 4
        counts = np.bincount(np.ravel_multi_index(first, shape), minlength=np.prod(shape)).reshape(shape)
        return np.asarray(counts[:-1, :-1, :-1, :-1].cumsum(0).cumsum(1).cumsum(2).cumsum(3), float)

    deep = covered(prints.deep)
    # The root makes the first few deep points count; the linear term keeps the rest from coming free.
    score = sum(np.ix_(_WORTH, _WORTH, _WORTH, _WORTH)) - np.sqrt(deep) - deep / 50
    score -= _GRAZE_COST * np.sqrt(covered(prints.grazing) / max(len(prints.grazing), 1))
    sides = np.unravel_index(np.argmax(np.round(score, 6)), score.shape)
    # Among equals, the rectangle that hugs the feet.
    return float(score[sides] - 0.01 * feet.sum()), offsets[np.arange(4), sides]
