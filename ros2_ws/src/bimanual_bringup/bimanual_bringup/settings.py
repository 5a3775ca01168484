"""The parameters that all nodes share, and the names of their topics."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from bimanual_core.cell import Cell
from bimanual_core.cells import load_cell
from bimanual_core.errors import InputError
from bimanual_core.execution import Execution
from bimanual_deployment.guard.limits import TIMEOUT_S
from bimanual_deployment.messages import Hardware
from bimanual_deployment.replay.refusals import staging_of

CONTROLLER = "position_controller"
TARGETS = f"{CONTROLLER}/commands"
COMMANDS, STATES = "bimanual/joint_commands", "bimanual/joint_states"
STATUS, PROGRESS = "bimanual/status", "bimanual/progress"
OBJECTS, MARKERS = "bimanual/object_poses", "bimanual/markers"
CONTROL_DESCRIPTION = "bimanual/control_description"
PERIOD_S, STATUS_PERIOD_S = 0.002, 0.01
PRIORITY = 40
"""Real-time, and under the 50 of the controller manager's loop."""


def pose_topic(name: str) -> str:
    return f"objects/{name}/pose"


@dataclass(frozen=True)
class Settings:
    execution: str = ""
    cell: str = ""
    """The one that the run was made for, when empty."""
    hardware: Hardware = "sim"
    logs: str = "runs/replays"
    autostart: bool = False
    allow_fragile: bool = False
    trackers: str = "auto"
    timeout: float = TIMEOUT_S
    direct: bool = False
    """The replay node talks to the drivers itself, with no controller manager between them."""
    device: str = ""
    """The one that a driver node drives."""

    def __post_init__(self) -> None:
        if self.hardware not in get_args(Hardware):
            raise InputError("hardware", f"there is no {self.hardware!r}", "Choose sim, mock or real")
        if self.autostart and self.hardware == "real":
            raise InputError("autostart", "real hardware never starts by itself", "Leave it out")

    @cached_property
    def run(self) -> Execution:
        from bimanual_core.execution_file import load_execution  # A driver that is given its cell never pays for this.

        if not self.execution:
            raise InputError("execution", "no run is named", "Give the folder that `bimanual transfer` wrote")
        return load_execution(self.execution)

    @cached_property
    def robot(self) -> Cell:
        return load_cell(self.cell) if self.cell else staging_of(self.run, self.execution).cell
