"""Plans what one replay does: the approach, the verified motion and the retreat."""

from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numpy as np

from bimanual_core.arrays import Bools, Floats
from bimanual_core.cell import Cell
from bimanual_core.demonstration import Demonstration
from bimanual_core.execution import Execution
from bimanual_core.setting_out import placement
from bimanual_deployment.approach import NoPathError, plan_move, plan_retreat
from bimanual_deployment.messages import Hardware
from bimanual_deployment.replay.objects import unreleased
from bimanual_deployment.replay.refusals import Refusal, check_cell, check_masses, check_robustness, staging_of
from bimanual_deployment.replay.track import (
    APPROACH,
    CONTACT_MARGIN_S,
    RETREAT,
    TASK,
    Plan,
    Track,
    blocked_fingers,
    whole_fingers,
)

REHEARSAL_SPEED = 0.25
_PRESSING_RAD = 0.05
_EASING_SPEED, _FADE_S = 0.1, 0.3
_AT_HOME = "The robot is at home."
_CLEAR = "Take every object off the table and out of the hands."


@dataclass(frozen=True)
class Programme:
    """Raises InputError for a run that this cell must never replay. Plans start from `Conductor.standing`."""

    execution: Execution
    source: Path | str
    cell: Cell
    hardware: Hardware
    allow_fragile: bool = False

    def __post_init__(self) -> None:
        check_cell(staging_of(self.execution, self.source), self.cell, self.hardware, self.source)
        check_masses(self.execution, self.cell, self.source)

    def replay(self, held: Floats, measured: Floats) -> Plan:
        staging, demo = staging_of(self.execution, self.source), self.execution.reference.demonstration
        check_robustness(staging, self.hardware, self.allow_fragile)
        states, blocked = self._verified()
        tracks = [self._approach(demo, held, measured), self._task(staging.targets, blocked)]
        notes = ["Put the objects on the table, in the cell's frame:", *placement(demo)]
        if not (stays := unreleased(self.execution)):
            try:
                tracks.append(self._retreat(demo, staging.targets[-1], states[-1]))
            except NoPathError as error:
                stays = f"no retreat was found ({error})"
        ending = f"The robot holds its last pose, as {stays}." if stays else _AT_HOME
        return Plan(tracks, False, "\n".join([*notes, *([f"At the end: {ending}"] if stays else [])]), ending)

    def rehearsal(self, held: Floats, measured: Floats) -> Plan:
        """Fingers take the shapes that they had round the objects: their targets would clench them on themselves."""
        states, blocked = self._verified()
        tracks = [self._approach(None, held, measured), self._task(states, blocked, REHEARSAL_SPEED)]
        return Plan([*tracks, self._retreat(None, states[-1], states[-1])], True, _CLEAR, _AT_HOME)

    def homing(self, held: Floats, measured: Floats) -> Plan:
        return Plan([self._retreat(None, held, measured)], True, _CLEAR, _AT_HOME)

    def _verified(self) -> tuple[Floats, Bools]:
        """The targets with the fingers' verified angles in place of theirs, and the fingers that were blocked."""
        staging, arms = staging_of(self.execution, self.source), len(self.cell.arms.joint_names)
        states = self._in_range(np.vstack([staging.angles, staging.angles[-1]]))
        states[:, :arms] = staging.targets[:, :arms]
        return states, blocked_fingers(self.cell, staging.targets, states, self.execution.rollout.timestep)

    def _task(self, rows: Floats, blocked: Bools, speed: float = 1.0) -> Track:
        staging, timestep = staging_of(self.execution, self.source), self.execution.rollout.timestep
        lead, arms = np.zeros_like(rows), len(self.cell.arms.joint_names)
        lead[:-1, :arms] = staging.targets[:-1, :arms] - staging.angles[:, :arms]
        # It fades out, so that the task ends on its last row at any speed.
        left = np.minimum(np.arange(len(rows))[::-1] * timestep / _FADE_S, 1)
        return Track(TASK, self.cell, rows, timestep, blocked, speed, lead * (left**2 * (3 - 2 * left))[:, None])

    def _approach(self, demo: Demonstration | None, held: Floats, measured: Floats) -> Track:
        shown, goal = self.execution.reference.demonstration, staging_of(self.execution, self.source).targets[0]
        poses, timestep = (shown.object_pos[0], shown.object_quat[0]), self.execution.rollout.timestep
        try:
            rows = plan_move(self.cell, demo, *poses, self._in_range(measured), goal, timestep=timestep)
        except NoPathError as error:
            raise Refusal(f"The run starts away from the robot, and no approach was found. {error}") from error
        return self._eased(APPROACH, held, rows)

    def _retreat(self, demo: Demonstration | None, held: Floats, measured: Floats) -> Track:
        rollout = self.execution.rollout
        poses = rollout.object_pos[-1], rollout.object_quat[-1]
        rows = plan_retreat(self.cell, demo, *poses, self._in_range(measured), timestep=rollout.timestep)
        return self._eased(RETREAT, held, rows)

    def _eased(self, name: str, held: Floats, rows: Floats) -> Track:
        """Begins by bringing the targets of gripping fingers back to the fingers."""
        gaps, timestep = np.abs(held - rows[0]), self.execution.rollout.timestep
        steps = (gaps / (_EASING_SPEED * self.cell.of_joints("max_speed"))).max() / timestep
        easing = np.linspace(held, rows[0], ceil(steps), endpoint=False)
        early = np.arange(len(easing) + len(rows)) < len(easing) + CONTACT_MARGIN_S / timestep
        return self._track(
            name, np.vstack([easing, rows]), early[:, None] & whole_fingers(self.cell, gaps > _PRESSING_RAD)
        )

    def _in_range(self, angles: Floats) -> Floats:
        return np.clip(angles, *self.cell.of_joints("joint_range").T)

    def _track(self, name: str, rows: Floats, blocked: Bools, speed: float = 1.0) -> Track:
        return Track(name, self.cell, rows, self.execution.rollout.timestep, blocked, speed)
