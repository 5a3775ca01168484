"""Finds the mistakes in a hand's description that would otherwise show up only as failed grasps."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree

from bimanual_core.hand import HandModel
from bimanual_core.hands import anatomy
from bimanual_core.hands.capsules import capsule_distance
from bimanual_core.hands.description import FINGERS

_HAND_LENGTH_M = (0.05, 0.5)
_SPREAD_RAD = 1.2  # a knuckle that spreads or rolls a finger has no more travel than this
_PINCH_M = 0.03
_TIP_OFF_SURFACE_M = 0.01


def check_hand(model: HandModel) -> list[str]:
    """One sentence for each problem, naming the joint or the finger. Empty for a sound hand."""
    return check_kinematics(model) or list(_surfaces(model))


def check_kinematics(hand: HandModel) -> list[str]:
    """The part of `check_hand` that needs no capsules."""
    # A later stage would only repeat an earlier one's problems in other words.
    for stage in (_figures, _layout, _axes, _reach):
        if problems := list(stage(hand)):
            return problems
    return []


def _figures(hand: HandModel) -> Iterator[str]:
    for j, name in enumerate(hand.joint_names):
        if abs(np.linalg.norm(hand.axis[j]) - 1) > 1e-3:
            yield f"joint '{name}' has a wrong axis: it is not a unit vector"
        low, high = hand.joint_range[j]
        if not 0 < high - low <= 2 * np.pi + 1e-3:
            yield f"joint '{name}' has the range {low:g} to {high:g}, which is empty or not in radians"
        for label, values in (("torque limit", hand.max_torque), ("speed limit", hand.max_speed), ("kp", hand.kp)):
            if values[j] <= 0:
                yield f"joint '{name}' needs a positive {label}"


def _layout(hand: HandModel) -> Iterator[str]:
    chains = [anatomy.joints_to(hand, link) for link in hand.keypoint_link[4::4]]
    for finger, chain in zip(FINGERS, chains, strict=True):
        if not chain:
            yield f"the {finger} finger is unreachable: no joint moves its tip"
    for a, b in combinations(range(5), 2):
        if chains[a] and chains[a][:1] == chains[b][:1]:
            shared = hand.joint_names[chains[a][0]]
            yield f"the {FINGERS[a]} and {FINGERS[b]} fingers share joint '{shared}', but each needs its own"
    points = anatomy.keypoints(hand, anatomy.open_pose(hand))
    length = np.linalg.norm(points[12] - points[0])
    if not _HAND_LENGTH_M[0] < length < _HAND_LENGTH_M[1]:
        yield f"the hand is {length:.3g} m from wrist to middle fingertip, so its lengths are not in metres"
    knuckles = points[5::4]
    thumb_side = np.linalg.norm(knuckles[0] - points[4]) <= np.linalg.norm(knuckles[3] - points[4]) + 0.01
    if all(chains) and not (thumb_side and (np.diff(knuckles @ (knuckles[3] - knuckles[0])) > 0).all()):
        yield "the fingertips are not in the order thumb, index, middle, ring, little across the palm"


def _axes(hand: HandModel) -> Iterator[str]:
    """Compare the way that each joint moves its fingertip with the way that a hand closes."""
    pose = anatomy.open_pose(hand)
    frames, tips = anatomy.link_frames(hand, pose), anatomy.keypoints(hand, pose)[4::4]
    axes, normal = anatomy.joint_axes(hand, frames), anatomy.palm_normal(hand)
    faults, bending = {}, 0
    for finger, link in enumerate(hand.keypoint_link[4::4]):
        chain = anatomy.joints_to(hand, link)
        for j in chain if finger else chain[-1:]:  # thumbs' bases differ too much between designs to judge
            if j in chain[:2] and j != chain[-1] and np.ptp(hand.joint_range[j]) <= _SPREAD_RAD:
                continue
            motion = np.cross(axes[j], anatomy.unit(tips[finger] - frames[j + 1, :3, 3]))
            inward = anatomy.unit(motion) @ normal * anatomy.closing_sign(hand, j)
            one_way = abs(hand.joint_range[j].sum()) > 0.2 * np.ptp(hand.joint_range[j])
            bending += bool(finger)
            if np.linalg.norm(motion) < 0.5:
                faults[j] = f"twists the {FINGERS[finger]} finger instead of bending it"
            elif not finger:
                if one_way and not _thumb_closes(hand, j):
                    faults[j] = "bends the thumb away from the fingers"
            elif abs(inward) < 0.5 and (one_way or j not in chain[:2] or j == chain[-1]):
                faults[j] = f"bends the {FINGERS[finger]} finger sideways"
            elif inward < 0 and one_way:
                faults[j] = f"bends the {FINGERS[finger]} finger backwards"
    if bending and sum(fault.endswith("backwards") for fault in faults.values()) == bending:
        yield f"every finger bends backwards, so this is not a {hand.side} hand"
    else:
        yield from (f"joint '{hand.joint_names[j]}' has a wrong axis: it {fault}" for j, fault in faults.items())


def _thumb_closes(hand: HandModel, joint: int) -> bool:
    """Whether, in a half-closed hand, bending this joint brings the thumb's tip nearer to the knuckles."""
    poses = np.tile(hand.joint_range.mean(1), (2, 1))
    poses[:, joint] = np.array([0.5, -0.5]) * anatomy.closing_sign(hand, joint)
    points = anatomy.keypoints(hand, poses)
    bent, stretched = np.linalg.norm(points[:, 4] - points[:, 5::4].mean(1), axis=1)
    return bool(bent < stretched)


def _reach(hand: HandModel) -> Iterator[str]:
    low, high = hand.joint_range.T
    # The closest approach is often at the joints' limits, where this distribution is densest.
    poses = low + (high - low) * np.random.default_rng(0).beta(0.6, 0.6, (1500, len(low)))
    tips = anatomy.keypoints(hand, poses)[:, 4::4]
    gaps = KDTree(tips[:, 0]).query(tips[:, 1:])[0].min(0)
    if (gaps > _PINCH_M).all():
        yield f"the thumb is unreachable: no fingertip comes within {1000 * gaps.min():.0f} mm of its tip"
        return
    for finger, gap in zip(FINGERS[1:], gaps, strict=True):
        if gap > _PINCH_M:
            yield f"the {finger} finger is unreachable: its tip stays {1000 * gap:.0f} mm or more from the thumb's"


def _surfaces(hand: HandModel) -> Iterator[str]:
    capsules = np.c_[hand.capsule_ends.reshape(-1, 6), hand.capsule_radius]
    for finger, link, tip in zip(FINGERS, hand.keypoint_link[4::4], hand.keypoint_offset[4::4], strict=True):
        own = capsules[hand.capsule_link == link]
        if not len(own):
            yield f"the {finger} fingertip's link '{hand.link_names[link]}' has no collision shape"
        elif (gap := capsule_distance(tip[None], own).min()) > _TIP_OFF_SURFACE_M:
            yield f"the {finger} fingertip lies {1000 * gap:.0f} mm outside its link '{hand.link_names[link]}'"
