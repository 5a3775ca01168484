"""Reads JSON and .npz files, turning every way that they can be unusable into an InputError."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bimanual_core.errors import InputError

MAX_JSON_MB = 1
MAX_ARRAYS_MB = 1000


def check_file(path: Path, limit_mb: int) -> None:
    with parsing(path, "a file"):
        if not path.is_file():
            raise InputError(path, "the file is missing", "Check the name, and that the whole folder was copied")
        _check_size(path, path.stat().st_size, limit_mb)


def read_json(path: Path) -> Any:
    check_file(path, MAX_JSON_MB)
    with parsing(path, "JSON"):
        return json.loads(path.read_bytes())


def read_arrays(path: Path, names: list[str] | None = None) -> dict[str, NDArray[Any]]:
    """The arrays of an .npz file, or those of `names` that it has. Pickles are refused."""
    check_file(path, MAX_ARRAYS_MB)
    with parsing(path, "a NumPy .npz archive"), zipfile.ZipFile(path) as archive:
        entries = {entry.filename.removesuffix(".npy"): entry for entry in archive.infolist()}
        entries = {name: entry for name, entry in entries.items() if names is None or name in names}
        _check_size(path, sum(entry.file_size for entry in entries.values()), MAX_ARRAYS_MB)
        return {name: np.lib.format.read_array(archive.open(entry)) for name, entry in entries.items()}


def check_version(path: Path, content: object, newest: int) -> None:
    """A file with no version is of version 1."""
    version = content.get("version", 1) if isinstance(content, Mapping) else 1
    if type(version) not in (int, float) or version < 1 or version % 1:
        raise InputError(path, f"its version, {version!r:.40}, is not a whole number from 1", f"Set it to {newest}")
    if version > newest:
        raise InputError(path, f"it is of version {version}, and this release reads up to {newest}", "Upgrade bimanual")


@contextmanager
def parsing(path: Path, expected: str) -> Iterator[None]:
    """Parsers raise almost anything on damaged input, so everything is caught."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(path, f"it cannot be read ({error})", "Check its permissions, or copy it again") from error
    except Exception as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        cause = f"it is truncated, damaged or not {expected} ({detail:.200})"
        raise InputError(path, cause, "Correct it, or write or copy it again") from error


def _check_size(path: Path, size: int, limit_mb: int) -> None:
    if size > limit_mb * 10**6:
        raise InputError(path, f"it holds {size / 1e6:.1f} MB, over the limit of {limit_mb} MB", "Make it smaller")
