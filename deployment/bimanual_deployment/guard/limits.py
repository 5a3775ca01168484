"""One device's limits and the guard's thresholds (docs/safety.md)."""

from dataclasses import dataclass

import numpy as np

from bimanual_core.cell import Cell, Device

TIMEOUT_S = 0.05
"""How old a heartbeat, a device's state or another node's status may be."""
START_ARM_RAD, START_HAND_RAD = 0.02, 0.15
"""How far a stream's first target may be from where the device stands."""
SPEED_MARGIN, ACCELERATION_MARGIN, RANGE_MARGIN_RAD = 1.1, 1.5, 1e-6
ROW_S = 0.01
"""Targets are straight between rows this far apart, so a row's whole change of speed comes at once."""
STUCK_S = 0.2


class Violation(Exception):  # noqa: N818
    """Caught by the guard, which latches it."""

    def __init__(self, kind: str, detail: str) -> None:
        self.kind, self.detail = kind, detail


@dataclass(frozen=True)
class Limits:
    """In plain lists: for a handful of joints a Python loop is quicker than NumPy."""

    device: Device
    columns: list[int]
    """Of the device's joints in whole-cell arrays."""
    low: list[float]
    high: list[float]
    speed: list[float]
    acceleration: list[float]
    """Empty for a hand."""
    lag_s: list[float]

    @property
    def is_arm(self) -> bool:
        return bool(self.acceleration)

    @property
    def start_rad(self) -> float:
        return START_ARM_RAD if self.is_arm else START_HAND_RAD


def limits_of(cell: Cell, device: Device) -> Limits:
    columns = [cell.joint_names.index(name) for name in device.joint_names]
    filters = [np.full(len(hand.joint_names), cell.hand_lag_s[side]) for side, hand in cell.hands.items()]
    lag = cell.of_joints("kv") / cell.of_joints("kp") + np.concatenate([np.zeros_like(cell.arms.home), *filters])
    low, high = cell.of_joints("joint_range")[columns].T.tolist()
    acceleration = cell.arms.max_acceleration[columns].tolist() if max(columns) < len(cell.arms.home) else []
    speed = cell.of_joints("max_speed")[columns].tolist()
    return Limits(device, columns, low, high, speed, acceleration, np.maximum(lag[columns], 1e-3).tolist())
