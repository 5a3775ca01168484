"""Calibrated cameras, their files, and triangulation."""

from bimanual_core.cameras.camera import Camera, Rig
from bimanual_core.cameras.rig_dict import rig_from_dict, rig_to_dict
from bimanual_core.cameras.rig_file import load_rig, save_rig
from bimanual_core.cameras.triangulation import triangulate

__all__ = ["Camera", "Rig", "load_rig", "rig_from_dict", "rig_to_dict", "save_rig", "triangulate"]
