import shutil
from fractions import Fraction
from io import BytesIO
from pathlib import Path

import av
import numpy as np
import PIL.Image
import pytest

from bimanual_core.cameras import Camera, Rig, save_rig
from bimanual_core.errors import InputError
from bimanual_core.recording import open_recording
from bimanual_core.recording.grouping import common_period, group

FOOTAGE = Path(__file__).resolve().parents[3] / "shared" / "footage"


def picture(number, size=(64, 48)):
    """Its brightness tells its number, and its top left corner is red."""
    image = np.full((size[1], size[0], 3), 20 + 4 * number, np.uint8)
    image[:16, :16] = 255, 0, 0
    return image


def numbers(recording, camera, rows=None):
    images = recording.frames(camera, rows)
    return [None if each is None else round((each[20:28, 20:28].mean() - 20) / 4) for each in images]


def film(path, shown, fps=30, start=0, size=(64, 48), turns=0, timecode=None, codec="h264", options=None):
    with av.open(path, "w", options=options or {}) as container:
        stream = container.add_stream(codec, fps, {"g": "7", "crf": "8", "x264-params": "scenecut=0"})
        stream.width, stream.height = size[::-1] if turns % 2 else size
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if turns:
            stream.set_display_rotation(90 * turns)
        if timecode:
            stream.metadata["timecode"] = timecode
        for index, number in enumerate(shown):
            frame = av.VideoFrame.from_ndarray(np.rot90(picture(number, size), -turns).copy(), format="rgb24")
            frame.pts, frame.time_base = start + index, Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def photograph(folder, shown, name="{}.jpg"):
    folder.mkdir()
    for number in shown:
        PIL.Image.fromarray(picture(number)).save(folder / name.format(number))


def rig_of(*names, size=(64, 48)):
    matrix = np.array([[80, 0, 31.5], [0, 80, 23.5], [0, 0, 1]])
    return Rig(tuple(Camera(name, size, matrix, np.full(5, 0.01 * k)) for k, name in enumerate(names)))


def test_any_rows_in_any_order_give_their_own_frames(tmp_path):
    film(tmp_path / "cam_10.mp4", range(40))
    film(tmp_path / "cam_2.MKV", range(40))
    (tmp_path / "._cam_2.mp4").write_text("macOS")
    recording = open_recording(tmp_path)
    assert (recording.names, recording.rig, recording.notes) == (("cam_2", "cam_10"), None, ())
    assert recording.fps == pytest.approx(30, abs=0.03)
    rows = [*np.random.default_rng(0).integers(40, size=25), 39, 39, 0]
    for camera in range(2):
        assert numbers(recording, camera) == list(range(40))
        assert numbers(recording, camera, rows) == rows
    assert next(recording.frames(0, scale=0.3, gray=True)).shape == (14, 19)


def test_other_rates_and_start_times_are_matched_by_time(tmp_path):
    film(tmp_path / "a.mp4", range(0, 40, 2))
    film(tmp_path / "fast.mp4", range(40), fps=60)
    film(tmp_path / "late.mp4", range(10, 40, 2), start=5)
    film(tmp_path / "slow.mp4", range(0, 40, 4), fps=15)
    recording = open_recording(tmp_path)
    assert numbers(recording, 0)[:20] == numbers(recording, 1)[:20] == list(range(0, 40, 2))
    assert numbers(recording, 2)[:20] == [None] * 5 + list(range(10, 40, 2))
    assert numbers(recording, 3)[:5] == [0, None, 4, None, 8]
    for said in ("fast runs at 60 fps", "slow runs at 15 fps", "late starts 0.17 s late"):
        assert said in "".join(recording.notes)


def test_timecodes_line_views_up_and_a_view_of_another_time_is_refused(tmp_path):
    film(tmp_path / "a.mov", range(20), timecode="10:00:59:27")
    film(tmp_path / "b.mov", range(4, 20), timecode="10:01:00:01")
    assert numbers(open_recording(tmp_path), 1) == [None] * 4 + list(range(4, 20))
    film(tmp_path / "c.mov", range(20), timecode="11:00:00:00")
    with pytest.raises(InputError, match="camera c shares no time"):
        open_recording(tmp_path)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotation_tags_are_undone(tmp_path, turns):
    film(tmp_path / "a.mp4", range(2), turns=turns)
    (tmp_path / "stills" / "b").mkdir(parents=True)
    tags = PIL.Image.Exif()
    tags[0x0112] = {1: 8, 2: 3, 3: 6}[turns]
    PIL.Image.fromarray(np.rot90(picture(0), -turns)).save(tmp_path / "stills" / "b" / "0.jpg", exif=tags)
    for folder in (tmp_path, tmp_path / "stills"):
        image = next(open_recording(folder).frames(0, scale=0.5))
        assert image.shape == (24, 32, 3)
        assert image[2:6, 2:6, 0].min() > 200


