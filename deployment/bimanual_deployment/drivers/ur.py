"""A UR e-Series arm. ur_rtde blocks for seconds and reconnects by itself, so it runs in workers/ur_worker.py."""

from bimanual_core.cell import Cell, Device
from bimanual_core.errors import InputError
from bimanual_deployment.drivers.latching import import_sdk, number, side_of
from bimanual_deployment.drivers.worker_link import WorkerLink

PERIOD_S = 0.002
_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")


def open_ur(device: Device, cell: Cell) -> WorkerLink:
    import_sdk(device, "rtde_control")
    center = device.settings.get("payload_center")
    if not isinstance(center, tuple) or len(center) != 3:
        raise InputError(device.name, f"its payload_center is {center}", "In the cell, give x, y and z in metres")
    settings = {
        "period_s": PERIOD_S,
        "lookahead_s": number(device, "lookahead_s", 0.03, 0.2),
        "gain": number(device, "gain", 100, 2000),
        "payload_kg": number(device, "payload_kg", 0, 35),
        "payload_center": center,
        "max_force_n": device.max_force_n,
    }
    joints = [f"{side_of(device)}_{name}_joint" for name in _JOINTS]
    return WorkerLink(device, joints, PERIOD_S, settings)
