"""Demonstration to Execution: clean, retarget, screen, plan and verify."""

from dataclasses import replace
from difflib import get_close_matches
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
from bimanual_sim.arms.transfer import Approach, transfer_to_cell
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
    approach: Approach | None = None,
) -> Execution:
    """A failed transfer is an Execution too: the best attempt, with its failure. `threads` never changes the result."""
    for kind, name, names in (("planner", planner, PLANNERS), ("retargeting", retargeting, OBJECTIVES)):
        if name not in names:
            raise InputError(name, f"there is no such {kind} preset", f"Choose one of {', '.join(names)}")
    demo = clean(demonstration)
    if isinstance(robot, Cell):
        models, name = {side: robot.hands[side] for side in demo.hands}, robot.name
        _check_cell(robot, demo)
        demo = replace(demo, objects=tuple(_weighed(part, robot) for part in demo.objects))
    else:
        models = {side: load_hand(robot, side) for side in demo.hands}
        name = next(iter(models.values())).name
    fields = distance_fields(demo.objects)
    reference = retarget(demo, infer_table(demo), models, fields, OBJECTIVES[retargeting])
    if isinstance(robot, Cell):
        execution = transfer_to_cell(
            reference, robot, fields, OBJECTIVES[retargeting], planner, seed, threads, progress, approach
        )
    else:
        execution = _transfer_floating(reference, fields, planner, seed, threads, progress)
    return replace(execution, settings={"robot": name, "planner": planner, "retargeting": retargeting, "seed": seed})


def _check_cell(cell: Cell, demo: Demonstration) -> None:
    if len({len(cell.hands[side].joint_names) for side in demo.hands}) > 1:
        raise InputError(cell.name, "its hands have different numbers of joints", "Use two hands of one model")
    if min(len(cell.arms.chain(side)) for side in demo.hands) < 6:
        raise InputError(cell.name, "an arm has under six joints, so it cannot follow a wrist", "Use a longer arm")
    # A cell may list the objects of many clips, so only a name that is all but one of this clip's is a mistake.
    unweighed = {part.name.casefold(): part.name for part in demo.objects if part.name not in cell.object_mass_kg}
    for name in cell.object_mass_kg.keys() - {part.name for part in demo.objects}:
        for near in get_close_matches(name.casefold(), unweighed, 1, 0.85):
            cause = f"object_mass_kg has '{name}' but not this clip's '{unweighed[near]}'"
            raise InputError(cell.name, cause, f"Correct the name, or give '{unweighed[near]}' its own mass")


def _weighed(part: Part, cell: Cell) -> Part:
    """A hinge's friction keeps its proportion to the part's weight, or a heavier lid would fall shut."""
    mass = cell.object_mass_kg.get(part.name, part.mass_kg)
    hinge = part.hinge and replace(part.hinge, friction_nm=part.hinge.friction_nm * (mass / part.mass_kg))
    return replace(part, mass_kg=mass, hinge=hinge)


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
