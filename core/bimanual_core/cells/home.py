"""Measures how clear a cell's home pose is."""

from collections.abc import Iterator

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell, Obstacle
from bimanual_core.cells.frames import Z, capsule_ends, from_quat, link_frames, segment_distance, to_quat, turn
from bimanual_core.cells.pairs import hand_ends, hand_gaps, pair_gaps


def boxes(cell: Cell) -> tuple[Obstacle, ...]:
    """The table and the obstacles."""
    table, half = cell.table, cell.table.thickness / 2
    center, half_size = np.r_[table.center, table.height - half], np.r_[table.half_size, half]
    return Obstacle("table", center, half_size, to_quat(turn(Z, table.yaw))), *cell.obstacles


def home_gaps(cell: Cell) -> Iterator[tuple[float, str, str]]:
    """The distance, and the two things, for everything that must keep apart."""
    arms = cell.arms
    frames = link_frames(arms, arms.home)
    ends, names = (
        capsule_ends(arms, frames),
        [arms.link_names[link] if link else "a base" for link in arms.capsule_link],
    )
    for gap, (first, second) in zip(pair_gaps(arms, ends, arms.capsule_pairs), arms.capsule_pairs, strict=True):
        yield gap, names[first], names[second]
    hands = {side: (hand_ends(arms, frames, hand), hand.capsule_radius) for side, hand in cell.hands.items()}
    for side, capsules in arms.hand_pairs.items():
        for gap, capsule in zip(hand_gaps(arms, frames, cell.hands[side], capsules), capsules, strict=True):
            yield gap, f"the {side} hand", names[capsule]
    (left, left_radius), (right, right_radius) = hands.values()
    yield (
        (segment_distance(left[:, None], right) - left_radius[:, None] - right_radius).min(),
        "the left hand",
        "the right hand",
    )
    for box in boxes(cell):
        gaps = _box_distance(box, ends) - arms.capsule_radius
        yield from ((gaps[c], names[c], f"'{box.name}'") for c in np.flatnonzero(arms.capsule_link))
        for side, (capsules_ends, radius) in hands.items():
            yield (_box_distance(box, capsules_ends) - radius).min(), f"the {side} hand", f"'{box.name}'"


def _box_distance(box: Obstacle, segments: Floats) -> Floats:
    points = (np.linspace(segments[:, 0], segments[:, 1], 33) - box.center) @ from_quat(box.quat)
    return np.asarray(np.linalg.norm(np.maximum(np.abs(points) - box.half_size, 0), axis=-1).min(0))
