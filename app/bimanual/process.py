"""Process-wide settings. The command line makes them; the Python functions leave their caller's alone."""

import io
import os
import signal
import sys
from types import FrameType

_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "IGL_NUM_THREADS")
_GRACE_S = 3
_received = signal.SIGINT


def prepare(*, with_mujoco: bool) -> None:
    """Call before NumPy is imported."""
    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt)
    # Our matrices are small: these pools would only spin beside the planner's threads.
    for name in _POOLS:
        os.environ.setdefault(name, "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A clip's name may not fit the terminal's encoding.
    if with_mujoco:
        _import_mujoco()


def interrupted() -> int:
    """Says so, and gives the shell's status for the signal."""
    signal.alarm(0)
    os.write(2, b"bimanual: interrupted. Finished runs are kept, and no partial one is left.\n")
    return 128 + _received


def _interrupt(number: int, _frame: FrameType | None) -> None:
    global _received  # noqa: PLW0603
    _received = signal.Signals(number)
    # The exception is lost if it lands in one of the compiler's callbacks, so the alarm makes sure.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(interrupted()))
    signal.alarm(_GRACE_S)
    raise KeyboardInterrupt


def _import_mujoco() -> None:
    """Without OpenGL, where a wrong MUJOCO_GL would fail the import. The rendering process still gets the user's."""
    wanted = os.environ.get("MUJOCO_GL", "")
    os.environ["MUJOCO_GL"] = "disable"
    import mujoco

    os.environ["MUJOCO_GL"] = wanted
    # The planner discards rollouts that diverge, and the verdict reports a run that does.
    log = mujoco.MjLogConfig.get()
    log.logto_console = log.logto_file = False
    log.set()
