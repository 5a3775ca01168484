import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bimanual_core.cameras import Camera, Rig
from bimanual_core.errors import InputError
from bimanual_core.recording import open_recording
from bimanual_core.video import encode_jpeg
from bimanual_deployment.capture import station as station_module
from bimanual_deployment.capture import take as take_module
from bimanual_deployment.capture.frames import Frame, now_ns
from bimanual_deployment.capture.preview import mosaic
from bimanual_deployment.capture.rig_file import Setup, load_setup
from bimanual_deployment.capture.sets import Synchroniser
from bimanual_deployment.capture.station import Station, TakeRefusedError
from bimanual_deployment.capture.take import Take, create_file
from bimanual_deployment.capture.tally import Tally

PERIOD_NS = 10_000_000


def jpeg(number, size=(32, 24)):
    return encode_jpeg(np.full((*size[::-1], 3), number % 250, np.uint8))


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


class Scripted:
    """A camera that delivers, or raises, what it is given."""

    def __init__(self):
        self.items = queue.Queue()

    def frames(self, quitting):
        while not quitting.is_set():
            try:
                item = self.items.get(timeout=0.02)
            except queue.Empty:
                continue
            if isinstance(item, Exception):
                raise item
            yield item


@pytest.fixture
def station(tmp_path, monkeypatch):
    monkeypatch.setattr(station_module, "RETRY_S", 0.01)
    monkeypatch.setattr(station_module, "SILENT_S", 60)
    matrix = np.array([[40.0, 0, 15.5], [0, 40, 11.5], [0, 0, 1]])
    rig = Rig((Camera("a", (32, 24), matrix), Camera("b", (32, 24), matrix)))
    with closing(Station(Setup(Path("rig"), {"a": 100, "b": 100}, (Scripted(), Scripted()), rig), tmp_path)) as made:
        yield made


def warm(station, cameras=(0, 1), size=(32, 24)):
    for camera in cameras:
        station.setup.sources[camera].items.put(Frame(now_ns(), jpeg(0, size)))
        until(lambda camera=camera: station.feeds[camera].latest)


def record(station, scripts, rows):
    """Each script has frame numbers and errors."""
    warm(station)
    path = station.start("take")
    start_ns = station.take.start_ns + PERIOD_NS // 2
    station.take.stop_ns = station.take.start_ns + rows * PERIOD_NS
    for source, script in zip(station.setup.sources, scripts, strict=True):
        for item in script:
            source.items.put(Frame(start_ns + item * PERIOD_NS, jpeg(item)) if isinstance(item, int) else item)
    until(lambda: all(source.items.empty() for source in station.setup.sources))
    return until(station.poll), open_recording(path)


def test_every_missing_frame_is_counted_and_the_rest_are_stored_untouched(station):
    kept = [2, 3, 4, 7, 8, 9, 10, 11, 12, 13, 14, 15, 17]
    report, recording = record(station, [range(21), [*kept, 20]], 20)
    assert list(recording.compressed(0)) == [jpeg(number) for number in range(20)]
    assert list(recording.compressed(1)) == [jpeg(number) if number in kept else None for number in range(20)]
    assert report.usable
    for said in ("20 sets at 100 fps, 13 of them whole", "a: 20 frames, 0 dropped", "b: 13 frames, 7 dropped"):
        assert said in report.text


def test_an_unplugged_camera_is_named_and_rejoins(station):
    _, recording = record(station, [range(21), [*range(5), OSError("No such device"), *range(12, 21)]], 20)
    assert recording.present.sum(0).tolist() == [20, 13]
    assert "camera b failed (No such device)" in recording.notes[0]
    assert "camera b lacks 7 of 20 frames, the first at 0.05 s" in recording.notes


def test_a_camera_that_stays_unplugged_holds_nothing_up_and_blocks_the_next_take(station):
    report, recording = record(station, [range(21), [*range(5), OSError("No such device")]], 20)
    assert "camera b ends 0.15 s early" in recording.notes
    assert "b: 5 frames, 15 dropped" in report.text
    with pytest.raises(TakeRefusedError, match="camera b failed: No such device"):
        station.start("next")
    assert not mosaic(station.feeds, ["a", "b"])[30:, 360:].any()


def test_no_take_starts_without_every_camera_in_its_calibrated_shape(station, tmp_path):
    warm(station, [0])
    with pytest.raises(TakeRefusedError, match="camera b has sent no frame"):
        station.start("x")
    warm(station, [1], (32, 32))
    with pytest.raises(InputError, match="camera b is 32x32"):
        station.start("x")
    with pytest.raises(TakeRefusedError, match="No take is running"):
        station.stop()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["../up", "/etc/x", "a\0b", "..", "-rf", "$(x) é\n", "字" * 200])
def test_a_name_is_never_a_path_and_never_overwrites(tmp_path, name):
    for content in (b"first", b"second"):
        with create_file(tmp_path / "takes", name)[1] as file:
            file.write(content)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {(path.parent.name, path.read_bytes()) for path in files} == {("takes", b"first"), ("takes", b"second")}
    assert all(path.name[0].isalnum() for path in files)


