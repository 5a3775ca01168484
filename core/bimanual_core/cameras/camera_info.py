"""The YAML of ROS's camera_calibration_parsers. It has no place for a pose, so ours is in keys that ROS skips."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from bimanual_core.arrays import Floats
from bimanual_core.atomic import staged_folder
from bimanual_core.cameras.camera import Rig
from bimanual_core.cells.yaml_file import read_yaml
from bimanual_core.errors import InputError
from bimanual_core.reading import parsing

SUFFIXES = (".yaml", ".yml")
FOLDER_KIND = "set of camera_info files"
_MODELS = {5: "plumb_bob", 8: "rational_polynomial"}


def read_folder(folder: Path) -> dict[str, Any]:
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise InputError(folder, "this folder holds no camera_info .yaml file", "Name the rig file itself")
    return read(paths)


def read(paths: list[Path]) -> dict[str, Any]:
    """Cameras are named after their files, because ROS's calibrator names every one narrow_stereo."""
    cameras, on_table = [], True
    for path in paths:
        info = read_yaml(path)
        with parsing(path, "ROS camera_info"):
            if (model := info.get("distortion_model", "plumb_bob")) not in _MODELS.values():
                cause = f"the lens model {model!r:.60} is not supported"
                raise InputError(path, cause, f"Use {' or '.join(_MODELS.values())}")
            cameras.append(
                {
                    "name": path.stem,
                    "size": [info["image_width"], info["image_height"]],
                    "matrix": info["camera_matrix"]["data"],
                    "distortion": info["distortion_coefficients"]["data"],
                    "camera_from_world": info.get("camera_from_world", {}).get("data"),
                }
            )
            on_table &= info.get("on_table") == "true"
    return {"cameras": cameras, "on_table": on_table}


def save_camera_info(rig: Rig, folder: Path | str) -> None:
    """Writes NAME.yaml for each camera."""
    with staged_folder(folder, FOLDER_KIND) as staging:
        for camera in rig.cameras:
            info = {
                "image_width": int(camera.size[0]),
                "image_height": int(camera.size[1]),
                "camera_name": camera.name,
                "camera_matrix": _matrix(camera.matrix),
                "distortion_model": _MODELS[len(camera.distortion)],
                "distortion_coefficients": _matrix(camera.distortion[None]),
                "rectification_matrix": _matrix(np.eye(3)),
                "projection_matrix": _matrix(camera.matrix @ np.eye(3, 4)),
                "camera_from_world": _matrix(camera.camera_from_world),
                "on_table": bool(rig.on_table),
            }
            text = yaml.safe_dump(info, sort_keys=False, default_flow_style=None, allow_unicode=True)
            (staging / f"{camera.name}.yaml").write_bytes(text.encode())


def _matrix(values: Floats) -> dict[str, Any]:
    return {"rows": values.shape[0], "cols": values.shape[1], "data": values.ravel().tolist()}
