"""Runs the command line as a user does, and writes clips whose outcome needs no planner."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from bimanual_core.clip_file import save_demonstration
from bimanual_core.examples import generate
from bimanual_sim.rendering import RenderingError, working_backend

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "bimanual"]
CHEAP = ("--planner", "none", "--no-video", "--json")


def run(*arguments, cwd=None, **environment):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, check=False)


@contextmanager
def started(*arguments):
    """In a process group of its own, as under a shell, so that a signal can reach its children as Ctrl-C does."""
    # An ignored SIGINT is inherited, and a test runner in the background has one.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], text=True, process_group=0, **pipes) as process:
        signal.signal(signal.SIGINT, earlier)
        try:
            yield process
        finally:
            process.kill()


def records(stdout):
    return [json.loads(line, parse_constant=pytest.fail) for line in stdout.splitlines()]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def need_opengl():
    try:
        working_backend()
    except RenderingError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@cache
def _example():
    return generate("lift")


def write_clip(folder, rise=0.0, seconds=1.6, object_name="box"):
    """Still hands beside an object. At rest it is verified; if it rises by itself, no robot can follow."""
    example = _example()
    first = np.zeros(round(seconds * example.fps) + 1, int)
    pos = example.object_pos[first]
    pos[..., 2] += rise * np.clip(np.arange(len(first)) / example.fps - 0.5, 0, 1)[:, None]
    demo = replace(
        example,
        hands={side: points[first] for side, points in example.hands.items()},
        objects=(replace(example.objects[0], name=object_name),),
        object_pos=pos[:, :1],
        object_quat=example.object_quat[first, :1],
    )
    save_demonstration(demo, folder)
    return folder
