"""What the replay, the guards and the recorder tell each other. Times are on the clock that they all share."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import msgspec

from bimanual_core.cell import Cell
from bimanual_core.cells import fingerprint

Hardware = Literal["sim", "mock", "real"]

HEARTBEAT, STREAM, BRAKING = "signal_heartbeat", "signal_stream", "signal_braking"
ADDRESSEE = "signal_addressee"
NO_STREAM = 0.0
REPLAY, RECORDER = "replay", "recorder"


def blocked_signal(device: str) -> str:
    return f"signal_{device}_blocked"


def signal_names(cell: Cell) -> tuple[str, ...]:
    """The fields of a Command that travel as joints after the cell's own, so that they take the targets' path."""
    return (HEARTBEAT, STREAM, BRAKING, ADDRESSEE, *(blocked_signal(device.name) for device in cell.devices))


def addressee(cell: Cell, hardware: Hardware) -> float:
    """A whole number for these drivers, so that a simulation on the same topics cannot move a real robot."""
    return float(int(fingerprint(cell)[:12], 16) * 4 + get_args(Hardware).index(hardware))


class Command(NamedTuple):
    """One device's part of a message from the replay."""

    heartbeat: float
    """When the targets were computed. A relay that repeats them repeats this too."""
    stream: float
    """When the operator set this motion going, or NO_STREAM while the targets are to be ignored."""
    braking_s: float
    """How long the slowest arm would take to stop. Arms that carry one thing must stop together."""
    addressee: float
    blocked: float
    """Bit j is set while something may rightly keep joint j from its target."""
    targets: Sequence[float]
    missing: str | None = None
    """A joint that the message left out."""


class Fault(msgspec.Struct, frozen=True):
    at: float
    source: str
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.source}: {self.kind}: {self.detail}"


class Load(msgspec.Struct, frozen=True):
    """How a loop has kept its rate."""

    ticks: int = 0
    missed: int = 0
    longest_gap_s: float = 0.0


class GuardStatus(msgspec.Struct, tag="guard", gc=False):
    name: str
    stamp: float
    state: Literal["idle", "following", "braking"]
    fault: Fault | None
    stopped_at: float | None
    """When this guard latched the fault, and began to stop."""
    addressee: float
    heartbeat: float | None
    """The newest that has arrived."""
    unheard: str | None
    """A device whose guard this one does not hear."""
    stream: float
    measured: Sequence[float]
    """Empty until the device has answered."""
    sent: Sequence[float]
    """Empty until the first target."""
    force_n: float
    speed_scale: float
    load: Load = Load()


class ReplayStatus(msgspec.Struct, tag="replay", gc=False):
    stamp: float
    phase: str
    stream: float
    rehearsal: bool
    task_s: float
    """How far the verified motion has got, in its own time."""
    progress: float
    rate: float
    departure: str | None
    """Why the motion is not, at this moment, the one that was verified."""
    outcome: str | None
    """How the last replay ended."""
    message: str
    reset_at: float
    fault: Fault | None
    load: Load = Load()
    name: str = REPLAY


class RecorderStatus(msgspec.Struct, tag="recorder", gc=False):
    stream: float
    """The one whose log is open."""
    name: str = RECORDER


Status = GuardStatus | ReplayStatus | RecorderStatus
encode_status = msgspec.json.Encoder().encode
decode_status = msgspec.json.Decoder(Status).decode
