"""Counts one camera's frames."""

from dataclasses import dataclass

LATE_S = 0.2


@dataclass
class Tally:
    period_ns: float
    frames: int = 0
    dropped: int = 0
    """Never arrived, to judge by the gaps between stamps."""
    late: int = 0
    """Arrived over LATE_S after their stamps. They are kept."""
    unwritten: int = 0
    """Arrived while the disk was too far behind."""
    last_ns: int | None = None
    _gap: int = 0

    def count(self, stamp_ns: int, arrival_ns: int) -> None:
        if self.last_ns is not None:
            gap = round((stamp_ns - self.last_ns) / self.period_ns) - 1
            # A long interval followed by a short one is one stamp's jitter.
            self.dropped += gap if gap >= 0 else -(self._gap > 0)
            self._gap = gap
        self.frames += 1
        self.late += arrival_ns - stamp_ns > LATE_S * 1e9
        self.last_ns = stamp_ns

    def skip(self, span_ns: float) -> None:
        """Counts the frames that must have been due in a time without any."""
        self.dropped += max(0, int(span_ns / self.period_ns - 0.25))

    def counts(self) -> dict[str, int]:
        return {"frames": self.frames, "dropped": self.dropped, "late": self.late, "unwritten": self.unwritten}


def describe(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {what}" for what, count in counts.items() if count or what != "unwritten")
