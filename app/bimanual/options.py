"""The options of a transfer, checked before any clip is read."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from bimanual_core.cell import Cell
from bimanual_core.cells import BUILT_IN_CELLS, load_cell
from bimanual_core.errors import InputError
from bimanual_core.hands import BUILT_IN
from bimanual_sim.planning.presets import PLANNERS
from bimanual_sim.retargeting import OBJECTIVES


@dataclass(frozen=True)
class Options:
    robot: str | Path = "wuji"
    """A built-in hand's or cell's name, a file from `add_hand`, or a cell file (.yaml or .yml)."""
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
    cell: Cell | None = field(init=False)

    def __post_init__(self) -> None:
        if self.robot not in (robots := (*BUILT_IN, *BUILT_IN_CELLS)) and not os.path.isfile(self.robot):
            remedy = f"Use {', '.join(robots)}, a cell file, or a file from `bimanual add-hand`"
            raise InputError(self.robot, "there is no such robot or file", remedy)
        has_arms = self.robot in BUILT_IN_CELLS or Path(self.robot).suffix.lower() in (".yaml", ".yml")
        object.__setattr__(self, "cell", load_cell(self.robot) if has_arms else None)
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
