"""Transfer clips with the command line and have a referee score each run (method: docs/benchmarks.md).

Finished clips are kept in OUTPUT/results.jsonl, so a rerun carries on where the last one stopped.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from bimanual_core.cache import cache_folder
from bimanual_core.clip_file import save_demonstration
from bimanual_core.examples import generate

COMMAND = [sys.executable, "-m", "bimanual"]


def transfer(clip: Path, output: Path, options: list[str]) -> tuple[dict[str, Any], float]:
    """The command's record and its CPU seconds, with compiled kernels but an empty object cache."""
    command = [*COMMAND, "transfer", str(clip), "-o", str(output), "--no-video", "--json", *options]
    with tempfile.TemporaryDirectory() as cache:
        Path(cache, "kernels").symlink_to(cache_folder() / "kernels")
        environment = os.environ | {"BIMANUAL_CACHE": cache}
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment) as process:
            usage = os.wait4(process.pid, 0)[2]
            return json.loads(process.communicate()[0]), usage.ru_utime + usage.ru_stime


def score(clip: Path, output: Path, referee: Path, options: list[str]) -> dict[str, Any]:
    record, cpu_s = transfer(clip, output, options)
    arms = ["--arms"] if "robustness" in record else []
    scored = subprocess.run([sys.executable, referee, clip, record["run"], *arms], stdout=subprocess.PIPE, check=False)
    verdict = json.loads(scored.stdout)
    own = {key: record.get(key) for key in ("verified", "failure", "seconds", "robustness")}
    return own | verdict | {"cpu_s": round(cpu_s, 1)}


def summary(rows: list[dict[str, Any]]) -> str:
    passed, cpu_s = [row for row in rows if row["pass"]], sum(row["cpu_s"] for row in rows)
    lines = [
        f"passed {len(passed)} of {len(rows)}",
        f"cost {cpu_s / sum(row['seconds'] for row in rows):.2f} CPU s for each second of clip",
        f"median cost {statistics.median(row['cpu_s'] / row['seconds'] for row in rows):.2f}",
        f"own verdict differs from the referee's on {sum(row['verified'] != row['pass'] for row in rows)}",
    ]
    if passed:
        lines.append(f"{cpu_s / sum(row['seconds'] for row in passed):.2f} CPU s for each second solved")
        lines.append(f"median shake {statistics.median(row['shake'] for row in passed):.2f}")
    if with_arms := [row for row in passed if row.get("robustness") is not None]:
        in_time = sum(row["verified"] and row["time_scale"] <= 3 for row in with_arms)
        lines.append(f"{in_time} also verified, at a slow-down of at most 3")
        lines.append(f"median slow-down {statistics.median(row['time_scale'] for row in with_arms):.2f}")
        lines.append(f"mean robustness {statistics.mean(row['robustness'] for row in with_arms):.2f}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `bimanual transfer`.")
    parser.add_argument("output", type=Path)
    parser.add_argument("--referee", type=Path, required=True)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--set", type=Path, help="a text file of clip names, which are folders in --clips")
    source.add_argument("--example", help="a built-in task, generated with seeds 0 to 19")
    parser.add_argument("--clips", type=Path, default=Path())
    parser.add_argument("--jobs", type=int, default=1, help="clips at a time")
    args, options = parser.parse_known_args()
    args.output.mkdir(parents=True, exist_ok=True)
    if args.example:
        clips = [args.output / "clips" / f"{args.example}_{seed}" for seed in range(20)]
        for seed, clip in enumerate(clips):
            save_demonstration(generate(args.example, seed), clip)
    else:
        clips = [args.clips / name for name in args.set.read_text().split()]
    with tempfile.TemporaryDirectory() as scratch:
        warm_up = [*COMMAND, "demo", "-o", scratch, "--no-video", "--planner", "none", *options]
        subprocess.run(warm_up, capture_output=True, check=False)
    with (args.output / "results.jsonl").open("a+") as results, ThreadPoolExecutor(args.jobs) as pool:
        results.seek(0)
        rows = [json.loads(line) for line in results]
        left = [clip for clip in clips if clip.name not in {row["clip"] for row in rows}]
        for done in as_completed(pool.submit(score, clip, args.output, args.referee, options) for clip in left):
            rows.append(row := done.result())
            print(json.dumps(row), file=results, flush=True)
            why = "" if row["pass"] else f"{row['failure']} {row['broken']}"
            print(
                f"{row['clip']:40} {'pass' if row['pass'] else 'FAIL'} {row['cpu_s'] / row['seconds']:6.2f} {why}",
                flush=True,
            )
    print(summary(rows))


if __name__ == "__main__":
    main()
