"""Progress on standard error: one line that is redrawn on a terminal, and a line now and then in a log."""

import shutil
import sys
import time

_REDRAW_S, _LOG_S = 0.1, 10.0


class Progress:
    def __init__(self, label: str, *, quiet: bool) -> None:
        self._label, self._quiet, self._terminal = label, quiet, sys.stderr.isatty()
        self._stage, self._start, self._shown = "", time.monotonic(), 0.0

    def __call__(self, stage: str, share: float | None = None) -> None:
        now = time.monotonic()
        if self._quiet or (stage == self._stage and now - self._shown < (_REDRAW_S if self._terminal else _LOG_S)):
            return
        self._stage, self._shown = stage, now
        line = f"[{now - self._start:3.0f} s] {self._label}: {stage}" + ("" if share is None else f" {share:.0%}")
        width = shutil.get_terminal_size().columns - 1
        print(f"\r\x1b[K{line[:width]}" if self._terminal else f"{line}\n", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._terminal and self._stage:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
