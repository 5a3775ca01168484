"""A Rig as plain lists and dicts. Every format is read through this form, so all get the same checks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cameras.camera import Camera, Rig
from bimanual_core.cells.section import nearest
from bimanual_core.errors import InputError
from bimanual_core.reading import check_version, parsing

VERSION = 1
MAX_DISTANCE_M = 50
SEE_DOCS = "See docs/calibration.md"
_CALIBRATE = "Run bimanual calibrate"
_RIG_KEYS = ("version", "on_table", "cameras", "arm_bases")
_CAMERA_KEYS = ("name", "size", "matrix", "distortion", "camera_from_world")


def rig_to_dict(rig: Rig) -> dict[str, Any]:
    cameras = [
        {
            "name": camera.name,
            "size": [int(side) for side in camera.size],
            "matrix": camera.matrix.tolist(),
            "distortion": camera.distortion.tolist(),
            "camera_from_world": camera.camera_from_world.tolist(),
        }
        for camera in rig.cameras
    ]
    bases = {name: base.tolist() for name, base in rig.arm_bases.items()}
    return {"version": VERSION, "on_table": bool(rig.on_table), "cameras": cameras, "arm_bases": bases}


def rig_from_dict(content: Any, source: Path | str, poses: bool = True) -> Rig:
    """Errors name `source`. Without `poses`, only the lenses are read, and every camera is at the origin."""
    source = Path(source)
    check_version(source, content, VERSION)
    if not isinstance(content, Mapping) or not isinstance(content.get("cameras"), list) or not content["cameras"]:
        raise InputError(source, "it lists no cameras", SEE_DOCS)
    with parsing(source, "a rig"):
        _check_keys(content, _RIG_KEYS, source)
        cameras = tuple(_camera(entry, source, poses) for entry in content["cameras"])
        names = [camera.name for camera in cameras]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(source, f"two cameras are named {repeated[0]!r:.60}", "Give each its own name")
        if not poses:
            return Rig(cameras)
        on_table = str(content.get("on_table", False)).lower()
        if on_table not in ("true", "false"):
            raise InputError(source, f"on_table is {on_table!r:.60}", "Write true or false")
        bases = {
            str(name): _pose(base, source, f"the base of {name!r:.60}")
            for name, base in content.get("arm_bases", {}).items()
        }
        return Rig(cameras, on_table == "true", bases)


def _camera(entry: Mapping[str, Any], source: Path, poses: bool) -> Camera:
    _check_keys(entry, _CAMERA_KEYS, source)
    name = entry["name"]
    if not isinstance(name, str) or not name.strip() or not name.isprintable() or "/" in name:
        raise InputError(source, f"a camera is named {name!r:.60}", "Name it like its video, without the ending")
    whose = f"of camera {name!r:.60}"
    size = _numbers(entry.get("size"), source, f"the size {whose}", 2)
    if (size < 1).any() or (size % 1).any():
        raise InputError(source, f"the size {whose} is not two whole numbers", "Give the width and height in pixels")
    matrix = _numbers(entry.get("matrix"), source, f"the matrix {whose}", 9).reshape(3, 3)
    if (matrix.diagonal() <= 0).any() or matrix[2, 2] != 1 or np.tril(matrix, -1).any() or matrix[0, 1]:
        raise InputError(source, f"the matrix {whose} is not [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]", _CALIBRATE)
    if ((matrix[:2, 2] < 0) | (matrix[:2, 2] > size)).any():
        raise InputError(source, f"the principal point {whose} is outside its image", "Check the size and the matrix")
    distortion = _numbers(entry.get("distortion", []), source, f"the distortion {whose}")
    if distortion[8:].any():
        raise InputError(source, f"the distortion {whose} has prism or tilt terms, which are not supported", _CALIBRATE)
    distortion = np.pad(distortion, (0, 8))[: 8 if distortion[5:].any() else 5]
    if poses and entry.get("camera_from_world") is None:
        cause = f"it has the lens {whose} but not its pose"
        raise InputError(source, cause, f"{_CALIBRATE} with it as --intrinsics")
    pose = _pose(entry["camera_from_world"], source, f"the pose {whose}") if poses else np.eye(4)
    return Camera(str(name), (int(size[0]), int(size[1])), matrix, distortion, pose)


def _pose(values: Any, source: Path, what: str) -> Floats:
    pose = _numbers(values, source, what, 16).reshape(4, 4)
    rotation, distance = pose[:3, :3], np.linalg.norm(pose[:3, 3])
    error = np.abs(rotation @ rotation.T - np.eye(3)).max()
    if error > 2e-3 or np.linalg.det(rotation) < 0 or pose[3].tolist() != [0, 0, 0, 1]:
        raise InputError(source, f"{what} is not a rotation and a translation", SEE_DOCS)
    if distance > MAX_DISTANCE_M:
        remedy = 'Give it in metres, or in a TOML file put units = "mm" or "cm" under [metadata]'
        raise InputError(source, f"{what} is {distance:.0f} m from the origin, over {MAX_DISTANCE_M} m", remedy)
    if error > 1e-9:  # typed with few digits
        left, _, right = np.linalg.svd(rotation)
        pose[:3, :3] = left @ right
    return pose


def _numbers(values: Any, source: Path, what: str, count: int | None = None) -> Floats:
    try:
        numbers = np.array(values, float).ravel()
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if not np.isfinite(numbers).all() or count not in (None, len(numbers)):
        found = "missing" if values is None else f"{values!r:.80}"
        raise InputError(source, f"{what} must be {count or 'a list of'} finite numbers, and is {found}", SEE_DOCS)
    return numbers


def _check_keys(entry: Mapping[str, Any], known: tuple[str, ...], source: Path) -> None:
    for key in entry:
        if key not in known:
            raise InputError(source, f"{key!r:.60} is not a known key", nearest(key, known))
