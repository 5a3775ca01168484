"""Reads YAML with every scalar left as text, so that `1e-3` can be a number and `0123` a serial number."""

import math
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from bimanual_core.cells.section import Text
from bimanual_core.errors import InputError
from bimanual_core.reading import check_file, parsing

MAX_KB, MAX_VALUES, MAX_DEPTH = 100, 20_000, 12
_STANDARD = "tag:yaml.org,2002:"


def read_yaml(path: Path) -> Any:
    """Dicts, lists, None and Text. A value tagged `!degrees` becomes a float in radians."""
    check_file(path, 1)
    if path.stat().st_size > MAX_KB * 1000:
        raise InputError(path, f"it is over the limit of {MAX_KB} kB", "Check that it is the right file")
    values = count()

    def convert(node: yaml.Node, depth: int) -> Any:
        if next(values) > MAX_VALUES or depth > MAX_DEPTH:
            cause = f"it expands to over {MAX_VALUES} values or {MAX_DEPTH} levels"
            raise InputError(path, cause, "Remove the aliases that repeat or contain themselves")
        if isinstance(node, yaml.MappingNode):
            return mapping(node, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            if node.tag == "!degrees":
                return [_radians(item, path) for item in node.value]
            return [convert(item, depth + 1) for item in _untagged(node, path)]
        if node.tag == "!degrees":
            return _radians(node, path)
        if node.tag == f"{_STANDARD}null":
            # A heading whose lines are commented out must not erase what the file inherits, as `null` does.
            return None if node.value else {}
        text = Text(_untagged(node, path))
        text.file = path
        return text

    def mapping(node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        merged, own = dict[str, Any](), dict[str, Any]()
        for key, value in _untagged(node, path):
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(path, f"the key on {_line(key)} is not a plain name", "Correct it")
            if key.value in own:
                raise InputError(path, f"the key '{key.value:.60}' is repeated on {_line(key)}", "Keep one of the two")
            own[key.value] = convert(value, depth)
        shared = own.pop("<<", [])
        for table in reversed(shared if isinstance(shared, list) else [shared]):
            merged |= table
        return merged | own

    with parsing(path, "YAML"):
        try:
            root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = f"line {line} is not valid YAML ({', '.join(filter(None, [error.context, error.problem])):.200})"
            raise InputError(path, cause, "Correct it, and indent with spaces") from error
        if root is None:
            raise InputError(path, "the file is empty", "See docs/cells.md")
        return convert(root, 0)


def _untagged(node: yaml.Node, path: Path) -> Any:
    if not node.tag.startswith(_STANDARD) or "python/" in node.tag:
        raise InputError(path, f"the tag '{node.tag:.60}' on {_line(node)} is not known", "The only tag is !degrees")
    return node.value


def _radians(node: yaml.Node, path: Path) -> float:
    try:
        return math.radians(float(node.value))
    except (TypeError, ValueError) as error:
        raise InputError(path, f"!degrees on {_line(node)} is not on a number", "Write it like !degrees 90") from error


def _line(node: yaml.Node) -> str:
    return f"line {node.start_mark.line + 1}"
