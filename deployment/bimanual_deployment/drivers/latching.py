"""What every link shares: the SDK's joint order, and trouble that stays until the link is opened again."""

import importlib
import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.cell import Device
from bimanual_core.errors import InputError
from bimanual_deployment.drivers.contract import DeviceError, Reading

SILENCE_S = 0.5
"""A device that gives no new state for this long is lost, even if it answers later."""
SDK_ERRORS = (DeviceError, OSError, RuntimeError)


class LatchingLink(ABC):
    """A Link. Subclasses work in the SDK's joint order, and let the SDK's errors through."""

    period_s: float

    def __init__(self, device: Device, sdk_joints: Sequence[str]) -> None:
        if sorted(device.joint_names) != sorted(sdk_joints):
            cause = f"its joints are {', '.join(device.joint_names)}"
            raise InputError(device.name, cause, f"The {device.driver} driver needs {', '.join(sdk_joints)}")
        self._name, self._sdk_joints = device.name, sdk_joints
        self._to_sdk = np.array([device.joint_names.index(name) for name in sdk_joints])
        self._from_sdk = np.argsort(self._to_sdk)
        self._lock = threading.RLock()
        self._fault: str | None = None
        self._lost: str | None = None
        self._closed = False

    def read(self) -> Reading:
        with self._lock:
            if self._lost:
                raise DeviceError(self._lost)
            try:
                position, stamp, force_n, speed_scale, fault = self._read()
            except SDK_ERRORS as error:
                raise self._lose(error) from error
            if time.monotonic() - stamp > SILENCE_S:
                raise self._lose(f"no new state for {SILENCE_S} s")
            if fault and not self._fault:
                self._fault = fault
                self.stop()
            return Reading(position[self._from_sdk], stamp, force_n, speed_scale, self._fault)

    def send(self, target: Floats) -> None:
        with self._lock:
            if self._lost or self._fault:
                raise DeviceError(self._lost or f"{self._name}: {self._fault}")
            if target.shape != self._to_sdk.shape or not np.isfinite(target).all():
                raise DeviceError(f"{self._name}: a target must be {len(self._to_sdk)} finite angles, not {target}")
            try:
                self._send(target[self._to_sdk])
            except SDK_ERRORS as error:
                raise self._lose(error) from error

    def stop(self) -> None:
        with self._lock:
            if not self._closed:
                self._attempt(self._stop)

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self.stop()
                self._attempt(self._close)
                self._closed, self._lost = True, f"{self._name}: the link is closed"

    def _lose(self, cause: object) -> DeviceError:
        self._lost = f"{self._name}: the link is lost: {cause}"
        self.stop()
        return DeviceError(self._lost)

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except SDK_ERRORS as error:
            if not self._lost:
                logging.getLogger(__name__).warning("%s: %s", self._name, error)

    @abstractmethod
    def _read(self) -> Reading: ...

    @abstractmethod
    def _send(self, target: Floats) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...

    @abstractmethod
    def _close(self) -> None: ...


def import_sdk(device: Device, module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        remedy = f"Install it: pip install 'bimanual[{device.driver}]'"
        raise InputError(device.name, f"its SDK cannot be loaded ({error})", remedy) from error


def number(device: Device, key: str, lowest: float, highest: float) -> float:
    value = device.settings.get(key)
    if not isinstance(value, int | float) or not lowest <= value <= highest:
        raise InputError(device.name, f"its {key} is {value}", f"In the cell, give a number from {lowest} to {highest}")
    return float(value)


def side_of(device: Device) -> str:
    return str(device.settings.get("side", device.name.partition("_")[0]))
