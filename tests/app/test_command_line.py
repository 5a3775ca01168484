"""The commands from the outside: output, exit statuses and messages."""

import json
import re
import shutil

import mujoco
import numpy as np
import pytest
from running import CHEAP, ROOT, SHARED, contents, records, run, write_clip

import bimanual
from bimanual_core.clip_file import load_demonstration
from bimanual_core.examples import EXAMPLES, generate
from bimanual_core.hands import BUILT_IN, load_hand
from bimanual_core.hands.description import DATA
from bimanual_sim.planning.presets import PLANNERS
from bimanual_sim.retargeting import OBJECTIVES

DOCS = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")


def test_help_loads_no_numpy():
    done = run("--help", PYTHONPROFILEIMPORTTIME="1")
    assert done.returncode == 0
    assert "bimanual.cli" in done.stderr
    assert "numpy" not in done.stderr


@pytest.mark.parametrize("command", ["demo", "transfer", "view", "doctor", "add-hand"])
def test_every_command_is_a_function_and_every_option_is_documented(command):
    assert callable(getattr(bimanual, command.replace("-", "_")))
    for option in set(re.findall(r"--[a-z-]+", run(command, "--help").stdout)) - {"--help"}:
        assert option in DOCS


def test_help_names_every_preset():
    text = run("demo", "--help").stdout
    assert [name for name in (*PLANNERS, *OBJECTIVES, *BUILT_IN, *EXAMPLES) if name not in text] == []


def test_a_verified_run_exits_0_and_replays_in_plain_mujoco(tmp_path):
    clip = write_clip(tmp_path / "my clips" / "boîte à thé")
    done = run("transfer", clip, "-o", "out", *CHEAP, cwd=tmp_path, MUJOCO_GL="nonsense")
    (record,) = records(done.stdout)
    assert (done.returncode, record["clip"], record["verified"], record["failure"]) == (0, clip.name, True, None)
    assert (record["screening"], record["SR"], record["Comp"], record["egomatrix_success"]) == ("F", 1, 1, True)
    assert record["cost"] == pytest.approx(record["cpu_s"] / 1.6, abs=1e-3)
    assert [key for key in record if f"`{key}`" not in DOCS] == []
    assert f"{clip.name}: preparing" in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my clips", "out"]
    folder = tmp_path / "out" / clip.name
    assert tmp_path / record["run"] == folder
    model, controls = mujoco.MjModel.from_xml_path(str(folder / "scene.xml")), np.load(folder / "controls.npz")
    data = mujoco.MjData(model)
    data.qpos = controls["qpos0"]
    for row in controls["ctrl"]:
        data.ctrl = row
        mujoco.mj_step(model, data)
    assert data.body("box").xpos == pytest.approx(load_demonstration(clip).object_pos[-1, 0], abs=0.003)


def test_a_failed_run_exits_1_and_says_when_what_and_why(tmp_path):
    clip = write_clip(tmp_path / "rises", rise=0.2)
    done = run("transfer", clip, "-o", tmp_path / "out", "--planner", "none", "--no-video", "--quiet")
    assert (done.returncode, done.stderr) == (1, "")
    assert re.match(r"rises: FAILED at (0\.9|1\.0)\d s, box: never lifted", done.stdout)
    assert (tmp_path / "out" / "rises" / "controls.npz").is_file()


def test_a_bad_clip_exits_2_and_does_not_stop_the_others(tmp_path):
    broken, good = write_clip(tmp_path / "broken"), write_clip(tmp_path / "good")
    (broken / "clip.npz").write_bytes((broken / "clip.npz").read_bytes()[:200])
    done = run("transfer", broken, write_clip(tmp_path / "rises", rise=0.2), good, "-o", tmp_path / "out", *CHEAP)
    bad, failed, verified = records(done.stdout)
    assert (done.returncode, bad["verified"], failed["verified"], verified["verified"]) == (2, False, False, True)
    assert failed["failure"]["object"] == "box"
    assert f"{broken / 'clip.npz'}: it is truncated" in bad["error"]
    assert done.stderr.count(bad["error"]) == 1
    assert "Traceback" not in done.stderr
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["good", "rises"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("transfer clip -o out --robot shadow", "shadow: there is no such robot or file. Use wuji, xhand"),
        ("transfer clip -o out --planner best", "Choose one of default, plain, none"),
        ("transfer clip -o out --seed -1", "seed -1: it is out of range"),
        ("transfer clip -o out --threads 0", "threads 0: it is out of range"),
        ("transfer clip -o out --meshes clip", "clip: it holds no URDF"),
        ("transfer clip -o .", "clip: this folder is not empty and is not an earlier run"),
        ("transfer clip -o clip/meta.json", "no folder can be made in"),
        ("transfer clip", "required: -o"),
        ("demo juggle", "juggle: there is no such example"),
        ("view nowhere", "nowhere: there is no such file or folder"),
        ("view clip --port 70000", "port 70000: it is out of range"),
        ("add-hand absent.toml -o hand.json", "absent.toml"),
    ],
)
def test_unusable_input_exits_2_before_any_work(tmp_path, arguments, message):
    write_clip(tmp_path / "clip")
    before = contents(tmp_path)
    done = run(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert "preparing" not in done.stderr
    assert contents(tmp_path) == before


def test_demo_transfers_the_clip_that_it_saves(tmp_path):
    (record,) = records(run("demo", "lift", "--seed", 1, "--robot", "xhand", *CHEAP, cwd=tmp_path).stdout)
    assert (record["source"], record["run"], record["robot"]) == ("runs/clips/lift_1", "runs/lift_1", "xhand")
    saved = load_demonstration(tmp_path / record["source"])
    np.testing.assert_allclose(saved.hands["left"], generate("lift", 1).hands["left"], atol=1e-6)


def test_doctor_finds_every_required_package():
    done = run("doctor", "--json")
    checks = {check["name"]: check for check in records(done.stdout)}
    assert done.returncode == 0
    assert checks["mujoco"] == {"name": "mujoco", "ok": True, "required": True, "detail": mujoco.__version__}


def test_a_broken_package_is_named_with_its_remedy(tmp_path):
    (tmp_path / "numba.py").write_text("raise ImportError('numba does not fit this NumPy')")
    done = run("doctor", PYTHONPATH=str(tmp_path))
    assert done.returncode == 1
    assert re.search(r"MISSING numba .*does not fit this NumPy.*pip install", done.stdout)
    done = run("demo", cwd=tmp_path, PYTHONPATH=str(tmp_path))
    assert done.returncode == 1
    assert done.stderr.endswith("Run `bimanual doctor`.\n")


@pytest.mark.skipif(not (SHARED / "robots").is_dir(), reason="needs the makers' files in ../shared/robots")
def test_an_added_hand_can_be_transferred_to(tmp_path):
    for entry in (SHARED / "robots" / "xhand").iterdir():
        (tmp_path / entry.name).symlink_to(entry)
    shutil.copy(DATA / "xhand.toml", tmp_path / "mine.toml")
    done = run("add-hand", "mine.toml", "-o", "mine.json", "--json", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)) == (0, {"hand": "mine.json"})
    assert load_hand(tmp_path / "mine.json", "left").joint_names == load_hand("xhand", "left").joint_names
    done = run("transfer", write_clip(tmp_path / "clip"), "-o", "out", "--robot", "mine.json", *CHEAP, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
