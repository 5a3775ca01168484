"""The TOML camera files of anipose and caliscope. What they have no place for is kept under [metadata]."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bimanual_core.cameras.camera import Camera, Rig
from bimanual_core.cells.frames import frame, to_quat, turn
from bimanual_core.errors import InputError
from bimanual_core.reading import check_file, parsing

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}


def read_toml(path: Path) -> dict[str, Any]:
    check_file(path, 1)
    with parsing(path, "TOML"):
        return tomllib.loads(path.read_text("utf-8-sig"))


def read(path: Path) -> dict[str, Any]:
    content = read_toml(path)
    with parsing(path, "a camera file of anipose or caliscope"):
        metadata = content.pop("metadata", {})
        if (units := metadata.get("units", "m")) not in _METRES:
            raise InputError(path, f"units is {units!r:.60}", f"Use one of {', '.join(_METRES)}")
        if "cameras" in content:
            tables = [{"name": f"cam_{key}"} | table for key, table in content["cameras"].items()]
        else:
            tables = [{"name": key} | table for key, table in content.items() if key.startswith("cam_")]
        cameras = [_camera(table, path, _METRES[units]) for table in tables if not table.get("ignore")]
        return {"cameras": cameras} | {key: metadata[key] for key in ("on_table", "arm_bases") if key in metadata}


def anipose_text(rig: Rig) -> str:
    # anipose sorts the tables as text, so cam_10 must not come before cam_2.
    digits = len(str(len(rig.cameras) - 1))
    return _text({f"cam_{index:0{digits}}": _table(camera) for index, camera in enumerate(rig.cameras)}, rig)


def caliscope_text(rig: Rig) -> str:
    """caliscope knows a camera only by the number of its video, cam_N.mp4. Other names are numbered in order."""
    matches = [match for name in rig.names if (match := re.fullmatch(r"cam_(0|[1-9][0-9]*)", name))]
    numbers = [int(match[1]) for match in matches] if len(matches) == len(rig.names) else range(len(rig.names))
    pairs = zip(numbers, rig.cameras, strict=True)
    return _text({f"cameras.{number}": {"cam_id": number} | _table(camera) for number, camera in pairs}, rig)


def _camera(table: Mapping[str, Any], path: Path, metres: float) -> dict[str, Any]:
    if table.get("fisheye"):
        cause = f"camera {table['name']!r:.60} has the fisheye lens model, which is not supported"
        raise InputError(path, cause, "Calibrate it with the standard model")
    camera = {key: table.get(key) for key in ("name", "size", "matrix")} | {"distortion": table.get("distortions")}
    if all(isinstance(table.get(key), list) for key in ("rotation", "translation")):
        rotation = np.array(table["rotation"], float).squeeze()
        if rotation.shape == (3,):
            angle = np.linalg.norm(rotation)
            rotation = turn(rotation / (angle or 1), angle)
        camera["camera_from_world"] = frame(np.reshape(table["translation"], 3) * metres, rotation)
    return camera


def _table(camera: Camera) -> dict[str, Any]:
    quat = to_quat(camera.camera_from_world[:3, :3])
    sine = np.linalg.norm(quat[1:])
    return {
        "name": camera.name,
        "size": [int(side) for side in camera.size],
        "matrix": camera.matrix.tolist(),
        "distortions": camera.distortion.tolist(),
        "rotation": (quat[1:] * 2 * np.arctan2(sine, quat[0]) / (sine or 1)).tolist(),
        "translation": camera.camera_from_world[:3, 3].tolist(),
    }


def _text(tables: dict[str, dict[str, Any]], rig: Rig) -> str:
    """Strings, numbers and lists are written in TOML as they are in JSON."""
    tables["metadata"] = {"units": "m", "on_table": bool(rig.on_table)}
    if rig.arm_bases:
        tables["metadata.arm_bases"] = {json.dumps(name): base.tolist() for name, base in rig.arm_bases.items()}
    return "\n".join(
        f"[{name}]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items())
        for name, table in tables.items()
    )
