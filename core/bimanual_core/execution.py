"""An Execution: controls, the states that they produce in physics, and a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass

from bimanual_core.arrays import Floats, Frozen
from bimanual_core.cell import Cell
from bimanual_core.reference import HandMotion, Reference


@dataclass(frozen=True)
class Failure:
    """The first thing that went wrong."""

    time: float
    subject: str
    """The object, or the joint or hand, that it happened to."""
    cause: str


@dataclass(frozen=True, eq=False)
class Rollout(Frozen):
    """What S rows of controls did. Row i holds the state before step i and the forces during it."""

    timestep: float
    qpos: Floats
    """(S, nq) of the scene."""
    object_pos: Floats
    """(S, K, 3)"""
    object_quat: Floats
    """(S, K, 4)"""
    hands: Mapping[str, HandMotion]
    torque: Mapping[str, Floats]
    """(S, N) finger torques of each hand."""


@dataclass(frozen=True, eq=False)
class Staging(Frozen):
    """How a clip was fitted to a robot with arms. The Execution's Reference is already placed, cut and slowed."""

    cell: Cell
    """Without device addresses."""
    world_from_clip: Floats
    """(4, 4) upright."""
    clip_start: float
    """Seconds of the clip that are left out before the first step."""
    time_scale: float
    """2 is half speed."""
    targets: Floats
    """(S + 1, J) for `cell.joint_names`: the pose to start from, then each row of controls with the idle joints'.

    Row i is due at i time steps from the start.
    """
    angles: Floats
    """(S, J) where those joints were before each step."""
    robustness: float
    """Share of replays that stay tracked with objects a little off in place, mass and friction."""


@dataclass(frozen=True, eq=False)
class Execution(Frozen):
    """Verified only when the controls, stepped afresh in the scene from qpos0, reproduce the task."""

    reference: Reference
    scene_xml: str
    """A whole MuJoCo scene, meshes included."""
    qpos0: Floats
    ctrl: Floats
    """(S, nu) one row for each physics step."""
    rollout: Rollout
    failure: Failure | None
    screening: str
    """DONIC's class, "A" to "F", of the Reference replayed with no correction."""
    settings: Mapping[str, str | int | float]
    """What made it: the robot, the presets and the seed."""
    staging: Staging | None = None
    """None with floating hands."""

    @property
    def verified(self) -> bool:
        return self.failure is None
