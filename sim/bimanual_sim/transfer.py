"""Demonstration to Execution: clean, retarget, screen, plan and verify."""

from dataclasses import replace
from pathlib import Path

from bimanual_core.cell import Cell
from bimanual_core.cleanup import clean
from bimanual_core.demonstration import Demonstration, Part
from bimanual_core.distance_field import DistanceFields, distance_fields
from bimanual_core.errors import InputError
from bimanual_core.execution import Execution
from bimanual_core.hands import load_hand
from bimanual_core.reference import Reference
from bimanual_core.table import infer_table
from bimanual_sim.arms.transfer import transfer_to_cell
from bimanual_sim.planning.presets import PLANNERS, Progress, plan, uncorrected
from bimanual_sim.planning.rollouts import Rollouts
from bimanual_sim.retargeting import OBJECTIVES, retarget
from bimanual_sim.scene import build_scene
from bimanual_sim.screening import screen
from bimanual_sim.verification import verify


def transfer(
    demonstration: Demonstration,
    robot: str | Path | Cell = "wuji",
    *,
    planner: str = "default",
    retargeting: str = "default",
    seed: int = 0,
    threads: int = 1,
    progress: Progress = lambda share: None,
) -> Execution:
    """A failed transfer is an Execution too: the best attempt, with its failure. `threads` never changes the result."""
    for kind, name, names in (("planner", planner, PLANNERS), ("retargeting", retargeting, OBJECTIVES)):
        if name not in names:
            raise InputError(name, f"there is no such {kind} preset", f"Choose one of {', '.join(names)}")
    demo = clean(demonstration)
    if isinstance(robot, Cell):
        models, name = {side: robot.hands[side] for side in demo.hands}, robot.name
        demo = replace(demo, objects=tuple(_weighed(part, robot) for part in demo.objects))
    else:
        models = {side: load_hand(robot, side) for side in demo.hands}
        name = next(iter(models.values())).name
    fields = distance_fields(demo.objects)
    reference = retarget(demo, infer_table(demo), models, fields, OBJECTIVES[retargeting])
    if isinstance(robot, Cell):
        execution = transfer_to_cell(
            reference, robot, fields, OBJECTIVES[retargeting], planner, seed, threads, progress
        )
    else:
        execution = _transfer_floating(reference, fields, planner, seed, threads, progress)
    return replace(execution, settings={"robot": name, "planner": planner, "retargeting": retargeting, "seed": seed})


def _weighed(part: Part, cell: Cell) -> Part:
    return replace(part, mass_kg=cell.object_mass_kg.get(part.name, part.mass_kg))


def _transfer_floating(
    reference: Reference, fields: DistanceFields, planner: str, seed: int, threads: int, progress: Progress
) -> Execution:
    scene = build_scene(reference)
    with Rollouts(scene, reference, fields, threads) as rollouts:
        unplanned, ctrl = uncorrected(rollouts), plan(rollouts, planner, seed, progress)
    screening = screen(reference, verify(scene.xml, scene.qpos0, unplanned, reference)[0])
    return Execution(
        reference, scene.xml, scene.qpos0, ctrl, *verify(scene.xml, scene.qpos0, ctrl, reference), screening, {}
    )
