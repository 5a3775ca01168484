"""The package works when installed away from the checkout, with only the dependencies that it declares."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from running import ROOT

pytestmark = pytest.mark.slow


def call(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_a_new_installation_runs_the_demo(tmp_path, kind):
    if kind == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path)
        (package,) = tmp_path.glob("bimanual-*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("the source is not a git checkout")
    venv = tmp_path / "venv"
    call(sys.executable, "-m", "venv", venv, cwd=tmp_path)
    call(venv / "bin" / "pip", "install", "--no-compile", "-c", ROOT / "requirements.txt", package, cwd=tmp_path)
    assert str(venv) in call(venv / "bin" / "python", "-c", "import bimanual; print(bimanual.__file__)", cwd=tmp_path)
    record = json.loads(call(venv / "bin" / "bimanual", "demo", "--json", cwd=tmp_path))
    assert record["verified"]
    assert record["video"] or not os.environ.get("CI"), record["notes"]
    assert (tmp_path / record["run"] / "report.html").is_file()
    shutil.rmtree(venv)  # pytest keeps its last folders, and this one is large.
