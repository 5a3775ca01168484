"""Places the 21 human keypoints on a robot hand, from its fingertips and its joints."""

from dataclasses import replace

import numpy as np
import trimesh

from bimanual_core.arrays import Floats
from bimanual_core.errors import InputError
from bimanual_core.hand import HandModel
from bimanual_core.hands.anatomy import KNUCKLE_M, joint_axes, joints_to, link_frames, open_pose, transform, unit
from bimanual_core.hands.description import FINGERS, KEYPOINTS
from bimanual_core.hands.keypoint_map import KeypointMap, Point
from bimanual_core.hands.urdf import HandUrdf

Placed = tuple[int, Floats]

# Where the joints that a finger lacks fall along its last link, by how many it has. These are human proportions.
_MISSING_JOINTS = {1: (0.39, 0.68), 2: (0.47,), 3: ()}
_PALM_PER_FINGER_LENGTH = 1.1


def place_keypoints(
    hand: HandModel, urdf: HandUrdf, shapes: dict[int, trimesh.Trimesh], spec: KeypointMap
) -> HandModel:
    """The hand with the keypoints that the map gives, and the others derived."""
    given = {name: _given(name, point, urdf, spec) for name, point in spec.points.items()}
    placed: dict[str, Placed] = {}
    for f, finger in enumerate(FINGERS):
        link, tip = given.pop(f"{finger}_tip")
        if not link:
            cause = f"the {finger} finger is unreachable: no joint moves '{spec.points[f'{finger}_tip'].link}'"
            raise InputError(spec.path, cause, "Name the finger's last link")
        if spec.points[f"{finger}_tip"].offset is None and link in shapes:
            tip = _end_of_skin(shapes[link], tip)
        knuckles = [(joint + 1, np.zeros(3)) for joint in _knuckles(hand, link)]
        knuckles += [(link, share * tip) for share in _MISSING_JOINTS[len(knuckles)]]
        placed |= dict(zip(KEYPOINTS[1 + 4 * f : 5 + 4 * f], [*knuckles, (link, tip)], strict=True))
    placed = {"wrist": (0, _wrist(hand, placed["middle_mcp"], placed["middle_tip"]))} | placed | given
    links, offsets = zip(*(placed[name] for name in KEYPOINTS), strict=True)
    return replace(hand, keypoint_link=np.array(links), keypoint_offset=np.round(offsets, 5))


def _given(name: str, point: Point, urdf: HandUrdf, spec: KeypointMap) -> Placed:
    if point.link not in urdf.parts:
        cause = f"{name} names '{point.link}', which is not a link on the palm '{spec.palm}'"
        raise InputError(spec.path, cause, f"Use one of {', '.join(urdf.parts)}")
    part = urdf.parts[point.link]
    return part.link, transform(part.link_from_part, np.zeros(3) if point.offset is None else point.offset)


def _end_of_skin(shape: trimesh.Trimesh, hint: Floats) -> Floats:
    """Where the line from the last joint through the named link's origin leaves the finger."""
    hull = shape.convex_hull
    direction = unit(hint if np.linalg.norm(hint) > 0.005 else hull.center_mass)
    facing = hull.face_normals @ direction
    heights = np.sum(hull.face_normals * hull.triangles[:, 0], axis=1)
    return np.asarray(direction * np.min(heights[facing > 1e-6] / facing[facing > 1e-6]))


def _knuckles(hand: HandModel, tip_link: int) -> list[int]:
    """A finger's last three anatomical joints. In a knuckle of several joints, the one that bends the finger."""
    chain = joints_to(hand, tip_link)
    groups = [[chain[0]]]
    for joint in chain[1:]:
        if np.linalg.norm(hand.origin_pos[joint]) < KNUCKLE_M and len(groups) == 1:
            groups[-1].append(joint)
        else:
            groups.append([joint])
    axes = joint_axes(hand, link_frames(hand, open_pose(hand)))
    bending = np.abs(axes @ axes[chain[-1]]).round(2)
    return [group[int(bending[group].argmax())] for group in groups[-3:]]


def _wrist(hand: HandModel, knuckle: Placed, tip: Placed) -> Floats:
    """The palm's origin, unless that is far from where a wrist would be, as when it lies between the knuckles."""
    frames = link_frames(hand, open_pose(hand))
    base, end = (transform(frames[link], offset) for link, offset in (knuckle, tip))
    expected = base - _PALM_PER_FINGER_LENGTH * (end - base)
    return np.zeros(3) if np.linalg.norm(expected) < 0.4 * np.linalg.norm(end - base) else expected
