"""Stands in for wujihandpy._core, with one hand plugged in: `bench`.

As in the SDK's source: construction disables the joints, `get_` returns what the last `read_` fetched, the stream reads
as zeros before its first packet, and calls that do not block notice nothing when the hand is unplugged.
"""

import threading
import time
import weakref
from types import SimpleNamespace

import numpy as np


class Bench:
    def __init__(self, serial, handedness, joint_range):
        self.serial, self.handedness = serial, handedness
        self.lower, self.upper = np.array(joint_range).T.reshape(2, 5, 4)
        self.position = self.lower + np.linspace(0.2, 0.8, 20).reshape(5, 4) * (self.upper - self.lower)
        self.target = np.full((5, 4), 1.0)  # An earlier program's.
        self.error_code, self.temperature = np.zeros((5, 4), np.uint32), np.full((5, 4), 40, np.float32)
        self.enabled, self.plugged, self.cutoff_hz = False, True, None
        self.blocking_calls, self.claimed_by = 0, lambda: None

    def move(self):
        if self.enabled:
            self.position = self.target.copy()


bench = None


class LowPass:
    def __init__(self, cutoff_freq=10.0):
        self._hz = cutoff_freq


filter = SimpleNamespace(LowPass=LowPass)  # noqa: A001


class IController:
    _internal = True

    def __init__(self):
        self._streaming, self._position = False, np.zeros((5, 4))

    def get_joint_actual_position(self):
        if self._streaming and bench.plugged:
            self._position = bench.position
        return self._position.copy()

    def set_joint_target_position(self, value_array):
        assert value_array.shape == (5, 4)
        if bench.plugged:
            self._streaming, bench.target = True, value_array.copy()
            bench.move()

    def close(self):
        if not bench.plugged:
            raise ConnectionError("no such device")


class Hand:
    def __init__(self, serial_number=None, usb_pid=8192, usb_vid=1155, mask=None):
        if serial_number != bench.serial or not bench.plugged or bench.claimed_by():
            raise ConnectionError("no such device")
        self._thread, self._fetched = threading.get_ident(), {}
        bench.claimed_by, bench.enabled = weakref.ref(self), False

    def _ask(self, blocking=True, **values):
        if self._thread not in (None, threading.get_ident()):
            raise RuntimeError("thread safety violation")
        bench.blocking_calls += blocking
        if bench.plugged:
            self._fetched.update({name: np.copy(value) for name, value in values.items()})
        elif blocking:
            raise ConnectionError("no such device")
        return next((np.copy(value) for value in values.values() if blocking), None)

    def disable_thread_safe_check(self):
        self._thread = None

    def realtime_controller(self, enable_upstream, filter):  # noqa: A002
        assert enable_upstream
        self._ask()
        bench.cutoff_hz = filter._hz
        bench.position = bench.target.copy()  # Old firmware is enabled for a moment.
        return IController()

    def write_joint_enabled(self, value, timeout=0.5):
        self._ask()
        bench.enabled = value
        bench.move()

    def write_joint_target_position(self, value_array, timeout=0.5):
        self._ask()
        bench.target = value_array.copy()

    def read_handedness(self, timeout=0.5):
        return self._ask(handedness=bench.handedness)

    def read_joint_lower_limit(self, timeout=0.5):
        return self._ask(lower=bench.lower)

    def read_joint_upper_limit(self, timeout=0.5):
        return self._ask(upper=bench.upper)

    def read_joint_actual_position(self, timeout=0.5):
        return self._ask(position=bench.position)

    def read_joint_error_code(self, timeout=0.5):
        return self._ask(error_code=bench.error_code)

    def read_joint_error_code_unchecked(self, timeout=0.5):
        self._ask(False, error_code=bench.error_code)

    def get_joint_error_code(self):
        return self._fetched["error_code"]

    def read_joint_temperature(self, timeout=0.5):
        return self._ask(temperature=bench.temperature)

    def read_joint_temperature_unchecked(self, timeout=0.5):
        self._ask(False, temperature=bench.temperature)

    def get_joint_temperature(self):
        return self._fetched["temperature"]

    def read_system_time(self, timeout=0.5):
        return self._ask(clock=time.monotonic_ns() // 10**6)

    def read_system_time_unchecked(self, timeout=0.5):
        self._ask(False, clock=time.monotonic_ns() // 10**6)

    def get_system_time(self):
        return self._fetched["clock"]
