"""A real capture, with default settings, scored by a referee that shares no code with the product."""

import json
import subprocess
import sys

import pytest
from running import SHARED, run

CLIP, REFEREE = SHARED / "clips" / "taco_box_010", SHARED / "tools" / "referee.py"


@pytest.mark.slow
@pytest.mark.skipif(not (CLIP.is_dir() and REFEREE.is_file()), reason="needs the clips and the referee in ../shared")
def test_the_referee_passes_a_real_clip(tmp_path):
    done = run("transfer", CLIP, "-o", tmp_path, "--no-video")
    assert done.returncode == 0, done.stdout + done.stderr
    scored = subprocess.run([sys.executable, REFEREE, CLIP, tmp_path / CLIP.name], stdout=subprocess.PIPE, check=False)
    assert json.loads(scored.stdout)["pass"], scored.stdout
