"""Robot hand descriptions: the built-in hands, and new ones from a URDF."""

from importlib import import_module
from typing import TYPE_CHECKING

from bimanual_core.hands.description import BUILT_IN, hand_from_dict, hand_to_dict, load_hand

if TYPE_CHECKING:
    from bimanual_core.hands.build import add_hand
    from bimanual_core.hands.check import check_hand
    from bimanual_core.hands.visuals import visual_meshes

__all__ = ["BUILT_IN", "add_hand", "check_hand", "hand_from_dict", "hand_to_dict", "load_hand", "visual_meshes"]

# These need SciPy and trimesh, which loading a description should not pay for.
_LAZY = {"add_hand": "build", "check_hand": "check", "visual_meshes": "visuals"}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
