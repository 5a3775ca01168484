"""How many cores this process may use."""

import math
import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    """Those that it may run on, within a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # No such file, or a quota of "max".
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_bytes().split())
        cores = min(cores, math.ceil(quota / period))
    return cores
