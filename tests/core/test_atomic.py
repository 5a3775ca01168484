import os
import signal
import subprocess
import sys

import pytest

from bimanual_core import atomic
from bimanual_core.atomic import MANIFEST, check_replaceable, staged_file, staged_folder
from bimanual_core.errors import InputError

KILLED_WRITER = """
import os, signal, sys
from bimanual_core import atomic

target, exchange = sys.argv[1], sys.argv[2] == "True"
if not exchange:
    atomic._exchange = lambda first, second: False

def write(countdown):
    def hook(event, arguments):
        nonlocal countdown
        if event == "open" or event.startswith(("os.", "shutil.", "ctypes.", "fcntl.")) and event != "os.kill":
            countdown -= 1
            if not countdown:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)
    with atomic.staged_folder(target) as staging:
        for name in "ab":
            (staging / name).write_text("new")

for line in sys.stdin:
    if not (child := os.fork()):
        write(int(line))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def write(target, kind="run", **files):
    with staged_folder(target, kind) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST]
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@pytest.mark.parametrize("exchange", [True, False], ids=["one rename", "two renames"])
def test_a_kill_before_any_file_operation_leaves_one_whole_result(tmp_path, exchange):
    run, seen = tmp_path / "run", set()
    command = [sys.executable, "-c", KILLED_WRITER, str(run), str(exchange)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        for countdown in range(1, 500):
            write(run, a="old", b="old")
            (run / "notes").write_text("mine")
            print(countdown, file=writer.stdin, flush=True)
            if not (status := int(writer.stdout.readline())):
                break
            assert status == -signal.SIGKILL
            # Between two renames the earlier result is under a hidden name, until the next writer puts it back.
            if not run.exists():
                seen.add("hidden")
                with pytest.raises(KeyboardInterrupt), staged_folder(run):
                    raise KeyboardInterrupt
            assert contents(run) in [{"a": age, "b": age, "notes": "mine"} for age in ("old", "new")]
            seen.add(contents(run)["a"])
    assert status == 0
    assert seen >= {"old", "new"}
    assert exchange or "hidden" in seen
    assert os.listdir(tmp_path) == ["run"]


def test_nothing_shows_until_the_block_succeeds(tmp_path):
    with pytest.raises(RuntimeError), staged_folder(tmp_path / "run") as staging:
        (staging / "a").write_text("new")
        assert not (tmp_path / "run").exists()
        raise RuntimeError
    assert os.listdir(tmp_path) == []


def test_our_old_files_go_and_a_users_files_stay(tmp_path):
    write(tmp_path / "run", a="old", stale="old", edited="old", **{"sub/stale": "old", "gone/stale": "old"})
    for name in ("notes", "sub/notes", "edited", "video.mp4", "video.kept-1.mp4"):
        (tmp_path / "run" / name).write_text(f"my {name}")
    (tmp_path / "run" / "link").symlink_to("nowhere")
    write(tmp_path / "run", a="new", edited="new", **{"video.mp4": "new"})
    assert contents(tmp_path / "run") == {
        **dict.fromkeys(["a", "edited", "video.mp4"], "new"),
        **{name: f"my {name}" for name in ("notes", "sub/notes", "video.kept-1.mp4")},
        "edited.kept-1": "my edited",
        "video.kept-2.mp4": "my video.mp4",
    }
    assert (tmp_path / "run" / "link").is_symlink()
    assert not (tmp_path / "run" / "gone").exists()


def test_other_folders_and_files_are_never_replaced(tmp_path):
    write(tmp_path / "saved clip", kind="clip", a="clip")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "clip.npz").write_text("clip")
    before = contents(tmp_path)
    for name in ("saved clip", "mine", "mine/clip.npz", "mine/clip.npz/run", "."):
        with pytest.raises(InputError):
            check_replaceable(tmp_path / name)
        with pytest.raises(InputError):
            write(tmp_path / name, a="new")
    assert contents(tmp_path) == before


def test_a_folder_that_appears_meanwhile_is_not_replaced(tmp_path):
    with pytest.raises(InputError, match="not empty"), staged_folder(tmp_path / "run"):
        (tmp_path / "run").mkdir()
        (tmp_path / "run" / "notes").write_text("mine")
    assert contents(tmp_path) == {"run/notes": "mine"}


def test_two_writers_do_not_disturb_each_other(tmp_path):
    with staged_folder(tmp_path / "run") as slow:
        (slow / "a").write_text("slow")
        write(tmp_path / "run", a="quick", b="quick")
    assert contents(tmp_path) == {"run/a": "slow"}


def test_links_long_names_and_file_systems_without_exchange(tmp_path, monkeypatch):
    monkeypatch.setattr(atomic, "_exchange", lambda first, second: False)
    (tmp_path / ("é" * 120)).mkdir()
    (tmp_path / "link").symlink_to("é" * 120)
    write(tmp_path / "link", a="new")
    assert (tmp_path / "link").is_symlink()
    assert contents(tmp_path / ("é" * 120)) == {"a": "new"}


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    with staged_file(tmp_path / "a") as file:
        file.write(b"old")
    with pytest.raises(RuntimeError), staged_file(tmp_path / "a") as file:
        file.write(b"new")
        raise RuntimeError
    assert contents(tmp_path) == {"a": "old"}
