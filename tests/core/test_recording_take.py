import struct
from io import BytesIO

import numpy as np
import PIL.Image
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer
from mcap_ros2.decoder import DecoderFactory
from scipy.spatial.transform import Rotation

from bimanual_core.cameras import Camera, Rig, rig_to_dict
from bimanual_core.errors import InputError
from bimanual_core.recording import open_recording, take_writer
from bimanual_core.recording.take_writer import TakeWriter
from bimanual_core.video import encode_jpeg

START_NS, PERIOD_NS, FRAMES, NAMES = 1_800_000_000 * 10**9, 33_333_333, 12, ("a", "left_1", "top")


def jpeg(camera, number):
    return encode_jpeg(np.random.default_rng([camera, number]).integers(255, size=(24, 32, 3), dtype=np.uint8))


def make_rig():
    poses = np.tile(np.eye(4), (3, 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = Rotation.random(3, rng=1).as_matrix(), [0.1, -0.2, 0.9]
    matrix = np.array([[40.0, 0, 15.5], [0, 41, 11.5], [0, 0, 1]])
    lenses = [np.arange(count) / 100 for count in (5, 8, 5)]
    return Rig(tuple(map(Camera, NAMES, [(32, 24)] * 3, [matrix] * 3, lenses, poses)), on_table=True)


def write(path):
    with path.open("wb") as file:
        writer = TakeWriter(file, 'pour "1"', NAMES, make_rig(), START_NS)
        for number in range(FRAMES):
            for camera in range(3):
                writer.frame(camera, START_NS + number * PERIOD_NS + camera * 1000, jpeg(camera, number))
            if number % 3 == 0:
                writer.flush()
        writer.event(START_NS, "camera top failed")
        writer.finish({})
    return path


def test_another_reader_finds_the_frames_and_the_calibration(tmp_path):
    messages = {}
    with write(tmp_path / "t.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        assert reader.get_header().profile == "ros2"
        statistics = reader.get_summary().statistics
        assert (statistics.message_count, statistics.message_start_time) == (3 * FRAMES + 5, START_NS)
        assert (
            len(list(reader.iter_messages("/cameras/a/image/compressed", starting_at=START_NS + 10 * PERIOD_NS))) == 2
        )
        for _, channel, _, message in reader.iter_decoded_messages():
            messages.setdefault(channel.topic, []).append(message)
    for k, camera in enumerate(make_rig().cameras):
        images, (info,) = (messages[f"/cameras/{camera.name}/{end}"] for end in ("image/compressed", "camera_info"))
        assert [bytes(each.data) for each in images] == [jpeg(k, number) for number in range(FRAMES)]
        assert (images[1].header.stamp.nanosec, images[1].format) == (PERIOD_NS + 1000 * k, "jpeg")
        assert (info.width, info.height, info.header.frame_id) == (32, 24, camera.name)
        assert (list(info.d), list(info.k)) == (camera.distortion.tolist(), camera.matrix.ravel().tolist())
        placed = messages["/tf_static"][0].transforms[k]
        q, t, point = placed.transform.rotation, placed.transform.translation, np.array([0.1, 0.2, 0.3])
        in_table = Rotation.from_quat([q.x, q.y, q.z, q.w]).apply(point) + np.array([t.x, t.y, t.z])
        assert (camera.camera_from_world @ [*in_table, 1])[:3] == pytest.approx(point)
        assert (placed.header.frame_id, placed.child_frame_id) == ("table", camera.name)


def test_a_take_opens_as_it_was_written(tmp_path):
    recording = open_recording(write(tmp_path / "t.mcap"))
    assert (recording.names, recording.notes) == (NAMES, ("camera top failed",))
    assert rig_to_dict(recording.rig) == rig_to_dict(make_rig())
    assert recording.times == pytest.approx(np.arange(FRAMES) / 30, abs=1e-6)
    assert list(recording.compressed(2, [7, 1])) == [jpeg(2, 7), jpeg(2, 1)]
    assert (next(recording.frames(1, [3])) == np.array(PIL.Image.open(BytesIO(jpeg(1, 3))))).all()


@pytest.mark.parametrize("zeros", [0, 5000])
def test_a_take_cut_anywhere_keeps_every_whole_frame_and_says_so(tmp_path, zeros):
    whole = write(tmp_path / "t.mcap").read_bytes()
    ends = np.array([[whole.index(jpeg(k, n)) + len(jpeg(k, n)) for k in range(3)] for n in range(FRAMES)])
    for length in [0, 5, 40, *np.random.default_rng(0).integers(ends.max(), size=60), *ends[3], *ends[3] + 20]:
        (tmp_path / "cut.mcap").write_bytes(whole[:length] + bytes(zeros))
        if length < ends.min():
            with pytest.raises(InputError, match=r"cut\.mcap"):
                open_recording(tmp_path / "cut.mcap")
            continue
        recording = open_recording(tmp_path / "cut.mcap")
        assert "cut off" in recording.notes[0]
        for k, kept in enumerate((ends <= length).sum(0)):
            if kept:
                assert list(recording.compressed(k, range(kept))) == [jpeg(k, n) for n in range(kept)]
            else:
                assert f"camera {NAMES[k]} has no frame" in recording.notes


def test_a_take_that_another_tool_has_compressed_still_opens(tmp_path):
    with write(tmp_path / "t.mcap").open("rb") as source, (tmp_path / "zstd.mcap").open("wb") as target:
        reader, writer, channels = make_reader(source), Writer(target, chunk_size=5000), {}
        writer.start("ros2")
        for schema, channel, message in reader.iter_messages():
            if channel.id not in channels:
                kind = writer.register_schema(schema.name, schema.encoding, schema.data)
                channels[channel.id] = writer.register_channel(channel.topic, "cdr", kind)
            writer.add_message(channels[channel.id], message.log_time, message.data, message.publish_time)
        for record in reader.iter_metadata():
            writer.add_metadata(record.name, record.metadata)
        writer.finish()
    assert list(open_recording(tmp_path / "zstd.mcap").compressed(1)) == [jpeg(1, n) for n in range(FRAMES)]


def test_newer_and_foreign_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(take_writer, "VERSION", 2)
    with pytest.raises(InputError, match="Upgrade"):
        open_recording(write(tmp_path / "new.mcap"))
    (tmp_path / "bag.mcap").write_bytes(b"\x89MCAP0\r\n" + struct.pack("<BQII", 1, 8, 0, 0))
    with pytest.raises(InputError, match="not a take"):
        open_recording(tmp_path / "bag.mcap")
