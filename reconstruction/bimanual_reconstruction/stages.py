"""Keeps each stage's result in the cache, under a digest of all that went into it, so that a rerun resumes."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import bimanual_core
from bimanual_core.atomic import staged_file
from bimanual_core.cache import cache_folder
from bimanual_core.errors import InputError
from bimanual_core.reading import read_arrays

Arrays = dict[str, NDArray[Any]]
_HERE, _CORE = Path(__file__).parent, Path(bimanual_core.__file__).parent


def cached(stage: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
    path = cache_folder() / "reconstruction" / f"{stage}-{key}.npz"
    with suppress(InputError):  # Absent or damaged.
        return read_arrays(path)
    arrays = compute()
    with staged_file(path) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
    return arrays


def digest(*inputs: object) -> str:
    """Of arrays, of sequences of inputs, and of anything whose repr says all about it."""
    parts = []
    for item in inputs:
        if isinstance(item, np.ndarray):
            parts.append(f"{item.shape}{hashlib.sha256(item.tobytes()).hexdigest()}")
        else:
            parts.append(digest(*item) if isinstance(item, list | tuple) else repr(item))
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:24]


def files_digest(path: Path, without: Path | None = None) -> str:
    """Of the names, sizes and times of a file or of all in a folder. Reading a take would cost as much as a stage."""
    path, skipped = path.resolve(), without.resolve() if without else None
    files = _walk(path, skipped)
    return digest([(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in sorted(files)])


def _walk(path: Path, skipped: Path | None, depth: int = 4) -> Iterable[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and depth and path != skipped:
        for entry in path.iterdir():
            if not entry.name.startswith("."):
                yield from _walk(entry, skipped, depth - 1)


@cache
def code_digest(*patterns: str) -> str:
    """Of this package's files that match, so that an upgrade redoes the stages that it changes.

    Every stage rests on the core's code, and on its hand model.
    """
    core = [*_CORE.rglob("*.py"), *_CORE.glob("human/data/*.npz")]
    ours = [file for pattern in patterns for file in _HERE.glob(pattern)]
    return digest([file.read_bytes() for file in sorted(core) + sorted(ours)])