def test_a_nearly_full_disk_ends_the_take_whole_and_refuses_the_next(station, monkeypatch):
    warm(station)
    path = station.start("x")
    station.take.put(0, Frame(station.take.start_ns, jpeg(1)), now_ns())
    until(lambda: jpeg(1) in path.read_bytes())
    monkeypatch.setattr(take_module.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**8))
    assert not until(station.poll).usable
    assert open_recording(path).notes[0].startswith("the disk is full")
    with pytest.raises(InputError, match="under 200 MB free"):
        station.start("y")


def test_a_disk_that_stalls_costs_counted_frames_and_no_more_memory(tmp_path, monkeypatch):
    stalled, writer = threading.Event(), take_module.TakeWriter
    monkeypatch.setattr(take_module, "TakeWriter", lambda *given: stalled.wait() and writer(*given))
    monkeypatch.setattr(take_module, "MAX_BACKLOG_MB", 9.5 * len(jpeg(0)) / 1e6)
    take = Take(tmp_path, "x", {"a": 100}, None, 0)
    take.stop_ns = 30 * PERIOD_NS
    for number in range(30):
        take.put(0, Frame(number * PERIOD_NS, jpeg(0)), number * PERIOD_NS)
    stalled.set()
    take.close()
    recording = open_recording(take.path)
    assert len(recording.times) == 10
    assert recording.notes == ("camera a counted 30 frames, 0 dropped, 0 late, 20 unwritten",)


WRITING = """
import resource, sys, time
from pathlib import Path
from bimanual_deployment.capture.frames import Frame
from bimanual_deployment.capture.take import Take

folder = Path(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
take = Take(folder, "x", {"a": 100}, None, 0)
for number in range(50):
    take.put(0, Frame(number * 10**7, (folder / "frame").read_bytes()), 0)
while not take.problem:
    time.sleep(0.01)
take.close()
print(take.problem)
"""


def test_a_killed_recorder_leaves_its_frames_though_its_chunk_never_filled(tmp_path):
    (tmp_path / "frame").write_bytes(jpeg(7))
    process = subprocess.Popen([sys.executable, "-c", WRITING, tmp_path, "1000000"])
    try:
        until(lambda: (tmp_path / "x.mcap").exists() and (tmp_path / "x.mcap").read_bytes().count(jpeg(7)) == 50)
    finally:
        process.kill()
    assert process.wait() == -signal.SIGKILL
    recording = open_recording(tmp_path / "x.mcap")
    assert list(recording.compressed(0)) == [jpeg(7)] * 50
    assert "cut off after 0.49 s" in recording.notes[0]


def test_a_write_that_fails_ends_the_take_and_keeps_what_fitted(tmp_path):
    (tmp_path / "frame").write_bytes(jpeg(7))
    command = [sys.executable, "-c", WRITING, tmp_path, "20000"]
    assert "could not be written" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
    recording = open_recording(tmp_path / "x.mcap")
    assert len(recording.times) == (tmp_path / "x.mcap").read_bytes().count(jpeg(7)) > 20
    assert "cut off" in recording.notes[0]


def test_a_take_of_a_played_folder_is_that_folder_from_start_to_end(tmp_path):
    for camera, name in enumerate(("0", "wrist cam")):
        (tmp_path / "views" / name).mkdir(parents=True)
        for number in range(12):
            (tmp_path / "views" / name / f"{number}.jpg").write_bytes(jpeg(20 * camera + number))
    with closing(Station(load_setup(tmp_path / "views"), tmp_path)) as station:
        until(lambda: all(feed.tally.frames > 2 for feed in station.feeds))
        path = station.start("")
        with pytest.raises(TakeRefusedError, match="is running"):
            station.start("another")
        assert until(station.poll).usable
    recording = open_recording(path)
    assert (recording.names, recording.notes) == (("cam_0", "wrist_cam"), ())
    assert list(recording.compressed(1)) == [jpeg(20 + number) for number in range(12)]


def test_jitter_is_no_drop_and_a_late_frame_is_counted():
    tally = Tally(PERIOD_NS)
    for stamp in (0, 1, 2.6, 3, 4, 7, 8):
        tally.count(stamp * PERIOD_NS, (stamp + (30 if stamp == 4 else 1)) * PERIOD_NS)
    assert (tally.frames, tally.dropped, tally.late) == (7, 2, 1)


@pytest.mark.parametrize("seed", range(5))
def test_live_sets_hold_frames_of_one_moment_through_drift_delay_and_silence(seed):
    random, synchroniser = np.random.default_rng(seed), Synchroniser(3, 100)
    sent = [(k, n) for k in range(3) for n in range(400) if random.random() > 0.05 and (k or not 100 < n < 200)]
    sets = []
    for camera, number in sorted(sent, key=lambda each: each[1] + random.uniform(0, 0.95)):
        stamp_ns = round((1.01 * number + 0.1 * camera + random.uniform(0, 0.05)) * PERIOD_NS)
        sets += synchroniser.add(camera, Frame(stamp_ns, b"%d" % number))
    assert all(len(set(each.images) - {None}) == 1 for each in sets)
    delivered = [(k, int(image)) for each in sets for k, image in enumerate(each.images) if image]
    assert {each for each in sent if each[1] < 395} <= set(delivered)
    assert [number for _, number in delivered] == sorted(number for _, number in delivered)
