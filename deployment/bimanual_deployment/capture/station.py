"""Runs a rig's cameras, each on a thread, and starts and stops takes."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from bimanual_core.cameras import Rig
from bimanual_core.errors import BimanualError, InputError
from bimanual_core.recording import open_recording
from bimanual_core.recording.assembly import fit_rig
from bimanual_core.recording.images import upright_size
from bimanual_deployment.capture.frames import CameraError, Frame, now_ns
from bimanual_deployment.capture.rig_file import Setup
from bimanual_deployment.capture.take import Take
from bimanual_deployment.capture.tally import Tally, describe

SILENT_S, RETRY_S = 2.0, 1.0
SIZE_CHECK_EVERY = 30


class TakeRefusedError(BimanualError):
    """A take cannot start or stop now."""


class Report(NamedTuple):
    path: Path
    usable: bool
    """It opens, and was not cut short."""
    text: str


@dataclass
class Feed:
    """One camera's state. Only its own thread changes it."""

    name: str
    tally: Tally
    latest: Frame | None = None
    size: tuple[int, int] | None = None
    error: str | None = None
    heard_ns: int = field(default_factory=now_ns)

    @property
    def problem(self) -> str | None:
        silent_s = (now_ns() - self.heard_ns) / 1e9
        if self.error or self.latest is None:
            return f"failed: {self.error}" if self.error else "has sent no frame yet"
        return f"has been silent for {silent_s:.0f} s" if silent_s > SILENT_S else None


class Station:
    def __init__(self, setup: Setup, folder: Path, on_frame: Callable[[int, Frame], None] = lambda *_: None) -> None:
        """`on_frame` is called on the camera's thread."""
        self.setup, self._folder, self._on_frame = setup, folder, on_frame
        self.feeds = [Feed(name, Tally(1e9 / fps)) for name, fps in setup.rates.items()]
        self.take: Take | None = None
        self._quitting = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=(k,), daemon=True) for k in range(len(self.feeds))]
        for thread in self._threads:
            thread.start()

    def rig(self) -> Rig | None:
        """The calibration at the sizes that the cameras deliver, once they all do."""
        setup, sizes = self.setup, [feed.size for feed in self.feeds if feed.size]
        if setup.rig is None or len(sizes) < len(self.feeds):
            return None
        return fit_rig(setup.path, setup.rig, setup.rig.names, sizes)

    def start(self, name: str) -> Path:
        if self.take:
            raise TakeRefusedError(f"The take {self.take.name!r} is running. Stop it first.")
        head = self.setup.playhead
        for feed in self.feeds:
            if feed.error or feed.latest is None or (feed.problem and not head):
                raise TakeRefusedError(f"No take was started: camera {feed.name} {feed.problem}.")
        take = Take(self._folder, name or time.strftime("%Y-%m-%d_%H-%M-%S"), self.setup.rates, self.rig(), now_ns())
        if head:
            take.start_ns = take.stop_ns
            self.take = take
            take.start_ns, take.stop_ns = head.rewind()
        self.take = take
        return take.path

    def stop(self) -> Report:
        """Waits for the frames that are on their way, and for the disk."""
        if not (take := self.take):
            raise TakeRefusedError("No take is running.")
        take.stop_ns = min(take.stop_ns, now_ns())
        while not (take.problem or self._all_past(take.stop_ns)):
            time.sleep(0.01)
        self.take = None
        if self.setup.playhead:
            self.setup.playhead.taking = False
        take.close()
        return _report(take)

    def poll(self) -> Report | None:
        """Ends a take whose disk has failed, or whose playback is over."""
        take = self.take
        return (
            self.stop()
            if take and (take.problem or (now_ns() > take.stop_ns and self._all_past(take.stop_ns)))
            else None
        )

    def close(self) -> Report | None:
        report = self.stop() if self.take else None
        self._quitting.set()
        deadline = time.monotonic() + SILENT_S  # A read from a dead device may never return.
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        return report

    def _all_past(self, stamp_ns: int) -> bool:
        def waited_out(feed: Feed) -> bool:
            return bool(feed.error) or now_ns() - max(feed.heard_ns, stamp_ns) > SILENT_S * 1e9

        return all((feed.tally.last_ns or 0) >= stamp_ns or waited_out(feed) for feed in self.feeds)

    def _run(self, camera: int) -> None:
        """A camera that fails is tried again, so one that is plugged back in rejoins the take."""
        feed = self.feeds[camera]
        while not self._quitting.is_set():
            try:
                for number, frame in enumerate(self.setup.sources[camera].frames(self._quitting)):
                    if number % SIZE_CHECK_EVERY == 0 or feed.size is None:
                        self._check_size(feed, frame)
                    if feed.size and frame.stamp_ns > (feed.tally.last_ns or 0):
                        self._receive(camera, frame)
            except Exception as error:  # Each SDK has its own.
                known, feed.error = feed.error, (str(error).strip() or repr(error)).splitlines()[0]
                if not known and (take := self.take):
                    take.note(f"camera {feed.name} failed ({feed.error})")
            self._quitting.wait(RETRY_S)

    def _check_size(self, feed: Feed, frame: Frame) -> None:
        try:
            size = upright_size(BytesIO(frame.image))
        except OSError:
            if feed.size is None:
                feed.error = "its frames are not JPEG or PNG"
            return
        if size != feed.size and self.take:
            raise CameraError("its frames changed to {}x{} during the take".format(*size))
        feed.size = size

    def _receive(self, camera: int, frame: Frame) -> None:
        feed, arrival_ns = self.feeds[camera], now_ns()
        if take := self.take:
            take.put(camera, frame, arrival_ns)
        feed.tally.count(frame.stamp_ns, arrival_ns)
        feed.latest, feed.heard_ns, feed.error = frame, arrival_ns, None
        self._on_frame(camera, frame)


def _report(take: Take) -> Report:
    """From the file, as a reader will find it."""
    lines = [f"{name}: {describe(counts)}" for name, counts in take.counts().items()]
    try:
        recording = open_recording(take.path)
    except InputError as error:
        return Report(take.path, False, "\n".join([str(error), *filter(None, [take.problem]), *lines]))
    sets, whole = len(recording.times), recording.present.all(1).sum()
    head = f"{take.path}: {sets / recording.fps:.1f} s, {sets} sets at {recording.fps:.4g} fps, {whole} of them whole"
    notes = dict.fromkeys(filter(None, [take.problem, *recording.notes]))
    return Report(take.path, not take.problem, "\n".join([head, *lines, *notes]))
