"""Turns a URDF and a keypoint map into a description file."""

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

import numpy as np
import trimesh

from bimanual_core.arrays import Floats
from bimanual_core.errors import InputError
from bimanual_core.hand import HandModel
from bimanual_core.hands.check import check_hand, check_kinematics
from bimanual_core.hands.collision import with_capsules
from bimanual_core.hands.description import save_hands
from bimanual_core.hands.keypoint_map import KeypointMap, read_keypoint_map
from bimanual_core.hands.keypoints import place_keypoints
from bimanual_core.hands.mjcf import with_mjcf_dynamics
from bimanual_core.hands.urdf import HandUrdf, read_urdf
from bimanual_core.linkage import Linkage

AnyLinkage = TypeVar("AnyLinkage", bound=Linkage)

# Without gains in the map, a servo reaches its torque limit a third of a radian from its target.
_KP_PER_TORQUE, _KV_PER_KP, _ARMATURE = 3.0, 1 / 30, 0.001
# MuJoCo needs some mass on every moving link, also on the shapeless ones inside a knuckle.
_TOKEN_MASS, _TOKEN_INERTIA = 1e-4, 1e-9
_LARGEST_LINK_M = 0.5


def add_hand(map_file: str | Path, output: str | Path, root: str | Path | None = None) -> Path:
    """Write the description of the hand in a keypoint map, or raise `InputError` if it fails `check_hand`.

    The map's paths are relative to `root`, by default the map's own folder.
    """
    map_file, output = Path(map_file), Path(output)
    specs = read_keypoint_map(map_file, map_file.parent if root is None else Path(root))
    hands = [_build(spec) for spec in specs]
    try:
        save_hands(hands, output, specs[0].notes)
    except OSError as error:
        raise InputError(output, f"cannot be written ({error.strerror})", "Choose another output file") from error
    return output


def _build(spec: KeypointMap) -> HandModel:
    urdf = read_urdf(spec.urdf, spec.palm)
    if not urdf.joints:
        raise InputError(spec.path, f"no joint is mounted on '{spec.palm}'", "Name the link that carries the fingers")
    shapes = urdf.shapes("collision")
    hand = _skeleton(urdf, spec)
    if spec.mjcf:
        hand = with_mjcf_dynamics(hand, spec.mjcf)
    hand = place_keypoints(_with_gains(hand, spec), urdf, shapes, spec)
    _refuse(check_kinematics(hand), spec)  # before the fit, which is slow and relies on them
    _refuse(_body_problems(hand, shapes), spec)
    hand = with_capsules(tidied(hand), shapes, spec.palm_capsules)
    _refuse(check_hand(hand), spec)
    return hand


def _refuse(problems: list[str], spec: KeypointMap) -> None:
    if problems:
        raise InputError(spec.urdf, "; ".join(problems), f"Correct the URDF or the {spec.side} hand in {spec.path}")


def _skeleton(urdf: HandUrdf, spec: KeypointMap) -> HandModel:
    """The URDF's links and joints, so far without capsules and keypoints."""
    fields = urdf.skeleton()
    torque = fields["max_torque"]
    return HandModel(
        **fields,
        name=spec.name,
        side=spec.side,
        kp=_KP_PER_TORQUE * torque,
        kv=_KP_PER_TORQUE * _KV_PER_KP * torque,
        armature=np.full(len(torque), _ARMATURE),
        capsule_link=np.empty(0, np.int64),
        capsule_ends=np.empty((0, 2, 3)),
        capsule_radius=np.empty(0),
        keypoint_link=np.zeros(21, np.int64),
        keypoint_offset=np.zeros((21, 3)),
    )


def _with_gains(hand: HandModel, spec: KeypointMap) -> HandModel:
    gains = {"kp": hand.kp.copy(), "kv": hand.kv.copy(), "armature": hand.armature.copy()}
    for pattern, values in spec.gains.items():
        matches = [fnmatchcase(name, pattern) for name in hand.joint_names]
        if not any(matches):
            cause = f"the gains for '{pattern}' match no joint"
            raise InputError(spec.path, cause, f"The joints are {', '.join(hand.joint_names)}")
        for key, value in values.items():
            gains[key][matches] = value
    return replace(hand, kp=gains["kp"], kv=gains["kv"], armature=gains["armature"])


def _body_problems(hand: HandModel, shapes: dict[int, trimesh.Trimesh]) -> list[str]:
    problems = [] if 0 in shapes else [f"the palm '{hand.link_names[0]}' has no shape"]
    for link, shape in shapes.items():
        name, size = hand.link_names[link], shape.extents.max()
        if not 0.001 < size < _LARGEST_LINK_M:
            problems.append(f"link '{name}' is {size:.3g} m long, so its shape needs a scale to metres")
        if hand.mass[link] <= 0:
            problems.append(f"link '{name}' has no mass")
    return problems


def tidied(linkage: AnyLinkage) -> AnyLinkage:
    """With no massless link, and no more digits than a reader can use."""
    weightless = np.linalg.eigvalsh(linkage.inertia)[:, 0, None, None] <= 0
    return replace(
        linkage,
        origin_pos=_rounded(linkage.origin_pos),
        origin_quat=_rounded(linkage.origin_quat),
        axis=_rounded(linkage.axis),
        kp=_rounded(linkage.kp),
        kv=_rounded(linkage.kv),
        mass=_rounded(np.maximum(linkage.mass, _TOKEN_MASS)),
        center_of_mass=_rounded(linkage.center_of_mass),
        inertia=_rounded(np.where(weightless, _TOKEN_INERTIA * np.eye(3), linkage.inertia), decimals=12),
    )


def _rounded(values: Floats, decimals: int = 7) -> Floats:
    return np.round(values, decimals) + 0.0  # adding zero clears the sign of -0.0
