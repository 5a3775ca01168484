"""Takes the operator's requests, and plays a Plan to every device from one clock."""

import struct
from collections.abc import Callable, Sequence

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell
from bimanual_deployment.guard import check_timeout
from bimanual_deployment.guard.limits import TIMEOUT_S
from bimanual_deployment.messages import (
    NO_STREAM,
    REPLAY,
    Fault,
    GuardStatus,
    Hardware,
    ReplayStatus,
    Status,
    signal_names,
)
from bimanual_deployment.replay.refusals import Refusal
from bimanual_deployment.replay.roster import Roster
from bimanual_deployment.replay.track import TASK, Plan, Playhead

SETTLE_S = 0.5
"""At rest after each track, for the servos to catch up."""
ENGAGE_S = 5.0
FULL_SPEED = 0.99
_SIGNALS = struct.Struct("4d")

Check = Callable[[bool], str | None]
"""What is wrong on the table. Asked before the approach, and with True at the start pose, where a hand may hide it."""


class Conductor:
    """Phases: idle, planned, engaging, then each track's name with "waiting" before the task, releasing; or fault.

    Requests return a message for the operator, or raise Refusal. It reads no clock of its own.
    """

    def __init__(
        self, cell: Cell, hardware: Hardware, timeout_s: float = TIMEOUT_S, checks: Sequence[Check] = ()
    ) -> None:
        check_timeout(hardware, timeout_s)
        self.roster, self._asks, self._checks = Roster(cell, hardware, timeout_s), hardware == "real", checks
        self._lets_go = hardware == "real" and any(device.driver == "wuji" for device in cell.devices)
        self._engage_s, joints = ENGAGE_S + timeout_s, len(cell.joint_names)
        self.values = np.r_[cell.home, np.zeros(len(signal_names(cell)))]
        """The message to send: a target for each joint, then the signals."""
        self._targets, signals, self._blocked = np.split(self.values, [joints, joints + 4])
        self._signals = signals.data
        self.phase, self.message = "idle", ""
        self.fault: Fault | None = None
        self.outcome: str | None = None
        self._plan = Plan((), False, "", "")
        self._now = self._since = self._reset_at = self._task_s = 0.0
        self._stream, self._streaming, self._paused, self._stopping = NO_STREAM, False, False, False

    def unready(self) -> str | None:
        return self.roster.unready(self._now)

    def standing(self) -> tuple[Floats, Floats]:
        """What a new Plan has to start from. It cancels the last, which a go must not run if the new one is refused."""
        if self.phase == "planned":
            self._enter("idle", "Cancelled.")
        self._check_ready()
        return self.roster.standing()

    def start(self, plan: Plan) -> str:
        self._check_start(plan)
        self._plan = plan
        if self._asks:
            self._enter("planned", f"{plan.instructions}\nThen stand clear, and call go. The hands will open.")
        elif reason := self._table_refused(False):
            raise Refusal(f"{reason}.\n{plan.instructions}")
        else:
            self._engage(plan.instructions)
        return self.message

    def go(self) -> str:
        self._require(self.phase in ("planned", "waiting"), "Nothing is waiting for a go")
        if self.phase == "planned":
            self._check_start(self._plan)
            if reason := self._table_refused(False):
                raise Refusal(f"{reason}. Then stand clear, and call go again")
            self._engage("Going.")
        elif reason := self._task_refused():
            raise Refusal(reason)
        else:
            self._play(self._index + 1)
        return self.message

    def pause(self) -> str:
        self._require(self._streaming, "Nothing is moving")
        self._paused = True
        return "Pausing."

    def resume(self) -> str:
        self._require(self._streaming and self._paused and not self._stopping, "Nothing is paused")
        self._paused = False
        return "Resuming."

    def stop(self) -> str:
        if self.phase == "planned":
            self._enter("idle", "Cancelled.")
        self._stopping = True
        return "Stopping." if self._streaming else "Nothing is moving."

    def reset(self) -> str:
        if self.phase not in ("idle", "fault"):
            raise Refusal("A replay is under way. Stop it first")
        self.fault, self._reset_at = None, self._now
        self._enter("idle", "Reset. Nothing moves until the next start.")
        return self.message

    def hear(self, status: Status, now: float) -> None:
        self.roster.hear(status, now)
        if isinstance(status, GuardStatus) and status.fault and status.fault.at > self._reset_at:
            self._latch(status.fault)

    def trip(self, now: float, kind: str, detail: str) -> None:
        self._latch(Fault(now, REPLAY, kind, detail))

    def tick(self, now: float) -> None:
        """Brings `values` up to date."""
        seconds, self._now = now - self._now, now
        if self.phase == "engaging":
            self._await_guards(now)
        elif self._streaming and (dropout := self.roster.dropout(now, self._stream)):
            self.trip(now, "dead node", dropout)
        elif self._streaming:
            self._advance(seconds)
        elif self.phase == "releasing" and (self.roster.idle or now - self._since > self._engage_s):
            self.outcome = self._ending
            self._enter("idle", self.message)
        stream, braking_s = NO_STREAM, 0.0
        if self._streaming:
            head = self._head
            stream, braking_s = (
                self._stream,
                head.track.write(head.time, head.rate, self._targets, self._blocked, head.pace),
            )
        _SIGNALS.pack_into(self._signals, 0, now, stream, braking_s, self.roster.addressee)

    def status(self) -> ReplayStatus:
        rate, departure, progress = self._head.rate if self._streaming else 0.0, None, 0.0
        if self._streaming:
            progress = self._head.time / self._head.track.seconds if self._head.track.seconds else 1.0
        if self.phase == TASK and not self._head.ended:
            if self._paused or self._stopping or self.roster.speed_scale < FULL_SPEED:
                self._slowed_by = "stop" if self._stopping else "pause" if self._paused else "speed slider"
            departure = self._slowed_by if rate < self._head.track.speed else None
        return ReplayStatus(
            *(self._now, self.phase, self._stream, self._plan.rehearsal, self._task_s, progress, rate),
            *(departure, self.outcome, self.message, self._reset_at, self.fault),
        )

    def _require(self, condition: bool, otherwise: str) -> None:
        if self.fault:
            raise Refusal(f"A fault is latched ({self.fault}). Remove its cause, and call reset")
        if not condition:
            raise Refusal(otherwise)

    def _check_ready(self) -> None:
        self._require(self.phase in ("idle", "planned"), "A replay is under way")
        if reason := self.unready():
            raise Refusal(f"Not ready: {reason}")

    def _check_start(self, plan: Plan) -> None:
        self._check_ready()
        if gap := self.roster.away(self.roster.standing()[0], plan.tracks[0].targets[0]):
            raise Refusal(f"The motion starts away from the robot: {gap}. Call start again")

    def _task_refused(self) -> str | None:
        if gap := self.roster.away(self.roster.standing()[1], self._plan.tracks[self._index + 1].targets[0]):
            return f"The run starts away from the robot: {gap}"
        return self._table_refused(True)

    def _table_refused(self, at_start_pose: bool) -> str | None:
        reasons = () if self._plan.rehearsal else (check(at_start_pose) for check in self._checks)
        return next(filter(None, reasons), None)

    def _enter(self, phase: str, message: str) -> None:
        self.phase, self.message, self._since = phase, message, self._now

    def _engage(self, message: str) -> None:
        self._paused = self._stopping = False
        self._play(0)
        self._enter("engaging", message)

    def _await_guards(self, now: float) -> None:
        if not self._streaming:
            if now > self._since:
                self._stream, self._streaming, self.outcome, self._task_s = now, True, None, 0.0
        elif self.roster.following(self._stream):
            self._play(0)
        elif now - self._since > self._engage_s:
            self.trip(now, "dead node", "the drivers or the recorder did not take up the start")

    def _play(self, index: int) -> None:
        track = self._plan.tracks[index]
        self._index, self._head, self._slowed_by = index, Playhead(track, self._rate(track.speed)), "pause"
        self._enter(track.name, f"The {track.name} takes {track.seconds / track.speed:.1f} s.")

    def _rate(self, speed: float) -> float:
        scale = self.roster.speed_scale
        return 0.0 if self._paused or self._stopping else speed * (scale if scale < FULL_SPEED else 1.0)

    def _advance(self, seconds: float) -> None:
        head, following = self._head, self._plan.tracks[self._index + 1 :]
        if not head.ended:
            head.advance(seconds, self._rate(head.track.speed))
            self._since = self._now
            if self.phase == TASK:
                self._task_s = head.time
        if self._stopping and (head.rate == 0 or head.ended):
            self._release("stopped", "Stopped. The hands keep their grip.")
        elif head.ended and self._now - self._since >= SETTLE_S and self.phase != "waiting":
            head.rate = 0.0
            if not following:
                self._release("completed", f"Completed. {self._plan.ending}")
            elif following[0].name == TASK and self._asks:
                self._enter("waiting", "At the start pose. Check the table, stand clear, and call go.")
            elif following[0].name == TASK and (reason := self._task_refused()):
                self._release("refused", f"{reason}.")
            else:
                self._play(self._index + 1)

    def _release(self, outcome: str, message: str) -> None:
        self._streaming, self._ending = False, outcome
        self._enter("releasing", message)

    def _latch(self, fault: Fault) -> None:
        if not self.fault:
            if self._streaming or self.phase == "releasing":
                self.outcome = "fault"
            self.fault, self._streaming = fault, False
            message = f"Fault in {fault}. The arms stop and the hands hold. Remove its cause, and call reset."
            if self._lets_go:
                message += " A Wuji hand that has failed lets go at the reset: take what it holds first."
            self._enter("fault", message)
