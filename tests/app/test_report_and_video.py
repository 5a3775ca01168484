"""What a run gives a person to look at."""

import re
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from running import SHARED, need_opengl, records, run, write_clip

import bimanual
from bimanual_core.video import write_video


def decode(path):
    with av.open(path) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.pix_fmt, stream.average_rate) == ("h264", "yuv420p", 25)
        return np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(stream)], dtype=int)


def test_a_video_file_gives_its_frames_back(tmp_path):
    frames = np.broadcast_to(np.array([[200, 30, 30], [30, 200, 30], [30, 30, 200]], np.uint8), (32, 48, 3, 3))
    frames = np.ascontiguousarray(frames.transpose(2, 0, 1, 3))
    write_video(frames, tmp_path / "colours.mp4", 25)
    np.testing.assert_allclose(decode(tmp_path / "colours.mp4"), frames, atol=6)


def test_the_report_is_self_contained_escaped_and_marks_the_failure(tmp_path):
    clip = write_clip(tmp_path / "<img src=x> $cup", rise=0.2, object_name="<script>&")
    result = bimanual.transfer(clip, tmp_path / "out", planner="none", video=False)
    page = (result.run / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"<img|<script|https?:|url\(", page)
    assert "&lt;img src=x&gt; $cup" in page
    assert f"Failed at {result.execution.failure.time:.2f} s. &lt;script&gt;&amp;: never lifted" in page
    charts = [ElementTree.fromstring(chart) for chart in re.findall(r"<svg.*?</svg>", page)]
    assert len(charts) == 7  # Position, rotation, and the busiest joint; contacts and joints for each hand.
    assert "worst 20." in charts[0].get("aria-label")
    # The position error crosses its limit on the line that marks the failure.
    x, y = np.array([point.split(",") for point in charts[0].find("polyline").get("points").split()], float).T
    limit, mark = (re.findall(r"[\d.]+", charts[0].find(f"path[@class='{n}']").get("d")) for n in ("limit", "mark"))
    assert x[np.argmax(y <= float(limit[1]))] == pytest.approx(float(mark[0]), abs=6)


def test_the_video_shows_the_robot_the_human_and_both_objects(tmp_path):
    need_opengl()
    result = bimanual.transfer(write_clip(tmp_path / "rises", rise=0.2), tmp_path / "out", planner="none")
    assert (result.video, result.notes) == (result.run / "video.mp4", ())
    frames = decode(result.video)
    assert frames.shape == (41, 480, 720, 3)
    red, green, blue = frames[-1, 50:-30].transpose(2, 0, 1)  # Between the captions.
    simulated = (red > green + 35) & (green > blue + 35)
    demonstrated = (blue > red + 40) & (green > red + 20)
    human, robot = (red > green + 80) & (blue > green + 15), np.minimum(red, blue) > 170
    assert min(pixels.sum() for pixels in (simulated, demonstrated, human, robot)) > 200
    assert np.nonzero(demonstrated)[0].mean() < np.nonzero(simulated)[0].mean() - 40


@pytest.mark.skipif(not (SHARED / "robots").is_dir(), reason="needs the makers' files in ../shared/robots")
def test_the_makers_meshes_change_the_video_but_not_the_physics(tmp_path):
    need_opengl()
    clip = write_clip(tmp_path / "cup", seconds=0.6)
    plain = bimanual.transfer(clip, tmp_path / "plain", planner="none")
    dressed = bimanual.transfer(clip, tmp_path / "dressed", planner="none", meshes=SHARED / "robots" / "wuji")
    assert plain.execution.scene_xml == dressed.execution.scene_xml
    assert 0.001 < (np.abs(decode(plain.video) - decode(dressed.video)) > 40).mean() < 0.1


def test_a_back_end_that_does_not_work_is_passed_over(monkeypatch):
    need_opengl()
    monkeypatch.setenv("MUJOCO_GL", "nonsense")
    check = records(run("doctor", "--json").stdout)[-1]
    assert (check["name"], check["ok"]) == ("OpenGL", True)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("raise ImportError('no GL library')", "no GL library"), ("import os; os.kill(os.getpid(), 9)", "it crashed")],
)
def test_without_opengl_the_run_is_whole_and_says_why_it_has_no_video(tmp_path, fault, cause):
    for module in ("OpenGL", "glfw"):
        (tmp_path / f"{module}.py").write_text(fault)
    clip, broken = write_clip(tmp_path / "cup"), {"PYTHONPATH": str(tmp_path), "MUJOCO_GL": "egl"}
    done = run("transfer", clip, "-o", tmp_path / "out", "--planner", "none", "--json", **broken)
    (record,) = records(done.stdout)
    assert (done.returncode, record["verified"], record["video"]) == (0, True, None)
    assert re.search(f"cup has no video: .*{cause}.*apt install", done.stderr)
    assert "cup has no video" in (tmp_path / "out" / "cup" / "report.html").read_text(encoding="utf-8")
    assert not list((tmp_path / "out").rglob("*mp4*"))
