import json
from collections.abc import Mapping
from dataclasses import is_dataclass, replace

import numpy as np
import pytest
from clip_factory import carry, moved, perfect_rollout, reference_of

from bimanual_core.atomic import staged_folder
from bimanual_core.errors import InputError
from bimanual_core.execution import Execution, Failure
from bimanual_core.execution_file import load_execution, save_execution
from bimanual_core.reference_file import load_reference, save_reference

FILES = ["scene.xml", "controls.npz", "reference.npz", "states.npz", "execution.json"]


def assert_same(got, wanted):
    if is_dataclass(wanted):
        assert_same(vars(got), vars(wanted))
    elif isinstance(wanted, Mapping):
        assert list(got) == list(wanted)
        assert_same(tuple(got.values()), tuple(wanted.values()))
    elif isinstance(wanted, tuple):
        for pair in zip(got, wanted, strict=True):
            assert_same(*pair)
    elif isinstance(wanted, np.ndarray):
        np.testing.assert_allclose(got, wanted, rtol=0, atol=0, strict=True)
    else:
        assert got == wanted


def execution(seed=0):
    rng = np.random.default_rng(seed)
    demo = moved(carry(10.0, lid=rng.uniform(1, 4) if seed % 2 else None), rng.normal(size=3))
    if seed % 3:
        demo = replace(demo, name="thé à deux", hands={"left": -demo.hands["right"], **demo.hands})
    reference = reference_of(demo)
    rollout = replace(perfect_rollout(reference), qpos=rng.normal(size=(41, 7)))
    failure = Failure(rng.random(), "base", "40° off") if seed % 2 else None
    settings = {"robot": "wuji", "seed": np.int64(seed), "noise": rng.random()}
    scene = '<mujoco model="é">\r\n</mujoco>'
    return Execution(reference, scene, rng.normal(size=7), rng.normal(size=(41, 26)), rollout, failure, "C", settings)


@pytest.mark.parametrize("seed", range(4))
def test_a_run_reads_back_exactly(tmp_path, seed):
    save_execution(execution(seed), tmp_path / "run")
    assert_same(load_execution(tmp_path / "run"), execution(seed))
    with np.load(tmp_path / "run" / "controls.npz") as controls:
        assert_same(dict(controls), {"ctrl": execution(seed).ctrl, "qpos0": execution(seed).qpos0})


def test_a_run_can_be_staged_with_its_report(tmp_path):
    save_execution(execution(0), tmp_path / "run")
    with staged_folder(tmp_path / "run") as staging:
        save_execution(execution(1), staging)
        (staging / "report.html").write_text("")
        assert load_execution(tmp_path / "run").verified
    assert not load_execution(tmp_path / "run").verified
    assert {path.name for path in (tmp_path / "run").glob("[!.]*")} == {*FILES, "report.html"}


@pytest.mark.parametrize("name", FILES)
def test_a_missing_or_truncated_file_is_named(tmp_path, name):
    save_execution(execution(), tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-8])
    with pytest.raises(InputError, match=f"{name}: it is truncated"):
        load_execution(tmp_path)
    (tmp_path / name).unlink()
    with pytest.raises(InputError, match=f"{name}: the file is missing"):
        load_execution(tmp_path)


@pytest.mark.parametrize(("change", "cause"), [({"version": 2}, "version 2"), ({"verified": False}, "disagree")])
def test_a_newer_or_inconsistent_summary_is_refused(tmp_path, change, cause):
    save_execution(execution(), tmp_path)
    path = tmp_path / "execution.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        load_execution(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"header": np.array('{"version": 2}')}, "version 2"),
        ({"header": np.array({"version": 1})}, "pickle"),
        ({"right_joints": np.zeros((41, 12))}, "right_joints must be"),
    ],
)
def test_a_newer_or_inconsistent_reference_is_refused(tmp_path, change, cause):
    save_reference(execution().reference, tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as arrays:
        np.savez(tmp_path / "b.npz", **dict(arrays) | change)
    with pytest.raises(InputError, match=cause):
        load_reference(tmp_path / "b.npz")
