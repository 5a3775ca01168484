"""RobotEra's XHand. Its SDK may need another Python, and root, so it runs in workers/xhand_worker.py."""

import shlex

from bimanual_core.cell import Cell, Device
from bimanual_core.errors import InputError
from bimanual_deployment.drivers.latching import number, side_of
from bimanual_deployment.drivers.worker_link import WorkerLink

PERIOD_S = 0.004
BUS_PERIOD_S = 0.01
"""The worker sends the newest target this often, or as often as the bus allows."""
_JOINTS = (
    *("thumb_bend_joint", "thumb_rota_joint1", "thumb_rota_joint2", "index_bend_joint"),
    *(f"{finger}_joint{joint}" for finger in ("index", "mid", "ring", "pinky") for joint in (1, 2)),
)
_INT16 = 32767


def open_xhand(device: Device, cell: Cell) -> WorkerLink:
    side = side_of(device)
    command = str(device.settings.get("python", ""))
    try:
        python = shlex.split(command)
    except ValueError as error:
        raise InputError(device.name, f"its python is {command} ({error})", "Write it as for a shell") from error
    settings = {
        "side": side,
        "period_s": BUS_PERIOD_S,
        "lag_s": number(device, "lag_s", 0, 0.5),
        **{key: round(number(device, key, 0, _INT16)) for key in ("kp", "ki", "kd", "torque_limit")},
    }
    return WorkerLink(device, [f"{side}_hand_{name}" for name in _JOINTS], PERIOD_S, settings, python)
