"""Reads and checks the arrays of a keypoint clip's clip.npz."""

from pathlib import Path

import numpy as np
from scipy.ndimage import find_objects, label

from bimanual_core.arrays import Bools, Floats
from bimanual_core.demonstration import SIDES
from bimanual_core.despike import seen_keypoints, seen_poses
from bimanual_core.errors import InputError
from bimanual_core.reading import read_arrays

MAX_SECONDS = 600.0
MAX_FRAMES = 150_000
MAX_GAP_S = 1.0
MAX_VALUE = 1e9
HAND_LENGTH_M = (0.07, 0.35)
"""From the wrist along the middle finger to its tip."""
_HANDS = {f"{side}_joints": side for side in SIDES}
_POS, _QUAT = "object_pos", "object_quat_wxyz"


def read_motion(path: Path, fps: float, names: list[str]) -> tuple[dict[str, Floats], Floats, Floats]:
    """Each hand's keypoints, and the objects' positions and unit quaternions. Gaps stay, as NaN."""
    arrays = _read_shaped(path, len(names))
    frames = len(arrays[_POS])
    if frames < 2:
        raise InputError(path, f"it has {frames} frames", "Give at least two")
    if frames > MAX_FRAMES or (frames - 1) / fps > MAX_SECONDS:
        cause = f"{frames} frames at {fps:g} fps are over the limit of {MAX_SECONDS:g} s and {MAX_FRAMES} frames"
        raise InputError(path, cause, "Check fps, or split the clip")
    hands = {side: arrays[name] for name, side in _HANDS.items() if name in arrays}
    for side, keypoints in hands.items():
        seen = seen_keypoints(keypoints)
        _check_gaps(path, f"{side}_joints", seen, fps)
        _check_hand_size(path, side, keypoints[seen])
    pos, norm = arrays[_POS], np.linalg.norm(arrays[_QUAT], axis=2, keepdims=True)
    zero = norm[..., 0] < 1e-6
    # A pose that is all zeros is a placeholder. A position without a rotation is a fault.
    for frame, k in np.argwhere(zero & pos.any(2) & np.isfinite(pos).all(2))[:1]:
        cause = f"{_QUAT} has a zero quaternion for {names[k]!r} in frame {frame}"
        raise InputError(path, cause, "Give a unit quaternion, or NaN where the pose is unknown")
    quat = arrays[_QUAT] / np.where(zero[..., None], np.nan, norm)
    for k, name in enumerate(names):
        _check_gaps(path, f"the pose of {name!r}", seen_poses(pos[:, k], quat[:, k]), fps)
    return hands, pos, quat


def _read_shaped(path: Path, objects: int) -> dict[str, Floats]:
    shapes = dict.fromkeys(_HANDS, (21, 3)) | {_POS: (objects, 3), _QUAT: (objects, 4)}
    arrays = read_arrays(path, list(shapes))
    if not arrays.keys() & _HANDS.keys():
        raise InputError(path, "it has neither left_joints nor right_joints", "Add the keypoints of at least one hand")
    for name in (_POS, _QUAT):
        if name not in arrays:
            raise InputError(path, f"it has no {name}", f"Add it, with shape (frames, {objects}, {shapes[name][1]})")
    for name, array in arrays.items():
        if array.dtype.kind not in "fiu":
            raise InputError(path, f"{name} holds {array.dtype}, not real numbers", "Save it as floats")
        if array.shape[1:] != shapes[name]:
            rows = "21 keypoints" if name in _HANDS else "one row for each object in meta.json"
            cause = f"{name} has shape {array.shape}, not (frames, {shapes[name][0]}, {shapes[name][1]})"
            raise InputError(path, cause, f"Give {rows} in every frame")
        for frame in np.argwhere(np.abs(array) > np.float64(MAX_VALUE))[:1, 0]:
            raise InputError(path, f"{name} is infinite or huge in frame {frame}", "Write NaN for unknown values")
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(array)} frames" for name, array in arrays.items())
        raise InputError(path, f"the arrays' lengths differ: {lengths}", "Give all of them the same frames")
    return {name: array.astype(float) for name, array in arrays.items()}


def _check_gaps(path: Path, subject: str, seen: Bools, fps: float) -> None:
    if not seen.any():
        cause = f"{subject} is NaN or a placeholder in every frame"
        raise InputError(path, cause, "Leave out a hand or an object that was not captured")
    for (gap,) in find_objects(label(~seen)[0]):
        if (seconds := (gap.stop - gap.start) / fps) > MAX_GAP_S:
            cause = f"{subject} is NaN or a placeholder for {seconds:.2f} s, in frames {gap.start} to {gap.stop - 1}"
            raise InputError(path, cause, f"Fill the gap or cut the clip there; gaps up to {MAX_GAP_S:g} s are filled")


def _check_hand_size(path: Path, side: str, keypoints: Floats) -> None:
    length = np.median(np.linalg.norm(np.diff(keypoints[:, [0, 9, 10, 11, 12]], axis=1), axis=2).sum(1))
    if HAND_LENGTH_M[0] <= length <= HAND_LENGTH_M[1]:
        return
    cause = f"the {side} hand is {length:.3g} m long"
    for unit, scale in (("millimetres", 1000), ("centimetres or inches", 100)):
        if HAND_LENGTH_M[0] <= length / scale <= HAND_LENGTH_M[1]:
            raise InputError(path, f"{cause}, so {side}_joints is in {unit}", "Give all lengths in metres")
    raise InputError(path, cause, "Give keypoints in metres and in MediaPipe order")