def test_a_video_that_is_cut_off_gives_what_it_has_or_is_named(tmp_path):
    film(tmp_path / "a.mp4", range(40))
    film(tmp_path / "b.mp4", range(40), options={"movflags": "faststart"})
    (tmp_path / "b.mp4").write_bytes((tmp_path / "b.mp4").read_bytes()[:-400])
    recording = open_recording(tmp_path)
    seen = numbers(recording, 1)
    assert (seen[:14], seen[-1]) == (list(range(14)), None)
    assert all(number in (row, None) for row, number in enumerate(seen))
    assert "camera b ends" in "".join(recording.notes)
    (tmp_path / "a.mp4").write_bytes((tmp_path / "a.mp4").read_bytes()[:1000])
    with pytest.raises(InputError, match=r"a\.mp4: it is truncated"):
        open_recording(tmp_path)


def test_a_missing_or_damaged_image_shifts_nothing(tmp_path):
    photograph(tmp_path / "a", range(8, 14))
    photograph(tmp_path / "b", [8, 9, 11, 12, 13], "frame_{:04}.png")
    (tmp_path / "a" / "12.jpg").write_bytes((tmp_path / "a" / "12.jpg").read_bytes()[:300])
    recording = open_recording(tmp_path)
    assert numbers(recording, 0) == [8, 9, 10, 11, None, 13]
    assert numbers(recording, 1) == [8, 9, None, 11, 12, 13]
    assert recording.notes == ("camera b lacks 1 of 6 frames, the first at 0.07 s",)
    assert next(recording.compressed(0)) == (tmp_path / "a" / "8.jpg").read_bytes()
    PIL.Image.fromarray(picture(0, (48, 64))).save(tmp_path / "a" / "14.jpg")
    with pytest.raises(InputError, match="48x64, and camera a starts at 64x48"):
        open_recording(tmp_path)


def test_motion_jpeg_is_passed_on_untouched(tmp_path):
    film(tmp_path / "a.avi", range(9), codec="mjpeg")
    film(tmp_path / "b.mp4", range(9))
    recording = open_recording(tmp_path)
    with av.open(tmp_path / "a.avi") as container:
        assert list(recording.compressed(0)) == [bytes(packet) for packet in container.demux() if packet.size]
    assert PIL.Image.open(BytesIO(next(recording.compressed(1, [5])))).getpixel((30, 30))[1] == pytest.approx(40, abs=2)


def test_a_table_of_timestamps_rules_however_it_was_saved(tmp_path):
    film(tmp_path / "cam_0.mp4", range(6))
    film(tmp_path / "cam_1.mp4", [0, 1, 4, 5])
    rows = [f"{k}, {c}, {100 + k / 10 + c / 1000}" for k in range(6) for c in (1, 0) if not (c and k in (2, 3))]
    table = tmp_path / "timestamps.csv"
    table.write_bytes("\r\n".join(["sync_index, cam_id, frame_time", *rows, ",,", ""]).encode("utf-8-sig"))
    recording = open_recording(tmp_path)
    assert (recording.fps, numbers(recording, 1)) == (pytest.approx(10), [0, 1, None, None, 4, 5])
    table.write_text("\n".join(["sync_index,cam_id,frame_time", *rows[:-1]]))
    with pytest.raises(InputError, match="5 rows for camera cam_0, which has 6"):
        open_recording(tmp_path)


def test_the_calibration_is_fitted_to_the_views_or_the_misfit_is_named(tmp_path):
    film(tmp_path / "cam_0.mp4", range(2))
    film(tmp_path / "cam_1.mp4", range(2), size=(128, 96))
    save_rig(rig_of("1", "spare", "0"), tmp_path / "rig.json")
    first, second = open_recording(tmp_path).rig.cameras
    assert (first.name, first.distortion[0], second.distortion[0]) == ("cam_0", 0.02, 0)
    assert second.matrix[0].tolist() == [160, 0, 63.5]
    assert open_recording(tmp_path, calibrated=False).rig is None
    with pytest.raises(InputError, match="camera cam_1 is not in the calibration"):
        open_recording(tmp_path, rig_of("cam_0"))
    with pytest.raises(InputError, match="camera cam_0 is 64x48 upright, and was calibrated at 48x64"):
        open_recording(tmp_path, rig_of("cam_0", "cam_1", size=(48, 64)))
    shutil.rmtree(tmp_path)
    with pytest.raises(InputError, match="no such file"):
        open_recording(tmp_path)


@pytest.mark.parametrize("seed", range(20))
def test_cameras_of_any_phase_with_jitter_and_gaps_keep_every_frame(seed):
    random = np.random.default_rng(seed)
    phases = [0, 0.5, *random.uniform(-0.5, 0.5, 3)]
    kept = [np.flatnonzero(random.random(300) > 0.03) for _ in phases]
    stamps = [(k + phase + random.uniform(-0.03, 0.03, len(k))) / 29.97 for k, phase in zip(kept, phases, strict=True)]
    times, given = group(stamps, common_period(stamps))
    assert np.diff(times) == pytest.approx(1 / 29.97, rel=0.08)
    for each, column in zip(stamps, given.T, strict=True):
        assert column[column >= 0].tolist() == list(range(len(each)))
        assert np.abs(each - times[column >= 0]).max() < 0.65 / 29.97


@pytest.mark.skipif(not FOOTAGE.exists(), reason="needs caliscope's footage")
def test_caliscope_footage_is_grouped_as_caliscope_grouped_it():
    recording = open_recording(FOOTAGE / "hands")
    assert (recording.numbers == np.arange(111)[:, None]).all()
    assert recording.names == recording.rig.names
