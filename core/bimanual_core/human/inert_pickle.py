"""Reads the arrays out of a pickle without importing or calling anything that it names."""

import pickle
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array


class _Record:
    """Stands for every class and function, and only remembers what it was given."""

    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> Self:
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("Record", (_Record,), {})


def read_pickled_arrays(path: Path, names: list[str]) -> dict[str, NDArray[Any]]:
    """Those entries of a pickled dict, which may be NumPy arrays, chumpy arrays or SciPy CSC matrices."""
    with path.open("rb") as file:
        content = _Unpickler(file, encoding="latin1").load()
    return {name: _array(content[name]) for name in names}


def _array(record: _Record) -> NDArray[Any]:
    state = record.state
    if state is None:  # protocol 5
        data, dtype, shape, order = record.arguments[:4]
        return _numbers(data, dtype).reshape(shape, order=order)
    if isinstance(state, tuple):
        _, shape, dtype, fortran, data = state
        return _numbers(data, dtype).reshape(shape, order="F" if fortran else "C")
    if "indptr" in state:
        matrix = csc_array(tuple(_array(state[key]) for key in ("data", "indices", "indptr")), state["_shape"])
        matrix.check_format()
        return np.asarray(matrix.toarray())
    if "idxs" in state:  # chumpy's selection from another array
        return np.asarray(_array(state["a"]).ravel()[_array(state["idxs"])].reshape(state["preferred_shape"]))
    return _array(state["x"])


def _numbers(data: Any, dtype: _Record) -> NDArray[Any]:
    text = data.arguments[0] if isinstance(data, _Record) else data
    return np.frombuffer(text.encode("latin1") if isinstance(text, str) else text, dtype.state[1] + dtype.arguments[0])
