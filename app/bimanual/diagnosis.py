"""`doctor`: what is installed, what is missing and how to get it. It has to run when the rest cannot."""

import platform
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib import metadata

from bimanual.cores import usable_cores
from bimanual_sim.rendering import RenderingError, working_backend

_MODULES = {
    "ai-edge-litert": "ai_edge_litert.interpreter",
    "libigl": "igl",
    "opencv-python-headless": "cv2",
    "pillow": "PIL.Image",
    "pyyaml": "yaml",
}
_OPTIONAL = {
    "ai-edge-litert": "hand tracking",
    "av": "videos",
    "mcap": "takes and replay logs",
    "ompl": "robots with arms",
    "opencv-python-headless": "cameras",
    "pillow": "videos",
    "viser": "`bimanual view`",
}


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    required: bool
    """Whether `transfer` cannot run without it."""
    detail: str
    """What was found, or what is wrong and how to mend it."""

    def __str__(self) -> str:
        return f"{'ok' if self.ok else 'MISSING' if self.required else 'missing':8}{self.name:13} {self.detail}"


def doctor() -> list[Check]:
    machine = f"{platform.python_version()} on {platform.system()} {platform.machine()}, {usable_cores()} usable cores"
    packages = [_package(requirement) for requirement in metadata.requires("bimanual") or [] if ";" not in requirement]
    own = Check("bimanual", ok=True, required=True, detail=metadata.version("bimanual"))
    return [own, Check("python", ok=True, required=True, detail=machine), *packages, _cache(), _opengl()]


def _package(requirement: str) -> Check:
    name = re.split(r"[^\w-]", requirement)[0]
    # In a child, since a binary package that does not fit this machine can crash its importer.
    code = f"import os; os.environ['MUJOCO_GL'] = 'disable'; import {_MODULES.get(name, name)}"
    code += f"; from importlib.metadata import version; print(version({name!r}))"
    child = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, check=False)
    detail = child.stdout.strip()
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2] or "importing it crashes"
        need = f"Needed for {_OPTIONAL[name]}. " if name in _OPTIONAL else ""
        detail = f"{cause}. {need}Run `{sys.executable} -m pip install --force-reinstall '{requirement}'`."
    return Check(name, child.returncode == 0, name not in _OPTIONAL, detail)


def _cache() -> Check:
    try:
        from bimanual_core.cache import cache_folder

        cache_folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_folder()).close()
    except (ImportError, OSError) as error:
        detail = f"{error}. Set BIMANUAL_CACHE to a folder that you can write to, or each run repeats slow work."
        return Check("cache", ok=False, required=False, detail=detail)
    return Check("cache", ok=True, required=False, detail=str(cache_folder()))


def _opengl() -> Check:
    try:
        return Check("OpenGL", ok=True, required=False, detail=f"{working_backend()}, for videos")
    except RenderingError as error:
        return Check("OpenGL", ok=False, required=False, detail=f"Runs will have no video: {error}")
