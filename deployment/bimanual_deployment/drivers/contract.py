"""What the guard needs of a device. Arrays are in radians, in the order of the Device's `joint_names`."""

from typing import NamedTuple, Protocol

from bimanual_core.arrays import Floats
from bimanual_core.errors import BimanualError, InputError


class DeviceError(BimanualError):
    """The link is lost, or the device refused a command."""


class NotReadyError(InputError, DeviceError):
    """A link cannot be opened until the operator has done what the remedy says."""


class Reading(NamedTuple):
    position: Floats
    stamp: float
    """`time.monotonic()` when the device last gave a new state. It stands still when the state does."""
    force_n: float = 0.0
    """The largest external force at a wrist."""
    speed_scale: float = 1.0
    """The share of the commanded speed that the device allows, such as a UR's speed slider."""
    fault: str | None = None
    """What the device itself reports, such as a protective stop."""


class Link(Protocol):
    """An open connection. Opening one moves nothing. No call waits long, and none reconnects."""

    period_s: float
    """How often the device wants a target."""

    def read(self) -> Reading: ...

    def send(self, target: Floats) -> None:
        """Also feeds the device's own watchdog."""

    def stop(self) -> None:
        """End the stream: an arm brakes and holds, and a hand keeps its last target. Never raises."""

    def close(self) -> None:
        """Stops, and lets go of the connection. A hand keeps its grip where the device allows it."""
