"""Reads and writes a Rig, in the format that the path's name asks for."""

import json
from pathlib import Path

import yaml

from bimanual_core.atomic import staged_file
from bimanual_core.cameras import camera_info, toml_rigs
from bimanual_core.cameras.camera import Rig
from bimanual_core.cameras.rig_dict import rig_from_dict, rig_to_dict
from bimanual_core.cells.yaml_file import read_yaml
from bimanual_core.reading import read_json

CALISCOPE_NAME = "camera_array.toml"


def load_rig(path: Path | str, poses: bool = True) -> Rig:
    """Reads a rig file, anipose's or caliscope's TOML, or ROS camera_info YAML (one file, or a folder of them).

    Without `poses`, only the lenses are read, and every camera is at the origin.
    """
    path = Path(path)
    if path.is_dir():
        content = camera_info.read_folder(path)
    elif path.suffix.lower() == ".toml":
        content = toml_rigs.read(path)
    elif path.suffix.lower() in camera_info.SUFFIXES:
        content = read_yaml(path)
        if isinstance(content, dict) and "camera_matrix" in content:
            content = camera_info.read([path])
        elif isinstance(content, dict) and str(content.get("version")).isdecimal():
            content["version"] = int(content["version"])
    else:
        content = read_json(path)
    return rig_from_dict(content, path, poses)


def save_rig(rig: Rig, path: Path | str) -> None:
    """camera_array.toml is written for caliscope, other .toml for anipose, .yaml as YAML, and the rest as JSON."""
    path = Path(path)
    if path.suffix.lower() == ".toml":
        text = (toml_rigs.caliscope_text if path.name == CALISCOPE_NAME else toml_rigs.anipose_text)(rig)
    elif path.suffix.lower() in camera_info.SUFFIXES:
        text = yaml.safe_dump(rig_to_dict(rig), sort_keys=False, default_flow_style=None, allow_unicode=True)
    else:
        text = json.dumps(rig_to_dict(rig), indent=1) + "\n"
    with staged_file(path) as file:
        file.write(text.encode())
