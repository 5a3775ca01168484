"""Timing of the replay through real ROS processes, and how soon each fault stops it (method: docs/replay.md).

Needs rclpy. It talks over shared memory only, to mock devices and, with --ur, to stand-in UR controllers on loopback.
"""

import argparse
import os
import pickle
import sys
import tempfile
import time
from array import array
from collections import defaultdict
from contextlib import ExitStack, closing
from importlib import import_module
from itertools import takewhile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
BRINGUP = ROOT / "ros2_ws" / "src" / "bimanual_bringup"
PATHS = [str(BRINGUP), str(BRINGUP / "test"), str(ROOT / "tests" / "deployment")]
CELL, WAVE_S = "ur5e-xhand", 1.0


def timed_node(executable: str) -> None:
    """Runs a node as it is, noting when each tick begins and ends and each target that reaches a link."""
    from bimanual_deployment.mock import MockLink
    from bimanual_deployment.pacing import Pacer

    node, ticks, sends = import_module(f"bimanual_bringup.{executable}"), defaultdict(lambda: array("d")), array("d")
    wait, open_link = Pacer.wait, getattr(node, "open_link", None)

    def timed_wait(pacer: Pacer) -> None:
        times = ticks[pacer]
        times.append(time.monotonic())
        wait(pacer)
        times.append(time.monotonic())

    def timed_link(device, cell):
        link = (open_link if device.driver == "ur" and device.address else MockLink)(device, cell)
        send = link.send

        def timed_send(target):
            sends.extend((time.monotonic(), target[0]))
            send(target)

        link.send = timed_send
        return link

    Pacer.wait, node.MockLink, node.open_link = timed_wait, timed_link, timed_link
    node.main()
    loops = sorted(ticks, key=lambda pacer: pacer._sleep is not time.sleep)  # The targets', then the statuses'.
    Path(os.environ["TROUBLE"] + ".times").write_bytes(pickle.dumps([*(ticks[loop][1:] for loop in loops), sends]))


def delays(sends: np.ndarray, low: float, high: float, grid: np.ndarray) -> np.ndarray:
    """How late a device's targets were at these times, from the targets alone: the wave gives each one's moment."""
    times, share = sends[:, 0], np.clip((sends[:, 1] - low) / (high - low), 0, 1)
    phase = np.arccos(1 - 2 * share) / (2 * np.pi)
    since = (times - grid[0]) / WAVE_S
    moment = np.floor(since) + np.where(since % 1 < 0.5, phase, 1 - phase)
    return (WAVE_S * (since - moment))[np.searchsorted(times, grid, "right") - 1]


