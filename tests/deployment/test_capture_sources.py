import threading
import time
from contextlib import closing
from io import BytesIO
from itertools import islice
from types import SimpleNamespace

import av
import numpy as np
import PIL.Image
import pytest

from bimanual_core.cameras import Camera, Rig, save_rig
from bimanual_core.errors import InputError
from bimanual_core.video import encode_jpeg
from bimanual_deployment.capture.frames import CameraError, now_ns
from bimanual_deployment.capture.rig_file import load_setup
from bimanual_deployment.capture.sources.basler import BaslerSource, DeviceClock
from bimanual_deployment.capture.sources.topic import TopicSource
from bimanual_deployment.capture.sources.v4l2 import V4l2Source, device_frames

RIG = """
calibration: my rig.json
fps: 6e1
cameras:
  left: {source: v4l2, device: /dev/video9, size: [1280, 720], fps: 30}
  1: {source: basler, serial: 0123, exposure_s: 2e-3}
  wrist: {source: topic, topic: /wrist/image_raw}
live: [wrist, left]
objects:
  box:
    markers:
      3: {side: 0.04, pos: [0, 0, 0.1], rpy: !degrees [90, 0, 0]}
"""


def setup_of(folder, text, on_table=True):
    matrix = np.array([[40.0, 0, 15.5], [0, 40, 11.5], [0, 0, 1]])
    cameras = tuple(Camera(name, (32, 24), matrix) for name in ("wrist", "cam_1", "left"))
    save_rig(Rig(cameras, on_table), folder / "my rig.json")
    (folder / "rig.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    return load_setup(folder / "rig.yaml")


def test_a_rig_file_is_read_as_typed(tmp_path):
    setup = setup_of(tmp_path, RIG)
    assert (setup.rates, setup.live) == ({"left": 30, "cam_1": 60, "wrist": 60}, (2, 0))
    assert setup.rig.names == ("left", "cam_1", "wrist")
    assert setup.sources[1] == BaslerSource("0123", 60, "usb", "Line1", None, 0.002)
    assert setup.objects[0].markers.corners[3][0] == pytest.approx([-0.02, 0, 0.12])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("v4l2", "v412", "cameras.left.source cannot be 'v412'. The nearest is 'v4l2'"),
        ("serial", "serail", "serail is not a known key"),
        ("  wrist:", "  left:", "'left' is repeated"),
        ("  wrist:", "  elbow:", "camera elbow is not in the calibration"),
        ("/wrist/image_raw", "wrist cam", "not a topic's name"),
        ("2e-3", "2000", "Give it in seconds"),
        ("side: 0.04", "side: 40", "Give it in metres"),
        ("      3:", "      50:", "not an id of 4x4_50"),
        ("objects:", "objects:\n  mug: {scan: mug.obj, box: [1, 1, 20, 20]}", "mug.scan names no file"),
        ("objects:", "objects:\n  mug: {box: [20, 1, 1, 20]}", "mug.box is not"),
        ("[wrist, left]", "[wrist, lfet]", "not a camera"),
        ("[wrist, left]", "[wrist, wrist]", "two live cameras"),
        (", size: [1280, 720]", "", "size is missing. See docs/capture.md"),
    ],
)
def test_a_mistake_in_a_rig_file_is_named(tmp_path, old, new, said):
    with pytest.raises(InputError) as caught:
        setup_of(tmp_path, RIG.replace(old, new))
    assert said in str(caught.value)


def test_objects_are_not_tracked_without_the_table_frame(tmp_path):
    with pytest.raises(InputError, match="table frame"):
        setup_of(tmp_path, RIG, on_table=False)


def image_message(stamp_ns, **fields):
    stamp = SimpleNamespace(sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)
    return SimpleNamespace(header=SimpleNamespace(stamp=stamp), **fields)


def through_topic(message):
    source = TopicSource("/t")
    source.put(message)
    return next(source.frames(threading.Event()))


R, G, B = 200, 120, 40


