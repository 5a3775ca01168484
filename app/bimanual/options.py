"""The options of a transfer, checked before any clip is read."""

import os
from dataclasses import dataclass
from pathlib import Path

from bimanual_core.errors import InputError
from bimanual_core.hands import BUILT_IN
from bimanual_sim.retargeting import OBJECTIVES
from bimanual_sim.transfer import PLANNERS

_ARMS = ("ur5e", "rby1")


@dataclass(frozen=True)
class Options:
    robot: str | Path = "wuji"
    """A built-in hand's name, or a file from `add_hand`."""
    planner: str = "default"
    retargeting: str = "default"
    seed: int = 0
    threads: int | None = None
    """By default, the usable cores. The result does not depend on it."""
    meshes: str | Path | None = None
    """The hand maker's folder, for the video."""
    video: bool = True
    quiet: bool = False
    """Show no progress on standard error."""

    def __post_init__(self) -> None:
        if self.robot not in BUILT_IN and not os.path.isfile(self.robot):
            arm = str(self.robot).partition("-")[0] in _ARMS
            cause = "this version moves floating hands only, not arms" if arm else "there is no such hand or file"
            raise InputError(self.robot, cause, f"Use {', '.join(BUILT_IN)} or a file from `bimanual add-hand`")
        for option, name, names in (("planner", self.planner, PLANNERS), ("retargeting", self.retargeting, OBJECTIVES)):
            if name not in names:
                raise InputError(name, f"there is no such {option} preset", f"Choose one of {', '.join(names)}")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed {self.seed}", "it is out of range", f"Give a whole number from 0 to {2**32 - 1}")
        if self.threads is not None and self.threads < 1:
            raise InputError(f"threads {self.threads}", "it is out of range", "Give 1 or more")
        if self.meshes is not None and not os.path.isdir(self.meshes):
            raise InputError(
                self.meshes, "there is no such folder", "Name the maker's folder, with its URDF and meshes"
            )
