"""Gives a hand its collision capsules: one for each finger segment and a few for the palm."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import trimesh

from bimanual_core.arrays import Floats
from bimanual_core.hand import HandModel
from bimanual_core.hands import anatomy
from bimanual_core.hands.capsules import capsule_gap, fit_palm, fit_segment
from bimanual_core.hands.skin import Skin, outer_skin

FINGER_GAP_M = 0.001
"""Kept between the capsules of different fingers in the open hand, so that it rests without contacts."""

_GRASPING_SIDE_WEIGHT = 4.0
_PAD_WEIGHT = 5.0
_PAD_M = 0.02
_FLANGE_M = 0.012


def with_capsules(hand: HandModel, shapes: dict[int, trimesh.Trimesh], palm_capsules: int) -> HandModel:
    """The hand with capsules fitted to each link's shape."""
    frames = anatomy.link_frames(hand, anatomy.open_pose(hand))
    shapes = _merge_knuckles(hand, shapes, frames)
    rows = [(0, row) for row in _fit_palm(hand, outer_skin(shapes.pop(0), 2500), palm_capsules)]
    rows += _fit_fingers(hand, {link: outer_skin(shape, 1000) for link, shape in shapes.items()}, frames).items()
    capsules = np.round([capsule for _, capsule in rows], 5)
    return replace(
        hand,
        capsule_link=np.array([link for link, _ in rows]),
        capsule_ends=capsules[:, :6].reshape(-1, 2, 3),
        capsule_radius=capsules[:, 6],
    )


def _merge_knuckles(hand: HandModel, shapes: dict[int, trimesh.Trimesh], frames: Floats) -> dict[int, trimesh.Trimesh]:
    """The short link inside a two-axis knuckle hardly moves, so the palm's capsules stand in for it."""
    shapes = dict(shapes)
    for joint, link in enumerate(hand.parent):
        short = np.linalg.norm(hand.origin_pos[joint]) < anatomy.KNUCKLE_M
        if link and link in shapes and short and hand.parent[link - 1] == 0:
            shapes[0] = shapes[0] + shapes.pop(link).copy().apply_transform(frames[link])
    return shapes


def _fit_palm(hand: HandModel, skin: Skin, most: int) -> Floats:
    """Start from the four bones of a human palm, and spend no capsule on the flange that bolts to the arm."""
    points = anatomy.keypoints(hand, anatomy.open_pose(hand))
    knuckles, length = points[5::4], points[9] - points[0]
    height = skin.points @ anatomy.unit(length)
    weights = _side_weights(skin, anatomy.palm_normal(hand)) * (height > height.min() + _FLANGE_M)
    heels = 0.7 * (knuckles - length) + 0.3 * points[0] + 0.25 * length
    return fit_palm(skin, weights, np.stack([heels, knuckles - 0.15 * length], axis=1), most)


def _fit_fingers(hand: HandModel, skins: dict[int, Skin], frames: Floats) -> dict[int, Floats]:
    """Fingers that are deeper than wide would overlap their neighbours, so thin them until they do not."""
    targets = {link: (skin, *_segment_target(hand, link, skin, frames)) for link, skin in skins.items()}
    capsules = {link: fit_segment(*target) for link, target in targets.items()}
    for _ in range(4):
        for link, excess in _crowding(hand, capsules, frames).items():
            capsules[link] = fit_segment(*targets[link], max_radius=capsules[link][6] - excess)
    for link, excess in _crowding(hand, capsules, frames).items():
        capsules[link][6] -= min(excess, capsules[link][6] / 2)
    return capsules


def _crowding(hand: HandModel, capsules: dict[int, Floats], frames: Floats) -> dict[int, float]:
    """For each capsule too near another finger, its half of the missing gap."""
    posed = {
        link: np.append(anatomy.transform(frames[link], capsule[:6].reshape(2, 3)), capsule[6])
        for link, capsule in capsules.items()
    }
    base = {link: anatomy.joints_to(hand, link)[0] for link in capsules}
    excess: dict[int, float] = {}
    for a, b in combinations(posed, 2):
        if base[a] != base[b] and (missing := FINGER_GAP_M - capsule_gap(posed[a], posed[b])) > 1e-5:
            excess |= {link: max(excess.get(link, 0.0), missing / 2) for link in (a, b)}
    return excess


def _segment_target(hand: HandModel, link: int, skin: Skin, frames: Floats) -> tuple[Floats, Floats]:
    """How much each point of a segment's skin matters, and the direction in which the segment runs."""
    finger = hand.link_finger[link]
    if finger < 0:
        return np.ones(len(skin.points)), np.linalg.svd(skin.points - skin.points.mean(0), full_matrices=False)[2][0]
    last, tip = hand.keypoint_link[4 * finger + 4], hand.keypoint_offset[4 * finger + 4]
    pad = frames[last, :3, :3] @ np.cross(hand.axis[last - 1], tip) * anatomy.closing_sign(hand, last - 1)
    weights = _side_weights(skin, anatomy.unit(pad @ frames[link, :3, :3]))
    if link != last:
        chain = anatomy.joints_to(hand, last)
        return weights, anatomy.unit(hand.origin_pos[chain[chain.index(link - 1) + 1]])
    from_tip = np.linalg.norm(skin.points - tip, axis=1)
    return weights * np.where(from_tip < _PAD_M, _PAD_WEIGHT, 1), anatomy.unit(tip)


def _side_weights(skin: Skin, grasping: Floats) -> Floats:
    """More for the points that face the grasping side."""
    step = 2 * skin.cell
    facing = (skin.distance(skin.points + step * grasping) - skin.distance(skin.points - step * grasping)) / (2 * step)
    return np.asarray(1 + (_GRASPING_SIDE_WEIGHT - 1) * np.clip(2 * facing, 0, 1))
