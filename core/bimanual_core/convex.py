"""Convex pieces of a mesh, for collision, cached on disk by content."""

import contextlib
import hashlib
import zipfile
from pathlib import Path

import numpy as np

from bimanual_core.arrays import Floats, Ints
from bimanual_core.atomic import staged_file
from bimanual_core.cache import cache_folder
from bimanual_core.errors import InputError

_METHOD = b"2"
"""Part of every cache key. Change it whenever the decomposition's results change."""


def convex_pieces(vertices: Floats, faces: Ints) -> list[Floats]:
    """The hull vertices, (V, 3) in the mesh frame, of convex pieces whose union has the mesh's surface."""
    vertices = np.ascontiguousarray(vertices, dtype=np.float64)
    faces = np.ascontiguousarray(faces, dtype=np.int64)
    key = hashlib.sha256(_METHOD + b"%d," % len(vertices) + vertices.tobytes() + faces.tobytes()).hexdigest()
    entry = cache_folder() / "convex" / f"{key[:32]}.npz"
    pieces = _read(entry)
    if pieces is None:
        from bimanual_core.decomposition import decompose  # Numba and SciPy are slow to import.

        pieces = decompose(vertices, faces)
        with contextlib.suppress(InputError), staged_file(entry) as file:  # An unwritable cache only costs time.
            np.savez(file, points=np.concatenate(pieces), starts=np.cumsum([len(piece) for piece in pieces])[:-1])
    return pieces


def _read(entry: Path) -> list[Floats] | None:
    """None when the entry is missing or damaged. The archive's checksums catch flipped bits."""
    try:
        with entry.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            return np.split(archive["points"], archive["starts"])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
