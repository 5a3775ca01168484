"""Logs each replay and reports on it. It runs apart from the replay, to outlive it and never to hold it up."""

import json
import tempfile
import time
from pathlib import Path

from bimanual_core.arrays import Floats
from bimanual_core.atomic import staged_file
from bimanual_core.cell import Cell
from bimanual_core.errors import InputError
from bimanual_core.execution import Execution
from bimanual_deployment.messages import NO_STREAM, GuardStatus, Hardware, RecorderStatus, ReplayStatus, Status
from bimanual_deployment.recording.log import Log
from bimanual_deployment.recording.report import History, as_text, summarise

LOG, REPORT, SUMMARY = "replay.mcap", "report.json", "report.txt"
AFTERMATH_S = 0.5
"""Logged after the last device has stopped."""
REST_S = 1.0
"""A longer standstill, as in a pause, is logged but left out of the report's figures."""
SILENCE_S = 10.0


class Recorder:
    """Makes a new folder under `root` for each replay."""

    def __init__(self, root: Path, execution: Execution, source: Path | str, cell: Cell, hardware: Hardware) -> None:
        try:
            root.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=root).close()
        except OSError as error:
            raise InputError(root, f"logs cannot be written here ({error})", "Choose a folder with logs:=") from error
        self._root, self._execution, self._cell = root, execution, cell
        clip = execution.reference.demonstration.name
        self._about = {"clip": clip, "execution": str(source), "cell": cell.name, "hardware": hardware}
        self._devices = {device.name for device in cell.devices}
        self.epoch_s = time.time() - time.monotonic()
        self._log: Log | None = None
        self._stream, self._ended, self._phase = NO_STREAM, False, ""
        self._stirred, self._resting = 0.0, False
        self._departure: str | None = None
        self._reports: list[str] = []

    def status(self) -> RecorderStatus:
        return RecorderStatus(self._stream if self._log else NO_STREAM)

    def hear(self, status: Status, now: float) -> None:
        if isinstance(status, ReplayStatus) and status.stream > self._stream and status.outcome is None:
            self.close()
            self._open(status, now)
        if self._log is None:
            return
        history = self._history
        if isinstance(status, ReplayStatus) and status.stream == self._stream:
            self._mark(self._log, status)
            self._stirred = status.stamp if status.rate or status.phase != self._phase else self._stirred
            self._resting = status.stamp - self._stirred > REST_S
            if not self._resting:
                history.replay.append(status)
            self._ended |= status.outcome is not None
            self._phase, self._departure, self._heard = status.phase, status.departure, now
        elif isinstance(status, GuardStatus) and status.name in self._devices:
            if status.state != "idle":
                self._moved = now
                if not self._resting and status.sent:
                    history.guards.setdefault(status.name, []).append(status)
        else:
            return
        self._log.status(status)
        if status.fault and not history.fault and status.fault.at >= self._stream:
            history.fault, self._ended, self._moved = status.fault, True, now
            self._log.event(status.stamp, f"fault: {status.fault}")

    def see(self, stamp: float, pos: Floats, quat: Floats) -> None:
        """The objects' poses, from the simulation or a tracker."""
        if self._log and len(pos) == len(self._execution.reference.demonstration.objects):
            self._log.objects(stamp, pos, quat)
            if not self._resting:
                self._history.objects.append((stamp, pos, quat))

    def poll(self, now: float) -> list[str]:
        """The reports that have been written since the last call."""
        if self._log and ((self._ended and now - self._moved > AFTERMATH_S) or now - self._heard > SILENCE_S):
            self.close()
        reports, self._reports = self._reports, []
        return reports

    def close(self) -> None:
        if self._log:
            log, self._log = self._log, None
            log.close()
            report = self._about | summarise(self._history, self._execution, self._cell)
            for name, text in ((SUMMARY, as_text(report)), (REPORT, json.dumps(report, indent=1) + "\n")):
                with staged_file(self._folder / name) as file:
                    file.write(text.encode())
            self._reports.append(f"{as_text(report)}The log and the report are in {self._folder}")

    def _open(self, status: ReplayStatus, now: float) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d_%H-%M-%S_"), dir=self._root))
        self._folder.chmod(self._root.stat().st_mode)
        self._log = Log(self._folder / LOG, self._cell, self._about, self.epoch_s)
        self._log.event(status.stamp, "rehearsal, without objects" if status.rehearsal else "replay")
        self._stream, self._history, self._phase, self._departure = status.stream, History([status]), "", None
        self._ended, self._moved, self._heard, self._stirred = False, now, now, status.stamp

    def _mark(self, log: Log, status: ReplayStatus) -> None:
        if status.phase != self._phase:
            log.event(status.stamp, f"{status.phase}: {status.message}")
        if status.departure != self._departure:
            change = f"departure from the verified motion: {status.departure}" if status.departure else "departure ends"
            log.event(status.stamp, f"{change}, {status.task_s:.2f} s into the task")
