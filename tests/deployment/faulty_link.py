"""A mock device that can be made to misbehave."""

import numpy as np

from bimanual_deployment.drivers.contract import DeviceError
from bimanual_deployment.mock import MockLink


class FaultyLink(MockLink):
    trouble = None
    _before = None

    def read(self):
        if self.trouble == "unplugged":
            raise DeviceError("the cable is out")
        if self.trouble == "crash":
            raise ZeroDivisionError("a bug in the SDK")
        reading = super().read()
        if self.trouble is None:
            self._before = reading
            return reading
        position = reading.position.copy()
        if self.trouble == "stuck":
            position[0] = self._before.position[0]
        position[0] += {"pushed": 1.0, "garbage": np.nan}.get(self.trouble, 0)
        changes = {
            "stale": self._before._asdict(),
            "force": {"force_n": 200.0},
            "protective": {"fault": "protective stop"},
            "slider": {"speed_scale": 0.4},
        }
        return reading._replace(**{"position": position} | changes.get(self.trouble, {}))
