"""The torso and arms of an RB-Y1 model A. rby1-sdk hangs when the robot does, so it runs in workers/rby1_worker.py."""

import math

from bimanual_core.cell import Cell, Device
from bimanual_deployment.drivers.latching import import_sdk, number
from bimanual_deployment.drivers.worker_link import WorkerLink

PERIOD_S = 0.004
_JOINTS = [f"{part}_{i}" for part, count in (("torso", 6), ("left_arm", 7), ("right_arm", 7)) for i in range(count)]


def open_rby1(device: Device, cell: Cell) -> WorkerLink:
    import_sdk(device, "rby1_sdk")
    settings = {
        "joints": _JOINTS,
        "period_s": PERIOD_S,
        "cutoff_hz": 1 / (2 * math.pi * number(device, "lag_s", 0.001, 1)),
        "max_force_n": device.max_force_n,
    }
    return WorkerLink(device, _JOINTS, PERIOD_S, settings)