@pytest.mark.parametrize(
    ("encoding", "tile"),
    [
        ("rgb8", [[R, G, B]]),
        ("bgra8", [[B, G, R, 255]]),
        ("bayer_rggb8", [[R, G], [G, B]]),
        ("bayer_grbg8", [[G, R], [B, G]]),
        ("bayer_gbrg8", [[G, B], [R, G]]),
        ("yuv422_yuy2", [[132, 81, 132, 169]]),
    ],
)
def test_raw_images_keep_their_colours(encoding, tile):
    rows = np.tile(np.array(tile, np.uint8), (16 // len(tile), 40))
    message = image_message(now_ns(), encoding=encoding, width=16, height=16, step=rows.shape[1], data=rows.tobytes())
    assert PIL.Image.open(BytesIO(through_topic(message).image)).getpixel((8, 8)) == pytest.approx((R, G, B), abs=4)


def test_a_topic_passes_compressed_frames_on_unless_their_clock_is_another():
    stamp_ns = now_ns()
    assert through_topic(image_message(stamp_ns, data=b"file")) == (stamp_ns, b"file")
    with pytest.raises(CameraError, match="from this machine's clock"):
        through_topic(image_message(0, data=b"file"))


def test_v4l2_packets_are_passed_on_with_the_kernels_stamps(tmp_path):
    """A Motion JPEG file stands in for the device."""
    images = [encode_jpeg(np.full((24, 32, 3), 50 * number, np.uint8)) for number in range(3)]
    first = round(time.monotonic() * 25)
    with av.open(tmp_path / "device.mkv", "w") as container:
        stream = container.add_stream("mjpeg", 25, width=32, height=24, pix_fmt="yuvj420p")
        for number, image in enumerate(images):
            packet = av.Packet(image)
            packet.stream, packet.time_base, packet.pts = stream, 1 / stream.codec_context.framerate, first + number
            container.mux(packet)
    with av.open(tmp_path / "device.mkv") as container:
        frames = list(islice(device_frames(container, (32, 24), threading.Event()), 3))
        with pytest.raises(CameraError, match="offers 32x24 in place of 64x48"):
            next(device_frames(container, (64, 48), threading.Event()))
    assert frames == [(frames[0].stamp_ns + number * 40_000_000, image) for number, image in enumerate(images)]
    with pytest.raises(FileNotFoundError):
        next(V4l2Source(tmp_path / "video0", (32, 24), 30).frames(threading.Event()))


@pytest.fixture
def emulator(monkeypatch):
    monkeypatch.setenv("PYLON_CAMEMU", "2")
    pytest.importorskip("pypylon.pylon", reason="needs Basler's emulator")


def test_basler_frames_have_the_size_asked_for_and_a_wrong_serial_is_named(emulator):
    source = BaslerSource("0815-0001", 60, "emulator", "none", (320, 240), 0.001)
    for _ in ("opened", "opened again"):
        with closing(source.frames(threading.Event())) as frames:
            first, second = islice(frames, 2)
        assert first.stamp_ns < second.stamp_ns <= now_ns()
        assert first.image != second.image
        assert PIL.Image.open(BytesIO(first.image)).size == (320, 240)
    with pytest.raises(CameraError, match=r"no serial 1 \(found: 0815-0000, 0815-0001\)"):
        next(BaslerSource("1", 30, "emulator").frames(threading.Event()))


def test_a_triggered_basler_waits_for_its_line(emulator):
    looks = iter([False, False, True])
    assert not list(BaslerSource("0815-0000", 60, "emulator").frames(SimpleNamespace(is_set=lambda: next(looks))))


def test_a_cameras_own_clock_takes_out_the_delay_in_transit():
    random, clock = np.random.default_rng(0), DeviceClock()
    exposed = 10**18 + np.arange(3000) * 33_333_333
    arrived = exposed + 5_000_000 + (random.exponential(20e6, 3000) * (random.random(3000) < 0.7)).astype(int)
    ticks = ((exposed - exposed[0]) * (1 - 5e-5)).astype(int) + 12345
    stamps = np.array(list(map(clock.stamp, ticks.tolist(), arrived.tolist())))
    assert np.ptp((stamps - exposed)[30:]) < 300_000
