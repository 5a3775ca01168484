"""Videos of runs.

OpenGL is only ever loaded in a child process. A process can try just one back end, and a broken driver kills it.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

from bimanual_core.errors import BimanualError

GL_REMEDY = "Install a headless OpenGL (on Debian and Ubuntu: `apt install libegl1 libgl1 libgl1-mesa-dri libosmesa6`)"
_OFF = ("disable", "disabled", "off", "false", "0")
_PROBE_LIMIT_S, _VIDEO_LIMIT_S = 60, 1800


class RenderingError(BimanualError):
    """No OpenGL back end could do the work."""


def render_video(run: Path, output: Path, meshes: Path | None = None) -> None:
    """Renders a saved run. `meshes` is the maker's folder, without which the hands are their collision capsules."""
    _in_child([run, output, *([meshes] if meshes else [])], _VIDEO_LIMIT_S)


def working_backend() -> str:
    """The value of MUJOCO_GL with which a test picture comes out."""
    return _in_child([], _PROBE_LIMIT_S)


def _in_child(paths: list[Path], limit_s: float) -> str:
    wanted = os.environ.get("MUJOCO_GL", "").strip().lower()
    if wanted in _OFF:
        raise RenderingError(f"OpenGL is switched off by MUJOCO_GL={wanted}. Unset that variable.")
    backends = ["cgl", "glfw"] if sys.platform == "darwin" else ["egl", "osmesa", "glfw"]
    command = [sys.executable, "-P", "-m", __name__, *map(str, paths)]
    problems = []
    for backend in dict.fromkeys(filter(None, [wanted, *backends])):
        environment = os.environ | {"MUJOCO_GL": backend, "PYOPENGL_PLATFORM": ""}
        try:
            child = subprocess.run(command, env=environment, capture_output=True, timeout=limit_s, check=False)
        except (OSError, subprocess.TimeoutExpired) as error:
            problems.append(f"{backend}: {error if isinstance(error, OSError) else 'it hung'}")
            continue
        if child.returncode == 0:
            return backend
        problems.append(f"{backend}: {_last_words(child)}")
    raise RenderingError(f"rendering failed with every OpenGL back end ({'; '.join(problems)}). {GL_REMEDY}.")


def _last_words(child: subprocess.CompletedProcess[bytes]) -> str:
    if child.returncode < 0:
        return f"it crashed, {signal.strsignal(-child.returncode)}"
    lines = child.stderr.decode(errors="replace").strip().splitlines()
    return lines[-1][:160] if lines else f"exit status {child.returncode}"
