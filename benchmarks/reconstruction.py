"""Renders clips as views, reconstructs them with the command line, and scores the results (docs/reconstruction.md).

Finished steps are kept in OUTPUT/results.jsonl, so a rerun carries on where the last one stopped.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from reconstruction_scores import poses, score_built, score_hands, score_scan, symmetries
from rendered_views import render_views
from scipy.spatial.transform import Rotation

from bimanual_core.cameras import load_rig
from bimanual_core.clip_file import load_demonstration, save_demonstration
from bimanual_core.demonstration import Demonstration

COMMAND = [sys.executable, "-m", "bimanual"]
STEPS = ("scan", "built", "donic", "transfer")
MEANS = ("joints_mm", "framed_mm", "object_mm", "object_deg", "raw_deg", "f5")


def run(*arguments: object) -> dict[str, Any]:
    """The command's record, with its CPU seconds and peak memory."""
    with subprocess.Popen([*COMMAND, *map(str, arguments), "--json", "--quiet"], stdout=subprocess.PIPE) as process:
        usage = os.wait4(process.pid, 0)[2]
        record = json.loads(process.communicate()[0] or "{}")
    return record | {"cpu_s": usage.ru_utime + usage.ru_stime, "peak_mb": usage.ru_maxrss / 1024}


def reconstruct(folder: Path, step: str) -> dict[str, Any]:
    """`scan` pays for the masks and the hands, which the other steps then find in the cache."""
    (box,) = json.loads((folder / "prompts.json").read_text())["boxes"].values()
    options = [] if step == "built" else ["--mesh", folder / "truth" / "meta.json"]
    options += ["--preset", "donic"] * (step == "donic") + ["--no-video"] * (step != "scan")
    record = run("reconstruct", folder / "views", "-o", folder / step, "--object", ",".join(map(str, box)), *options)
    row = {key: record.get(key) for key in ("usable", "problem", "seen", "seconds", "cpu_s", "peak_mb")}
    if not row["usable"]:
        return row
    found, true = load_demonstration(folder / step), load_demonstration(folder / "truth")
    hands = score_hands(found, true, load_rig(folder / "views" / "rig.json"))
    return row | (score_built if step == "built" else score_scan)(found, true) | hands


def transfer(folder: Path, referee: Path) -> dict[str, Any]:
    """Both runs are judged against the true object motion."""
    tracked = {}
    for name in ("truth", "scan"):
        record = run("transfer", folder / name, "-o", folder / "runs", "--no-video")
        tracked[f"{name}_tracked"] = False
        if "run" in record:
            save_demonstration(as_started(folder / "truth", folder / name), judge := folder / f"{name}_judge")
            verdict = subprocess.run(
                [sys.executable, referee, judge, record["run"]], stdout=subprocess.PIPE, check=False
            )
            tracked[f"{name}_tracked"] = json.loads(verdict.stdout)["tracked"]
    return tracked


def as_started(truth: Path, clip: Path) -> Demonstration:
    """The true motion, with a symmetric scan turned to the one of its equivalent poses that the clip has."""
    true = load_demonstration(truth)
    placed = poses(true) @ np.linalg.inv(symmetries(load_demonstration(clip), true))
    quat = Rotation.from_matrix(placed[..., :3, :3]).as_quat(scalar_first=True)
    return replace(true, object_pos=placed[..., :3, 3], object_quat=quat)


def summary(rows: list[dict[str, Any]]) -> str:
    lines = []
    for step in STEPS:
        if not (done := [row for row in rows if row["step"] == step]):
            continue
        if step == "transfer":
            counts = (sum(row[f"{name}_tracked"] for row in done) for name in ("scan", "truth"))
            lines.append("transfer: {} tracked, and {} from the true clips, of {}".format(*counts, len(done)))
            continue
        good = [row for row in done if row["usable"]]
        keys = [key for key in MEANS if good and key in good[0]]
        means = ", ".join(f"{key} {np.mean([row[key] for row in good]):.2f}" for key in keys)
        cost = sum(row["cpu_s"] for row in good) / max(sum(row["seconds"] for row in good), 1e-9)
        lines.append(f"{step}: {len(good)} of {len(done)} usable; {means}; {cost:.1f} CPU s a second")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--set", type=Path, required=True, help="a text file of clip names, which are folders in --clips"
    )
    parser.add_argument("--clips", type=Path, default=Path())
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=["scan", "built", "transfer"])
    parser.add_argument("--referee", type=Path, help="for the transfer step")
    parser.add_argument("--seconds", type=float, default=8.0)
    args = parser.parse_args()
    if "transfer" in args.steps and not args.referee:
        parser.error("the transfer step needs --referee")
    args.output.mkdir(parents=True, exist_ok=True)
    with (args.output / "results.jsonl").open("a+") as results:
        results.seek(0)
        rows = [json.loads(line) for line in results]
        for step, name in product(args.steps, args.set.read_text().split()):
            if any(row["clip"] == name and row["step"] == step for row in rows):
                continue
            if not (folder := args.output / name).exists():
                shutil.rmtree(partial := args.output / f".{name}", ignore_errors=True)
                render_views(args.clips / name, partial, seconds=args.seconds)
                partial.rename(folder)
            scores = transfer(folder, args.referee) if step == "transfer" else reconstruct(folder, step)
            rows.append({"clip": name, "step": step} | scores)
            for file in (results, sys.stdout):
                print(json.dumps(rows[-1]), file=file, flush=True)
    print(summary(rows))


if __name__ == "__main__":
    main()
