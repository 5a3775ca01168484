"""Robot cells as data: the built-in cells, cell files, and new arms from a URDF."""

from importlib import import_module
from typing import TYPE_CHECKING

from bimanual_core.cells.arm import BUILT_IN_ARMS, load_arm
from bimanual_core.cells.cell_file import BUILT_IN_CELLS, load_cell
from bimanual_core.cells.stored import cell_from_dict, cell_to_dict, differences, fingerprint
from bimanual_core.cells.urdf_export import joint_limits, to_srdf, to_urdf

if TYPE_CHECKING:
    from bimanual_core.cells.arm_build import add_arm

__all__ = [
    "BUILT_IN_ARMS",
    "BUILT_IN_CELLS",
    "add_arm",
    "cell_from_dict",
    "cell_to_dict",
    "differences",
    "fingerprint",
    "joint_limits",
    "load_arm",
    "load_cell",
    "to_srdf",
    "to_urdf",
]


def __getattr__(name: str) -> object:
    """`add_arm` needs SciPy and trimesh, which loading a cell should not pay for."""
    if name != "add_arm":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.arm_build").add_arm
