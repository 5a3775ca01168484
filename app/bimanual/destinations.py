"""Chooses a run's folder, so that it replaces neither another clip's run nor, if it failed, a verified one."""

import hashlib
import itertools
import json
from collections.abc import Container
from pathlib import Path
from typing import Any

from bimanual_core.demonstration import Demonstration
from bimanual_core.errors import InputError
from bimanual_core.reading import read_json

ORIGIN = "origin.json"


def origin(source: Path, demo: Demonstration) -> dict[str, str]:
    """Either entry identifies a clip: the path survives an edit, and the digest survives a move."""
    arrays = (*demo.hands.values(), demo.object_pos, demo.object_quat, *(part.vertices for part in demo.objects))
    return {"path": str(source.resolve()), "sha256": hashlib.sha256(b"".join(map(bytes, arrays))).hexdigest()}


def save_origin(clip: dict[str, str], run: Path) -> None:
    (run / ORIGIN).write_text(json.dumps(clip, indent=1) + "\n", encoding="utf-8")


def run_folder(wanted: Path, clip: dict[str, str], taken: Container[Path]) -> Path:
    """The first of NAME, NAME-2, NAME-3 and so on that is not `taken` and holds no other clip's run."""
    numbered = (wanted.with_name(f"{wanted.name}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([wanted], numbered) if path not in taken and not _foreign(path, clip))


def holds_verified_run(folder: Path) -> bool:
    return _read(folder / "execution.json").get("verified") is True


def _foreign(folder: Path, clip: dict[str, str]) -> bool:
    earlier = _read(folder / ORIGIN)
    return bool(earlier) and all(earlier.get(key) != value for key, value in clip.items())


def _read(path: Path) -> dict[str, Any]:
    try:
        content = read_json(path)
    except InputError:
        return {}
    return content if isinstance(content, dict) else {}
