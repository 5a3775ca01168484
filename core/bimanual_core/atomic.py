"""Writes files and folders so that a kill at any moment leaves the earlier result or the whole new one."""

import ctypes
import fcntl
import hashlib
import itertools
import json
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bimanual_core.errors import InputError

MANIFEST = ".bimanual.json"
"""Marks a folder as ours, and tells the files that we wrote from those that a user added or changed."""
_STAGING = re.compile(r"\..*\.partial-[0-9a-f]{8}", re.DOTALL)
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def check_replaceable(target: Path | str, kind: str = "run") -> None:
    """Raises InputError unless `staged_folder` may write here. Changes nothing."""
    target = Path(target)
    with _writing(target):
        place = Path(os.path.realpath(target))
        if place.exists() and not place.is_dir():
            raise InputError(target, "it is a file, not a folder", "Choose another output folder")
        if place.exists() and any(place.iterdir()) and _our_files(place, kind) is None:
            cause = f"this folder is not empty and is not an earlier {kind} written by bimanual"
            raise InputError(target, cause, "Choose another output folder, or move this one away")
        ancestor = next(folder for folder in place.parents if folder.exists())
        if not ancestor.is_dir() or not os.access(ancestor, os.W_OK | os.X_OK):
            raise InputError(target, f"no folder can be made in {ancestor}", "Choose another output folder")


@contextmanager
def staged_folder(target: Path | str, kind: str = "run") -> Iterator[Path]:
    """Yields an empty hidden sibling of `target`, which takes its place when the block ends without an error.

    Only an empty folder or an earlier one of the same `kind` is replaced, and a user's files in it are kept.
    A folder that is already being staged is yielded as it is, so that writers can be combined.
    """
    if _STAGING.fullmatch(Path(target).name):
        yield Path(target)
        return
    check_replaceable(target, kind)
    target = Path(os.path.realpath(target))
    staging, earlier = _staging_path(target), target.with_name(f"{_hidden(target)}.earlier")
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, staging, ignore_errors=True)
        with _writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            with _locked(target.parent):
                _recover(target, earlier)
                staging.mkdir()
                stack.enter_context(_locked(staging))
        yield staging
        with _writing(target):
            files = {path.relative_to(staging).as_posix(): _digest(path) for path in _files(staging)}
            (staging / MANIFEST).write_text(json.dumps({"kind": kind, "files": files}, indent=1))
            for path in _files(staging):
                with path.open("rb") as file:
                    os.fsync(file)
            with _locked(target.parent):
                check_replaceable(target, kind)
                if target.exists():
                    _keep_users_files(target, staging, _our_files(target, kind) or {})
                    _swap(staging, target, earlier)
                else:
                    staging.rename(target)


@contextmanager
def staged_file(target: Path | str) -> Iterator[BinaryIO]:
    """Yields a hidden sibling of `target`, open for writing, which takes its place when the block succeeds."""
    staging = _staging_path(Path(target))
    with _writing(Path(target)):
        staging.parent.mkdir(parents=True, exist_ok=True)
        try:
            with staging.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file)
            staging.replace(target)
        finally:
            staging.unlink(missing_ok=True)


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(target, f"it cannot be written ({error})", "Check the permissions and free space") from error


@contextmanager
def _locked(folder: Path, wait: bool = True) -> Iterator[bool]:
    """Yields whether the lock is held. It dies with its process, which tells live staging folders from dead ones."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        held = False
        with suppress(OSError):  # Taken, or a network file system that cannot lock folders.
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        yield held
    finally:
        with suppress(OSError):  # Closing alone would leave the lock with any forked child.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _hidden(target: Path) -> str:
    """Unique to the target, and short enough to take a suffix however long the target's name is."""
    return f".{target.name[:40]}-{zlib.crc32(os.fsencode(target.name)):08x}"


def _staging_path(target: Path) -> Path:
    return target.with_name(f"{_hidden(target)}.partial-{secrets.token_hex(4)}")


def _recover(target: Path, earlier: Path) -> None:
    """Undoes what killed writers of this target left behind."""
    if earlier.exists():
        earlier.rename(_staging_path(target) if target.exists() else target)
    for path in target.parent.iterdir():
        if path.name.startswith(f"{_hidden(target)}.partial-"):
            with suppress(FileNotFoundError), _locked(path, wait=False) as abandoned:
                if abandoned:
                    shutil.rmtree(path, ignore_errors=True)


def _swap(staging: Path, target: Path, earlier: Path) -> None:
    """Leaves each folder under the other's name."""
    if not _exchange(staging, target):
        target.rename(earlier)
        try:
            staging.rename(target)
        finally:
            earlier.rename(staging if target.exists() else target)


def _exchange(first: Path, second: Path) -> bool:
    """Swaps two folders in one step, where the kernel and the file system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    return rename is not None and not rename(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)


def _our_files(folder: Path, kind: str) -> dict[str, str] | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["kind"] == kind:
            return dict(manifest["files"])
    return None


def _keep_users_files(source: Path, destination: Path, ours: dict[str, str], prefix: str = "") -> None:
    """Links, never moves, so that the earlier folder stays whole until the swap."""
    for path in sorted(source.iterdir()):
        name, kept = prefix + path.name, destination / path.name
        folder = path.is_dir() and not path.is_symlink()
        if name == MANIFEST or (name in ours and path.is_file() and _digest(path) == ours[name]):
            continue
        others = (path.with_name(f"{path.stem}.kept-{n}{path.suffix}") for n in itertools.count(1))
        while os.path.lexists(kept) and not (folder and kept.is_dir()):
            if not os.path.lexists(other := next(others)):
                kept = destination / other.name
        if folder:
            kept.mkdir(exist_ok=True)
            _keep_users_files(path, kept, ours, f"{name}/")
            if any(path.iterdir()) and not any(kept.iterdir()):
                kept.rmdir()
        elif path.is_symlink():
            kept.symlink_to(path.readlink())
        else:
            try:
                kept.hardlink_to(path)
            except OSError:
                shutil.copy2(path, kept)


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
