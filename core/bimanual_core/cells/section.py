"""Takes checked values out of a table in a user's file, and names the key and the cause when it cannot."""

import difflib
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from bimanual_core.arrays import Floats
from bimanual_core.errors import InputError

_REMEDY = "See docs/cells.md"


class Text(str):
    """A scalar as it was typed, and its file: paths are relative to that, whichever file extends it."""

    file: Path


@dataclass(frozen=True)
class Span:
    """The values that make sense for a quantity. Those outside are usually in the wrong unit."""

    low: float
    high: float
    unit: str = ""


METRES = Span(-10, 10, "metres")
RADIANS = Span(-6.2832, 6.2832, "radians")


class Section:
    """A key that is absent or null takes its default, and is required where the default is None."""

    def __init__(self, content: object, file: Path, where: str = "") -> None:
        self.file, self.where = file, where
        if not isinstance(content, dict):
            raise InputError(file, f"{where or 'the file'} must hold keys with values, not {content!r:.60}", _REMEDY)
        self.content: dict[str, Any] = content

    def __contains__(self, key: str) -> bool:
        return self.content.get(key) is not None

    def __iter__(self) -> Iterator[str]:
        return (key for key in self.content if key in self)

    def refuse(self, key: str, cause: str, remedy: str = _REMEDY) -> NoReturn:
        raise InputError(getattr(self.content.get(key), "file", self.file), f"{self._name(key):.120} {cause}", remedy)

    def only(self, *keys: str) -> "Section":
        for key in self.content:
            if key not in keys:
                self.refuse(key, "is not a known key", nearest(key, keys))
        return self

    def section(self, key: str) -> "Section":
        return Section(self._value(key, {}), self.file, self._name(key))

    def text(self, key: str, default: str | None = None) -> str:
        value = self._value(key, default)
        if not isinstance(value, str) or not value.strip() or not value.isprintable():
            self.refuse(key, f"must be one line of text, not {value!r:.60}")
        return str(value)

    def texts(self, key: str) -> list[str]:
        values = self._value(key, [])
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            self.refuse(key, f"must be a list of names, not {values!r:.60}")
        return values

    def choice(self, key: str, choices: Collection[str], default: str | None = None) -> str:
        value = self.text(key, default)
        if value not in choices:
            self.refuse(key, f"cannot be {value!r:.60}", nearest(value, choices))
        return value

    def path(self, key: str) -> Path:
        folder = getattr(self.content.get(key), "file", self.file).parent
        return Path(folder / Path(self.text(key)).expanduser())

    def name_or_path(self, key: str, names: Collection[str]) -> str | Path:
        if (name := self.text(key)) in names:
            return name
        if not self.path(key).is_file():
            self.refuse(key, f"is {name!r:.200}, which is neither built in nor a file", nearest(name, names))
        return self.path(key)

    def number(self, key: str, span: Span, default: float | None = None) -> float:
        return self._number(key, self._value(key, default), span)

    def numbers(self, key: str, count: int, span: Span, default: Floats | None = None) -> Floats:
        values = self._value(key, None if default is None else default.tolist())
        if not isinstance(values, list) or len(values) != count:
            self.refuse(key, f"must be a list of {count} numbers, not {values!r:.120}")
        return np.array([self._number(key, value, span) for value in values])

    def _name(self, key: str) -> str:
        return f"{self.where}.{key}" if self.where else key

    def _value(self, key: str, default: object) -> Any:
        if key not in self and default is None:
            self.refuse(key, "is missing")
        if self.content.get(key) == {} != default:
            self.refuse(key, "has no value", "Give one, or remove the key")
        return self.content[key] if key in self else default

    def _number(self, key: str, value: Any, span: Span) -> float:
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number):
            self.refuse(key, f"holds {value!r:.60}, not a finite number", "Write it like 0.25, with no unit")
        if not span.low <= number <= span.high:
            remedy = f"Give it in {span.unit}" if span.unit else _REMEDY
            self.refuse(key, f"holds {number:g}, outside {span.low:g} to {span.high:g}", remedy)
        return number


def nearest(name: str, valid: Collection[str]) -> str:
    """A remedy for a name that is not valid."""
    close = difflib.get_close_matches(name[:100].lower(), valid, n=1)
    if close:
        return f"The nearest is '{close[0]}'"
    return f"Use one of {', '.join(valid)}" if valid else "Remove it"
