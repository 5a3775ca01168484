"""A link whose SDK runs in a process of its own, where it may block or crash. workers/serving.py is the other end."""

import os
import select
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Device
from bimanual_deployment.drivers.contract import DeviceError, NotReadyError, Reading
from bimanual_deployment.drivers.latching import SILENCE_S, LatchingLink

OPENING_S = 20.0
CLOSING_S = 3.0
_PIPE_BYTES = 65536


class WorkerLink(LatchingLink):
    def __init__(
        self,
        device: Device,
        sdk_joints: Sequence[str],
        period_s: float,
        settings: Mapping[str, object],
        python: Sequence[str] = (),
    ) -> None:
        """Without a `python`, the worker has this process's, and finds its SDK where this process would."""
        super().__init__(device, sdk_joints)
        self.period_s = period_s
        script = Path(__file__).with_name("workers") / f"{device.driver}_worker.py"
        try:
            # -B keeps root's files out of the package. In its own session the worker outlives a Ctrl-C, and can brake.
            self.process = subprocess.Popen(
                [
                    *(python or [sys.executable]),
                    "-B",
                    script,
                    msgspec.json.encode({"address": device.address, **settings}),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": "" if python else os.pathsep.join(sys.path)},
                start_new_session=True,
            )
        except OSError as error:
            cause = f"its worker cannot be started ({error})"
            raise NotReadyError(device.name, cause, "In the cell, correct its python") from error
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self._commands, self._reports = self.process.stdin, self.process.stdout
        os.set_blocking(self._commands.fileno(), False)
        os.set_blocking(self._reports.fileno(), False)
        self._readable = select.poll()
        self._readable.register(self._reports, select.POLLIN)
        self._unfinished = b""
        try:
            self._reading = self._first_reading(f"{device.name} at {device.address}")
        except BaseException:
            self._close()
            raise

    def _first_reading(self, source: str) -> Reading:
        deadline = time.monotonic() + OPENING_S
        while (left_s := deadline - time.monotonic()) > 0:
            try:
                report = self._newest_report(left_s)
            except DeviceError as error:
                raise NotReadyError(source, str(error), "See the worker's own message above") from error
            if isinstance(report, dict):
                raise NotReadyError(source, report["cause"], report["remedy"])
            if report:
                return Reading(np.array(report[0]), *report[1:])
        raise NotReadyError(source, f"it did not answer in {OPENING_S:g} s", "Check its address, cable and power")

    def _newest_report(self, wait_s: float) -> Any:
        if not self._readable.poll(1000 * wait_s):
            return None
        received = os.read(self._reports.fileno(), _PIPE_BYTES)
        if not received:
            raise DeviceError("its worker has ended")
        *lines, self._unfinished = (self._unfinished + received).rsplit(b"\n", 2)
        report = msgspec.json.decode(lines[-1]) if lines else None
        # Nobody has read for long: the worker has dropped its newer states, and the next one is on its way.
        if len(received) > _PIPE_BYTES // 2 and not isinstance(report, dict):
            return self._newest_report(SILENCE_S) or report
        return report

    def _read(self) -> Reading:
        report = self._newest_report(0.0)
        if isinstance(report, dict):
            raise DeviceError(report["cause"])
        if report:
            self._reading = Reading(np.array(report[0]), *report[1:])
        return self._reading

    def _send(self, target: Floats) -> None:
        self._write([target.tolist(), time.monotonic()])

    def _stop(self) -> None:
        if self._lost:
            self._commands.close()
        else:
            self._write("stop")

    def _write(self, command: object) -> None:
        try:
            os.write(self._commands.fileno(), msgspec.json.encode(command) + b"\n")
        except BrokenPipeError as error:
            self._read()  # Its last words name the cause.
            raise DeviceError("its worker has ended") from error

    def _close(self) -> None:
        self._commands.close()
        self._reports.close()
        try:
            self.process.wait(CLOSING_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
