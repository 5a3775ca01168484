"""No run is lost: not to a namesake, a failed rerun, a defect or an interruption."""

import os
import signal

import pytest
from running import contents, need_opengl, started, write_clip

import bimanual
from bimanual_core.execution_file import load_execution
from bimanual_sim import transfer as pipeline

CHEAP = {"planner": "none", "video": False}


def test_clips_of_one_name_keep_their_own_runs(tmp_path):
    first, second = write_clip(tmp_path / "a" / "cup"), write_clip(tmp_path / "b" / "cup", seconds=1)
    results = list(bimanual.transfer_many([first, second], tmp_path / "out", **CHEAP))
    assert [result.run.name for result in results] == ["cup", "cup-2"]
    assert "cup-2" in results[1].notes[0]
    assert bimanual.transfer(second, tmp_path / "out", **CHEAP).run.name == "cup-2"
    assert load_execution(tmp_path / "out" / "cup").reference.demonstration.seconds == pytest.approx(1.6)


def test_copies_in_one_command_keep_their_own_runs_but_a_moved_clip_replaces_its_run(tmp_path):
    clips = [write_clip(tmp_path / folder / "cup") for folder in "abc"]
    assert [r.run.name for r in bimanual.transfer_many(clips[:2], tmp_path / "out", **CHEAP)] == ["cup", "cup-2"]
    assert bimanual.transfer(clips[2], tmp_path / "out", seed=5, **CHEAP).run.name == "cup"
    assert load_execution(tmp_path / "out" / "cup").settings["seed"] == 5


def test_a_failed_rerun_leaves_the_verified_run(tmp_path):
    clip, out = tmp_path / "cup", tmp_path / "out"
    assert bimanual.transfer(write_clip(clip, rise=0.2), out, **CHEAP).run == out / "cup"
    assert bimanual.transfer(write_clip(clip), out, **CHEAP).run == out / "cup"
    before = contents(out / "cup")
    for _ in range(2):
        failed = bimanual.transfer(write_clip(clip, rise=0.2), out, **CHEAP)
        assert (failed.verified, failed.run) == (False, out / "cup.failed")
        assert "is kept" in failed.notes[0]
    assert contents(out / "cup") == before


def test_a_defect_on_one_clip_does_not_stop_the_next(tmp_path, monkeypatch):
    real = pipeline.transfer
    monkeypatch.setattr(pipeline, "transfer", lambda clip, *a, **k: 1 / 0 if clip.name == "a" else real(clip, *a, **k))
    first, second = bimanual.transfer_many([write_clip(tmp_path / name) for name in "ab"], tmp_path / "out", **CHEAP)
    assert "ZeroDivisionError" in first.record()["error"]
    assert second.verified


@pytest.mark.parametrize(
    ("stage", "number"),
    [("planning", signal.SIGINT), ("rendering", signal.SIGINT), ("rendering", signal.SIGTERM)],
)
def test_an_interrupted_run_leaves_the_earlier_one_and_nothing_else(tmp_path, stage, number):
    if stage == "rendering":
        need_opengl()
    clip, out = write_clip(tmp_path / "cup", seconds=10), tmp_path / "out"
    bimanual.transfer(clip, out, **CHEAP)
    before = contents(out)
    planner = "plain" if stage == "planning" else "none"
    with started("transfer", clip, clip, "-o", out, "--planner", planner, "--json") as process:
        assert any(stage in line for line in process.stderr)
        os.killpg(process.pid, number)
        stdout, stderr = process.communicate(timeout=60)
    assert (process.returncode, stdout) == (128 + number, "")
    assert "interrupted" in stderr
    assert "Traceback" not in stderr
    assert contents(out) == before
