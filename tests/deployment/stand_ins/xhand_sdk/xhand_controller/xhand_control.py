"""Stands in for RobotEra's SDK, inside the worker. It reads knobs.json and appends to calls.jsonl in $XHAND_BENCH.

The SDK is not public and has no stubs, so no test checks this file. Its names, types and codes were compared by reading
with the vendor's xhand_control.hpp, data_type.hpp and error_manager.hpp, and with copies of its Python example.
"""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

BENCH = Path(os.environ["XHAND_BENCH"])


def _knobs():
    return SimpleNamespace(**json.loads((BENCH / "knobs.json").read_text()))


def _record(call, **details):
    with (BENCH / "calls.jsonl").open("a") as log:
        log.write(json.dumps({"call": call, "at": time.monotonic(), **details}) + "\n")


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
        self._position, self._cached = _knobs().position, [0.0] * 12

    def open_serial(self, port, baudrate, /):
        _record("open_serial", address=port, baud=baudrate)
        return _error(_knobs().open_error)

    def open_ethercat(self, ifname, /):
        _record("open_ethercat", address=ifname)
        return _error(_knobs().open_error)

    def list_hands_id(self):
        return [int(hand) for hand in _knobs().hands]

    def get_hand_type(self, device_id, /):
        return _error(0), _knobs().hands[str(device_id)]

    def send_command(self, device_id, command, /):
        fields = {name: [getattr(each, name) for each in command.finger_command] for name in _FingerCommand.__slots__}
        _record("send_command", hand=device_id, **fields)
        self._position = self._cached = fields["position"]
        time.sleep(_knobs().bus_s)
        return _error(_knobs().error)

    def read_state(self, device_id, force_update, /):
        knobs = _knobs()
        if force_update:
            self._cached = self._position
        joints = [SimpleNamespace(position=angle, jonitboard_err=0, commboard_err=0) for angle in self._cached]
        vars(joints[4]).update(knobs.joint_4)
        return _error(knobs.error if force_update else 0), SimpleNamespace(finger_state=joints)

    def close_device(self):
        _record("close_device")
