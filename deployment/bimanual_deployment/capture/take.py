"""A take while it is being written. The cameras never wait for the disk."""

import os
import queue
import re
import shutil
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from bimanual_core.cameras import Rig
from bimanual_core.errors import InputError
from bimanual_core.recording.take_writer import TakeWriter
from bimanual_deployment.capture.frames import Frame, now_ns
from bimanual_deployment.capture.tally import Tally, describe

FLUSH_S, SYNC_S = 0.2, 0.5
MAX_BACKLOG_MB = 600
RESERVE_MB = 200
"""A take ends with this much of the disk free, which leaves room for its index."""
MAX_NAME = 200


def create_file(folder: Path, name: str) -> tuple[Path, BinaryIO]:
    """A new file in `folder`, named with the letters and digits of `name`, and numbered if that name is taken."""
    if len(name) > MAX_NAME:
        raise InputError("take", f"its name is over the limit of {MAX_NAME} characters", "Shorten it")
    stem = re.sub(r"[^\w-]+", "_", name).strip("_-")[:50] or "take"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if _nearly_full(folder):
            raise InputError(folder, f"its disk has under {RESERVE_MB} MB free", "Make room, or choose another folder")
        for number in count(1):
            path = folder / f"{stem}{f'-{number}' if number > 1 else ''}.mcap"
            with suppress(FileExistsError):
                return path, path.open("xb")
    except OSError as error:
        raise InputError(folder, f"takes cannot be written here ({error})", "Choose a folder with takes:=") from error
    raise AssertionError


def _nearly_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < RESERVE_MB * 1e6


class Take:
    """Keeps the frames that are stamped from `start_ns` to before `stop_ns`."""

    def __init__(self, folder: Path, name: str, rates: Mapping[str, float], rig: Rig | None, start_ns: int) -> None:
        self.name, self.start_ns, self.stop_ns = name, start_ns, 2**63
        self.path, self._file = create_file(folder, name)
        self.tallies = [Tally(1e9 / fps) for fps in rates.values()]
        self.problem: str | None = None
        """Why it ended by itself."""
        self._names, self._rig = list(rates), rig
        self._queue = queue.SimpleQueue[tuple[int, Frame] | str | None]()
        self._lock, self._backlog, self._written = threading.Lock(), 0, threading.Event()
        self._writing = threading.Thread(target=self._write, name="take", daemon=True)
        self._writing.start()

    def put(self, camera: int, frame: Frame, arrival_ns: int) -> None:
        if self.problem or not self.start_ns <= frame.stamp_ns < self.stop_ns:
            return
        tally = self.tallies[camera]
        with self._lock:
            if tally.last_ns is None:
                tally.skip(frame.stamp_ns - self.start_ns)
            tally.count(frame.stamp_ns, arrival_ns)
            if self._backlog > MAX_BACKLOG_MB * 1e6:
                tally.unwritten += 1
                return
            self._backlog += len(frame.image)
        self._queue.put((camera, frame))

    def note(self, text: str) -> None:
        self._queue.put(f"{text}, at {self.seconds:.2f} s")

    @property
    def seconds(self) -> float:
        return max(0, min(now_ns(), self.stop_ns) - self.start_ns) / 1e9

    def counts(self) -> dict[str, dict[str, int]]:
        return {name: tally.counts() for name, tally in zip(self._names, self.tallies, strict=True)}

    def close(self) -> None:
        """Call it once the cameras have got past `stop_ns`."""
        for name, tally in zip(self._names, self.tallies, strict=True):
            if not self.problem:
                tally.skip(self.stop_ns - (tally.last_ns or self.start_ns))
            if tally.dropped or tally.unwritten:
                self._queue.put(f"camera {name} counted {describe(tally.counts())}")
        self._queue.put(None)
        self._writing.join()

    def _write(self) -> None:
        syncing = threading.Thread(target=self._sync, name="sync", daemon=True)
        syncing.start()
        try:
            writer = TakeWriter(self._file, self.name, self._names, self._rig, self.start_ns)
            self._drain(writer)
            writer.finish(self.counts())
            self._file.flush()
            os.fsync(self._file)
        except OSError as error:
            self.problem = f"the take could not be written further ({error})"
        finally:
            self._written.set()
            syncing.join()
            with suppress(OSError):
                self._file.close()

    def _drain(self, writer: TakeWriter) -> None:
        flushed, stamp_ns = time.monotonic(), self.start_ns
        while not self.problem:
            with suppress(queue.Empty):
                item = self._queue.get(timeout=FLUSH_S)
                if item is None:
                    return
                if isinstance(item, str):
                    writer.event(stamp_ns, item)
                else:
                    camera, (stamp_ns, image) = item
                    writer.frame(camera, stamp_ns, image)
                    with self._lock:
                        self._backlog -= len(image)
            if time.monotonic() - flushed > FLUSH_S:
                flushed = time.monotonic()
                writer.flush()
                if _nearly_full(self.path.parent):
                    self.problem = f"the disk is full, so the take ends at {(stamp_ns - self.start_ns) / 1e9:.2f} s"
        writer.event(stamp_ns, self.problem)

    def _sync(self) -> None:
        """Bounds what a power cut loses, and keeps the take out of the page cache."""
        while not self._written.wait(SYNC_S):
            try:
                os.fdatasync(self._file)
                os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            except OSError as error:
                self.problem = f"the take could not be written further ({error})"
