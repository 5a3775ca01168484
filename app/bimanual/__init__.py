"""Turn a two-handed human demonstration into a robot trajectory that is proven in physics.

Every command is a function here (docs/commands.md). Each is imported on first use, so that `--help` loads no NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bimanual_core.errors import BimanualError, InputError

if TYPE_CHECKING:
    from bimanual.calibrating import Calibration, calibrate
    from bimanual.diagnosis import Check, doctor
    from bimanual.reconstructing import Reconstructed, export_frames, reconstruct
    from bimanual.results import Rejected, Result
    from bimanual.transferring import demo, transfer, transfer_many
    from bimanual.viewer import view
    from bimanual_core.cells import add_arm
    from bimanual_core.hands import add_hand

__all__ = [
    "BimanualError",
    "Calibration",
    "Check",
    "InputError",
    "Reconstructed",
    "Rejected",
    "Result",
    "add_arm",
    "add_hand",
    "calibrate",
    "demo",
    "doctor",
    "export_frames",
    "reconstruct",
    "transfer",
    "transfer_many",
    "view",
]

_HOMES = {
    "bimanual.calibrating": ("Calibration", "calibrate"),
    "bimanual.diagnosis": ("Check", "doctor"),
    "bimanual.reconstructing": ("Reconstructed", "export_frames", "reconstruct"),
    "bimanual.results": ("Rejected", "Result"),
    "bimanual.transferring": ("demo", "transfer", "transfer_many"),
    "bimanual.viewer": ("view",),
    "bimanual_core.cells": ("add_arm",),
    "bimanual_core.hands": ("add_hand",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
