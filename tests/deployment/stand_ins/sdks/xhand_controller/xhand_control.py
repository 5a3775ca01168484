"""Stands in for RobotEra's SDK, inside the worker.

The SDK is not public and has no stubs, so no test checks this file. Its names, types and codes were compared by reading
with the vendor's xhand_control.hpp, data_type.hpp and error_manager.hpp, and with copies of its Python example.
"""

import time
from types import SimpleNamespace

from bench_files import knobs, record


def _error(code):
    return SimpleNamespace(error_code=code, error_message="trouble" if code else "")


class _FingerCommand:
    __slots__ = ("id", "kd", "ki", "kp", "mode", "position", "tor_max")

    def __setattr__(self, name, value):
        if name != "position" and type(value) is not int:
            raise TypeError(f"{name} is an integer")
        super().__setattr__(name, value)


class HandCommand_t:  # noqa: N801
    def __init__(self):
        self.finger_command = [_FingerCommand() for _ in range(12)]


class XHandControl:
    def __init__(self):
        print("The SDK prints to standard output.", flush=True)
        self._position, self._cached = knobs().position, [0.0] * 12

    def open_serial(self, port, baudrate, /):
        record("open_serial", address=port, baud=baudrate)
        return _error(knobs().open_error)

    def open_ethercat(self, ifname, /):
        record("open_ethercat", address=ifname)
        return _error(knobs().open_error)

    def list_hands_id(self):
        return [int(hand) for hand in knobs().hands]

    def get_hand_type(self, device_id, /):
        return _error(0), knobs().hands[str(device_id)]

    def send_command(self, device_id, command, /):
        fields = {name: [getattr(each, name) for each in command.finger_command] for name in _FingerCommand.__slots__}
        record("send_command", hand=device_id, **fields)
        self._position = self._cached = fields["position"]
        time.sleep(knobs().bus_s)
        return _error(knobs().error)

    def read_state(self, device_id, force_update, /):
        if force_update:
            self._cached = self._position
        joints = [SimpleNamespace(position=angle, jonitboard_err=0, commboard_err=0) for angle in self._cached]
        vars(joints[4]).update(knobs().joint_4)
        return _error(knobs().error if force_update else 0), SimpleNamespace(finger_state=joints)

    def close_device(self):
        record("close_device")