def measure_ticks(scratch: Path, seconds: float, manager: bool, ur: bool) -> None:
    from bimanual_bringup.settings import Settings
    from running_cell import RunningCell
    from synthetic_run import synthetic_run

    from bimanual_core.cells import load_cell
    from bimanual_core.execution_file import save_execution

    cell, cell_file = load_cell(CELL), CELL
    run = synthetic_run(cell, seconds, WAVE_S)
    save_execution(run, scratch / "run")
    with ExitStack() as stack:
        if ur:
            from stand_ins.ur_controller import UrController

            left, right = (stack.enter_context(UrController(position=list(q))) for q in cell.arms.home.reshape(2, 6))
            cell_file = str(scratch / "cell.yaml")
            Path(cell_file).write_text(
                f"version: 1\nextends: {CELL}\n"
                "hands: {left: {address: /mock/left}, right: {address: /mock/right}}\n"
                f"arms: {{left: {{address: {left.address}}}, right: {{address: {right.address}}}}}\n"
            )
            for arm in (left, right):
                os.sched_setscheduler(arm.process.pid, os.SCHED_FIFO, os.sched_param(40))
        hardware = "real" if ur else "mock"
        settings = Settings(str(scratch / "run"), cell_file, hardware, str(scratch / "logs"), direct=not manager)
        scripts = {executable: [__file__, "--node", executable] for executable in ("replay", "driver")}
        running = stack.enter_context(closing(RunningCell(settings, scratch, scripts)))
        import_module("bimanual_bringup.graph").raise_threads(but=os.getpid())
        running.start()
        if ur:
            running.call("go")
            running.reach("waiting")
            running.call("go")
        running.reach("task")
        running.until(lambda: running.replay.task_s > 0)
        began = running.replay.stamp - running.replay.task_s
        time.sleep(seconds)
        report = running.report(scratch / "logs")[0]
    if report["outcome"] != "completed":
        sys.exit(f"The replay did not complete: {report['fault']}")
    print(f"{'':12}{'ticks':>8}{'missed':>8}{'work, us: median':>18}{'99%':>8}{'largest':>9}")
    late, grid = [], np.arange(began, began + seconds, 0.002)
    for name, device in {"replay": None, **{device.name: device for device in cell.devices}}.items():
        *loops, sends = (np.array(values) for values in pickle.loads((scratch / f"{name}.times").read_bytes()))
        for label, times in zip((name, "  statuses"), loops, strict=True):
            ticks = times[: len(times) // 2 * 2].reshape(-1, 2)
            ticks = ticks[(ticks[:, 0] >= began) & (ticks[:, 0] < began + seconds)]
            missed = round(seconds / round(np.median(np.diff(ticks[:, 0])), 3)) - len(ticks)
            median, high, most = 1e6 * np.percentile(np.diff(ticks), [50, 99, 100])
            print(f"{label:12}{len(ticks):8}{missed:8}{median:18.0f}{high:8.0f}{most:9.0f}")
        if device:
            column = run.staging.targets[:, cell.joint_names.index(device.joint_names[0])]
            late.append(delays(sends.reshape(-1, 2), column.min(), column.max(), grid))
    away_from_turns = np.abs((grid - began) / WAVE_S % 0.5 - 0.25) < 0.18
    median, high, most = 1e3 * np.percentile(np.ptp(late, axis=0)[away_from_turns], [50, 99, 100])
    print(f"Between the four devices, ms: median {median:.2f}, 99% {high:.2f}, largest {most:.2f}")


def measure_stops(scratch: Path, repeats: int, manager: bool) -> None:
    import injections
    from bimanual_bringup.settings import Settings
    from running_cell import RunningCell
    from synthetic_run import synthetic_run

    from bimanual_core.cells import load_cell
    from bimanual_core.execution_file import save_execution

    save_execution(synthetic_run(load_cell(CELL), 20, period_s=8), scratch / "run")
    settings = Settings(str(scratch / "run"), CELL, "mock", str(scratch / "logs"), direct=not manager)
    faults = injections.FAULTS | ({"kill -9 of the controller manager": injections.KILLED_MANAGER} if manager else {})
    lines = [f"{'From injection to the last stop, ms':36}{'threshold':>10}{'median':>8}{'largest':>9}"]
    with closing(RunningCell(settings, scratch, injections.SCRIPTS)) as running:
        import_module("bimanual_bringup.graph").raise_threads(but=os.getpid())
        for name, injection in faults.items():
            threshold, times = 1e3 * injection.timeouts * settings.timeout, []
            for _ in range(repeats):
                times.append(threshold + 1e3 * injections.inject(running, injection, settings.timeout)[0])
                injections.recover(running, injection)
                injections.reset(running)
            lines.append(f"{name:36}{threshold:10.0f}{np.median(times):8.0f}{max(times):9.0f}")
        gap = running.guards["right_arm"].load.longest_gap_s
    print(*lines, f"Longest gap between ticks of the arm's driver that was never killed: {1e3 * gap:.0f} ms", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="?", choices=["ticks", "stops"], default="ticks")
    parser.add_argument("--seconds", type=int, default=60, help="of motion, for ticks")
    parser.add_argument("--repeats", type=int, default=5, help="of each fault, for stops")
    parser.add_argument("--manager", action="store_true", help="go through ros2_control's controller manager")
    parser.add_argument("--ur", action="store_true", help="drive the arms with ur_rtde, for ticks")
    parser.add_argument("--node", help=argparse.SUPPRESS)
    arguments = parser.parse_args(list(takewhile("--ros-args".__ne__, sys.argv[1:])))
    sys.path[:0] = PATHS
    if arguments.node:
        return timed_node(arguments.node)
    os.environ.update(import_module("running_cell").SHARED_MEMORY_ONLY)
    os.environ["PYTHONPATH"] = os.pathsep.join([str(BRINGUP), *filter(None, [os.environ.get("PYTHONPATH")])])
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.what == "ticks":
            return measure_ticks(Path(scratch), arguments.seconds, arguments.manager, arguments.ur)
        return measure_stops(Path(scratch), arguments.repeats, arguments.manager)


if __name__ == "__main__":
    main()
