"""`transfer` and `demo`: from clip folders to run folders."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from bimanual import destinations
from bimanual.cores import usable_cores
from bimanual.options import Options
from bimanual.progress import Progress
from bimanual.report import write_report
from bimanual.results import REPORT, VIDEO, Rejected, Result
from bimanual_core.arrays import Floats
from bimanual_core.atomic import check_replaceable, staged_folder
from bimanual_core.cell import Cell
from bimanual_core.clip_file import load_demonstration, save_demonstration
from bimanual_core.demonstration import Demonstration
from bimanual_core.execution import Failure
from bimanual_core.execution_file import save_execution
from bimanual_core.hands import load_hand
from bimanual_core.metrics import donic_metrics, egomatrix_success
from bimanual_sim import transfer as pipeline
from bimanual_sim.rendering import RenderingError, render_video


def transfer(clip: Path | str, output: Path | str, **options: Any) -> Result:
    """Transfers a keypoint clip into `output/<clip name>`. The options are the fields of `options.Options`.

    A failed transfer is a Result too. Input that cannot be used raises InputError.
    """
    return _transfer(Path(clip), Path(output), Options(**options), set())


def transfer_many(clips: Iterable[Path | str], output: Path | str, **options: Any) -> Iterator[Result | Rejected]:
    """Transfers each clip as it is asked for. One that cannot be used does not stop the others."""
    checked = Options(**options)
    taken: set[Path] = set()
    for clip in map(Path, clips):
        try:
            yield _transfer(clip, Path(output), checked, taken)
        except Exception as error:
            # Compiled code hands on a Ctrl-C as the cause of a SystemError.
            if isinstance(interrupt := error.__cause__ or error.__context__, KeyboardInterrupt):
                raise interrupt from None
            yield Rejected(clip, error)


def demo(name: str = "tool", output: Path | str = "runs", **options: Any) -> Result:
    """Generates an example, saves it as `output/clips/<name>_<seed>`, and transfers that clip."""
    from bimanual_core.examples import generate

    checked = Options(**options)
    clip = Path(output, "clips", f"{name}_{checked.seed}")
    save_demonstration(generate(name, checked.seed), clip)
    return _transfer(clip, Path(output), checked, set())


def _transfer(source: Path, output: Path, options: Options, taken: set[Path]) -> Result:
    wall, cpu = time.perf_counter(), time.process_time()
    clip = load_demonstration(source)
    origin = destinations.origin(source, clip)
    run = destinations.run_folder(output / clip.name, origin, taken)
    notes = [] if run.name == clip.name else [f"{output / clip.name} is another clip's run, so {source} goes to {run}."]
    # Whatever could refuse the result is asked before the planning, not after it.
    check_replaceable(run)
    if options.video and options.meshes:
        _check_meshes(options, clip.hands, Path(options.meshes))
    with closing(Progress(clip.name, quiet=options.quiet)) as progress:
        progress("preparing (a first run compiles kernels)")
        execution = pipeline.transfer(
            clip,
            options.cell or options.robot,
            planner=options.planner,
            retargeting=options.retargeting,
            seed=options.seed,
            threads=options.threads or usable_cores(),
            progress=lambda share: progress("planning", share),
            approach=_unapproachable,
        )
        taken.add(run)
        while not execution.verified and destinations.holds_verified_run(run):
            kept, run = run, destinations.run_folder(run.with_name(f"{run.name}.failed"), origin, taken)
            notes.append(f"The earlier verified run in {kept} is kept, and this failed one goes to {run}.")
        taken.add(run)
        compared = execution.reference, execution.rollout
        metrics = donic_metrics(*compared), egomatrix_success(*compared)
        spent = time.process_time() - cpu, time.perf_counter() - wall
        return _save(Result(source, run, execution, *metrics, *spent, notes=tuple(notes)), origin, options, progress)


def _unapproachable(cell: Cell, demo: Demonstration, start: Floats) -> Failure | None:
    """A run whose first pose the arms cannot reach from home could never be replayed."""
    from bimanual_deployment.approach import NoPathError, plan_move

    try:
        plan_move(cell, demo, demo.object_pos[0], demo.object_quat[0], cell.home, start)
    except NoPathError as error:
        return Failure(0.0, "arms", f"the start cannot be approached from home ({error})")
    return None


def _check_meshes(options: Options, sides: Iterable[str], folder: Path) -> None:
    from bimanual_core.hands import visual_meshes

    for side in sides:
        visual_meshes(options.cell.hands[side] if options.cell else load_hand(options.robot, side), folder)


def _save(result: Result, origin: dict[str, str], options: Options, progress: Progress) -> Result:
    with staged_folder(result.run) as staging:
        save_execution(result.execution, staging)
        destinations.save_origin(origin, staging)
        if options.video:
            progress("rendering the video")
            try:
                render_video(staging, staging / VIDEO, Path(options.meshes) if options.meshes else None)
                result = replace(result, video=result.run / VIDEO)
            except RenderingError as error:
                result = replace(result, notes=(*result.notes, f"{result.clip} has no video: {error}"))
        write_report(result, staging / REPORT)
    return result
