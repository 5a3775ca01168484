import json
import subprocess
import sys

import pytest
from running import SHARED, records, run, write_clip

import bimanual
from bimanual_deployment import approach

REFEREE = SHARED / "tools" / "referee.py"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arms")
    (folder / "my lab.yaml").write_text("extends: ur5e-wuji\ntable: {yaw: !degrees 10}\nobject_mass_kg: {jar: 0.15}\n")
    done = run("demo", "--robot", folder / "my lab.yaml", "-o", folder, "--no-video", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    return folder, records(done.stdout)[0]


def test_a_run_on_a_cell_file_says_where_the_objects_go(demo):
    folder, record = demo
    page = (folder / "tool_0" / "report.html").read_text(encoding="utf-8")
    assert (record["robot"], record["time_scale"]) == ("my lab", 1.0)
    assert 0 < record["robustness"] <= 1
    assert [line.partition(":")[0] for line in record["placement"]] == ["brush", "jar"]
    assert all(line in page for line in record["placement"])


@pytest.mark.skipif(not REFEREE.is_file(), reason="needs the referee in ../shared")
def test_the_referee_passes_a_run_with_arms(tmp_path):
    result = bimanual.demo("lift", tmp_path, robot="rby1-xhand", video=False, quiet=True)
    scored = subprocess.run(
        [sys.executable, REFEREE, result.source, result.run, "--arms"], stdout=subprocess.PIPE, check=False
    )
    assert result.verified
    assert json.loads(scored.stdout)["pass"], scored.stdout


def test_a_start_with_no_approach_is_not_verified(tmp_path, monkeypatch):
    def walled_in(*_):
        raise approach.NoPathError("a wall is in the way")

    clip = write_clip(tmp_path / "still")
    assert bimanual.transfer(clip, tmp_path / "free", robot="ur5e-xhand", video=False, quiet=True).verified
    monkeypatch.setattr(approach, "plan_move", walled_in)
    failure = bimanual.transfer(
        clip, tmp_path / "walled", robot="ur5e-xhand", video=False, quiet=True
    ).execution.failure
    assert "cannot be approached from home (a wall is in the way)" in failure.cause
