"""What became of one clip, as an object, as a JSON record and as text."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from bimanual_core.errors import InputError
from bimanual_core.execution import Execution
from bimanual_core.metrics import DonicMetrics
from bimanual_core.setting_out import placement

REPORT, VIDEO = "report.html", "video.mp4"


@dataclass(frozen=True)
class Result:
    """A transfer that was attempted and saved, verified or not."""

    source: Path
    run: Path
    execution: Execution
    donic: DonicMetrics
    egomatrix_success: bool
    cpu_s: float
    """Of this process, from reading the clip to the verdict."""
    wall_s: float
    video: Path | None = None
    notes: tuple[str, ...] = ()
    """What a user would not expect: why there is no video, or why the run has another name."""

    @property
    def clip(self) -> str:
        return self.execution.reference.demonstration.name

    @property
    def verified(self) -> bool:
        return self.execution.verified

    @property
    def seconds(self) -> float:
        """Of the clip, without the idle time that a robot with arms leaves out."""
        return self.execution.reference.demonstration.seconds / (
            arms.time_scale if (arms := self.execution.staging) else 1
        )

    @property
    def cost(self) -> float:
        """CPU seconds for each second of the clip."""
        return self.cpu_s / self.seconds

    def record(self) -> dict[str, Any]:
        failure = self.execution.failure
        figures = asdict(self.donic) | {key: getattr(self, key) for key in ("seconds", "cpu_s", "wall_s", "cost")}
        return {
            "clip": self.clip,
            "verified": self.verified,
            "failure": failure and {"time": round(failure.time, 3), "object": failure.subject, "cause": failure.cause},
            "screening": self.execution.screening,
            "egomatrix_success": self.egomatrix_success,
            # JSON has no infinity, which is the error of a simulation that diverged.
            **{key: round(value, 4) if math.isfinite(value) else None for key, value in figures.items()},
            **self.execution.settings,
            **self._arms_record(),
            "source": str(self.source),
            "run": str(self.run),
            "video": self.video and str(self.video),
            "notes": list(self.notes),
        }

    def _arms_record(self) -> dict[str, Any]:
        if not (arms := self.execution.staging):
            return {}
        figures = {key: getattr(arms, key) for key in ("time_scale", "clip_start", "robustness")}
        return figures | {"placement": placement(self.execution.reference.demonstration)}

    def summary(self) -> str:
        errors = f"objects within {self.donic.T_o:.1f} cm and {math.degrees(self.donic.R_o):.0f}° on average"
        verdict = self.execution.failure
        headline = (
            f"FAILED at {verdict.time:.2f} s, {verdict.subject}: {verdict.cause}" if verdict else f"verified, {errors}"
        )
        lines = [f"{self.clip}: {headline}", f"{self.seconds:.1f} s of motion in {self.wall_s:.1f} s"]
        if (arms := self.execution.staging) and self.verified:
            lines.append(f"robustness {arms.robustness:.2f}, at {1 / arms.time_scale:.0%} of the demonstration's speed")
            lines += [f"place {line}" for line in placement(self.execution.reference.demonstration)]
        return "\n  ".join([*lines, *(str(path) for path in (self.run / REPORT, self.video) if path)])


@dataclass(frozen=True)
class Rejected:
    """A clip that left no run. Any error but an InputError is a defect of this program."""

    source: Path
    error: Exception

    @property
    def verified(self) -> bool:
        return False

    def record(self) -> dict[str, Any]:
        message = str(self.error) if isinstance(self.error, InputError) else repr(self.error)
        return {"clip": self.source.absolute().name, "verified": False, "error": message, "source": str(self.source)}
