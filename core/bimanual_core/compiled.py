"""The decorator of every compiled kernel."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from bimanual_core.cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_fingerprints: dict[str, str] = {}


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. A kernel runs without the GIL and cannot allocate arrays."""
    # Reference counts on arrays that threads share would cost more than the arithmetic.
    return _compile(function, _nrt=False, error_model="numpy")


def allocating_kernel(function: Function) -> Function:
    return _compile(function)


def _compile(function: Function, **options: object) -> Function:
    default = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(default or cache_folder() / "kernels") / _fingerprint(function))
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **options)(function))
    finally:
        numba.config.CACHE_DIR = default


def _fingerprint(function: Callable[..., Any]) -> str:
    """Covers the module and the kernels and constants that it imports. Numba alone would miss an edit to those."""
    if function.__module__ not in _fingerprints:
        parts = [Path(inspect.getfile(function)).read_text(encoding="utf-8")]
        for item in function.__globals__.values():
            if isinstance(item, int | float):
                parts.append(repr(item))
            elif isinstance(item, type) and issubclass(item, tuple):
                parts.append(repr(getattr(item, "_fields", ())))
            elif numba.extending.is_jitted(item):
                parts.append(_fingerprints[item.__module__])
        _fingerprints[function.__module__] = hashlib.sha256("".join(parts).encode()).hexdigest()[:12]
    return _fingerprints[function.__module__]
