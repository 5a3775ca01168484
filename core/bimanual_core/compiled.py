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
    default = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(default or cache_folder() / "kernels") / _fingerprint(function))
    try:
        # Reference counts on arrays that threads share would cost more than the arithmetic.
        options = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
        return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
    finally:
        numba.config.CACHE_DIR = default


def _fingerprint(function: Callable[..., Any]) -> str:
    """Covers the module and those whose kernels it imports: Numba alone would miss an edit to a callee."""
    if function.__module__ not in _fingerprints:
        imported = {getattr(item, "__module__", "") for item in function.__globals__.values()}
        source = Path(inspect.getfile(function)).read_bytes()
        source += "".join(sorted(_fingerprints[name] for name in imported if name in _fingerprints)).encode()
        _fingerprints[function.__module__] = hashlib.sha256(source).hexdigest()[:12]
    return _fingerprints[function.__module__]
