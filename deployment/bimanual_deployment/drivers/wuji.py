"""A Wuji Hand V1 on wujihandpy. Once it is open, only calls that never block are made."""

import time
from typing import Any

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Cell, Device
from bimanual_deployment.drivers.contract import NotReadyError, Reading
from bimanual_deployment.drivers.latching import SILENCE_S, LatchingLink, import_sdk, number, side_of

HOT_C = 85.0
"""From here on the firmware lowers a joint's effort, so the grip is not the one that was verified."""
RANGE_TOLERANCE = 0.1
"""Each hand is calibrated on its own, so its limits differ a little from the description's."""
_SEED_TOLERANCE = 0.05
_HEALTH_PERIOD_S = 0.1
_ERROR_BITS = 0xFFFF
"""The SDK ranks the higher bits as warnings."""
_SIDES = {0: "right", 1: "left"}
_SHAPE = (5, 4)


class WujiLink(LatchingLink):
    period_s = 0.002
    _hand: Any
    _controller: Any

    def __init__(self, device: Device, cell: Cell) -> None:
        side = side_of(device)
        super().__init__(device, [f"{side}_finger{i + 1}_joint{j + 1}" for i, j in np.ndindex(_SHAPE)])
        self._source = f"{device.name} at {device.address}"
        cutoff_hz = number(device, "cutoff_hz", 0.5, 250)
        # wujihandpy.Hand is this class plus a request to Wuji's firmware server, which carries the serial number.
        sdk = import_sdk(device, "wujihandpy._core")
        try:
            self._hand = sdk.Hand(serial_number=device.address)
            self._hand.disable_thread_safe_check()
            self._check(side, cell)
            self._enable_in_place(sdk.filter.LowPass(cutoff_freq=cutoff_hz), 1 / (2 * np.pi * cutoff_hz))
            self._clock = self._hand.read_system_time()
        except (OSError, RuntimeError) as error:
            self._release()
            remedy = "Check its USB serial number, its power, and that this user may open it"
            raise NotReadyError(self._source, f"it cannot be opened ({error})", remedy) from error
        except NotReadyError:
            self._release()
            raise
        self._position = self._controller.get_joint_actual_position().ravel()
        self._stamp = self._health_asked = time.monotonic()
        self._hand.read_system_time_unchecked()

    def _check(self, side: str, cell: Cell) -> None:
        hand, model = self._hand, cell.hands[side]
        found = _SIDES.get(int(hand.read_handedness()), "unknown")
        if found != side:
            raise NotReadyError(self._source, f"it is a {found} hand", f"In the cell, give the {side} hand's serial")
        self._lower, self._upper = hand.read_joint_lower_limit().ravel(), hand.read_joint_upper_limit().ravel()
        for name, lower, upper in zip(self._sdk_joints, self._lower, self._upper, strict=True):
            low, high = model.joint_range[model.joint_names.index(name)]
            if not max(lower - low, high - upper) <= RANGE_TOLERANCE:
                cause = f"{name} moves from {lower:.2f} to {upper:.2f} rad, but in the cell {low:.2f} to {high:.2f}"
                raise NotReadyError(self._source, cause, "Calibrate the hand, or give the cell a matching description")
        hand.read_joint_error_code()
        hand.read_joint_temperature()
        if fault := self._health():
            raise NotReadyError(self._source, f"it is not ready: {fault}", "Let it cool, then switch it off and on")

    def _enable_in_place(self, low_pass: object, lag_s: float) -> None:
        hand = self._hand
        # On old firmware, making the controller enables the joints for a moment.
        hand.write_joint_target_position(hand.read_joint_actual_position())
        self._controller = hand.realtime_controller(enable_upstream=True, filter=low_pass)
        present = hand.read_joint_actual_position()
        # New firmware has the filter, which may still hold an earlier program's target.
        settled = time.monotonic() + 7 * lag_s
        while True:
            self._controller.set_joint_target_position(present)
            time.sleep(0.01)
            # The stream reads as zeros until its first packet.
            streaming = np.abs(self._controller.get_joint_actual_position() - present).max() < _SEED_TOLERANCE
            if streaming and time.monotonic() > settled:
                break
            if time.monotonic() > settled + SILENCE_S:
                raise NotReadyError(self._source, "its positions are not steady", "Let go of its fingers")
        hand.write_joint_enabled(True)

    def _read(self) -> Reading:
        hand, now = self._hand, time.monotonic()
        position, clock = self._controller.get_joint_actual_position().ravel(), hand.get_system_time()
        # The stream has no stamps, and keeps its last values when unplugged. The hand's own clock tells the two apart.
        if clock != self._clock or (position != self._position).any():
            self._position, self._clock, self._stamp = position, clock, now
        hand.read_system_time_unchecked()
        if now - self._health_asked > _HEALTH_PERIOD_S:
            self._health_asked = now
            hand.read_joint_error_code_unchecked()
            hand.read_joint_temperature_unchecked()
        return Reading(position, self._stamp, fault=self._health())

    def _health(self) -> str | None:
        """From the answers that have come so far."""
        codes = self._hand.get_joint_error_code().ravel() & _ERROR_BITS
        if codes.any():
            return f"{self._sdk_joints[codes.argmax()]} reports error {codes.max():#x}"
        celsius = self._hand.get_joint_temperature().ravel()
        if celsius.max() >= HOT_C:
            return f"{self._sdk_joints[celsius.argmax()]} is at {celsius.max():.0f} °C"
        return None

    def _send(self, target: Floats) -> None:
        self._controller.set_joint_target_position(np.clip(target, self._lower, self._upper).reshape(_SHAPE))

    def _stop(self) -> None:
        """The hand keeps its last target by itself."""

    def _close(self) -> None:
        try:
            self._controller.close()
        finally:
            self._release()

    def _release(self) -> None:
        # The SDK has no call for this: the USB device is free once these are gone, the controller first.
        self._controller = None
        self._hand = None
