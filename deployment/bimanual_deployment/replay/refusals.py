"""What may be replayed, and on which cell."""

from pathlib import Path

from bimanual_core.cell import Cell
from bimanual_core.cells import differences
from bimanual_core.errors import BimanualError, InputError
from bimanual_core.execution import Execution, Staging
from bimanual_deployment.messages import Hardware

MIN_ROBUSTNESS = 0.5


class Refusal(BimanualError):  # noqa: N818
    """The operator's request cannot be met now. Nothing has moved."""


def staging_of(execution: Execution, source: Path | str) -> Staging:
    if execution.staging is None:
        remedy = "Transfer the clip again with --robot and a cell, such as ur5e-xhand"
        raise InputError(source, "this run has floating hands and no arms", remedy)
    if failure := execution.failure:
        cause = f"this run is not verified ({failure.subject} at {failure.time:.2f} s: {failure.cause})"
        raise InputError(source, cause, "Replay only runs that `bimanual transfer` reports as verified")
    return execution.staging


def check_cell(staging: Staging, cell: Cell, hardware: Hardware, source: Path | str) -> None:
    if unlike := list(differences(staging.cell, cell)):
        cause = f"this run was made for another cell ({'; '.join(unlike[:5])}{'; ...' * (len(unlike) > 5)})"
        raise InputError(source, cause, "Transfer the clip again with --robot and this cell's file")
    if hardware == "real" and (names := [device.name for device in cell.devices if not device.address]):
        remedy = "Give each device's address in a cell file, and pass it as cell:=FILE. There are no defaults"
        raise InputError(cell.name, f"there is no address for {', '.join(names)}", remedy)


def check_masses(execution: Execution, cell: Cell, source: Path | str) -> None:
    for part in execution.reference.demonstration.objects:
        weighed = cell.object_mass_kg.get(part.name, part.mass_kg)
        if abs(weighed - part.mass_kg) > 0.02 * weighed:
            cause = (
                f"this run was planned for {part.mass_kg:.3f} kg of {part.name}, and the cell gives {weighed:.3f} kg"
            )
            raise InputError(source, cause, "Transfer the clip again with --robot and this cell's file")


def check_robustness(staging: Staging, hardware: Hardware, allow_fragile: bool) -> None:
    if hardware == "real" and not allow_fragile and not staging.robustness >= MIN_ROBUSTNESS:
        raise Refusal(
            f"This run's robustness is {staging.robustness:.2f}, under {MIN_ROBUSTNESS}. "
            "Transfer the clip again with another --seed, or launch with allow_fragile:=true"
        )
