"""The command line: calls the Python functions, prints their results and chooses the exit status."""

import json
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import bimanual
from bimanual import process
from bimanual.arguments import parser
from bimanual_core.errors import InputError

SUCCESS, FAILED, UNUSABLE = 0, 1, 2
Show = Callable[[dict[str, Any], str], None]
"""Prints a result, given as a record and as text."""


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(argv))
    command, as_json = options.pop("command"), options.pop("json")

    def show(record: dict[str, Any], text: str) -> None:
        if line := json.dumps(record) if as_json else text:
            print(line, flush=True)

    try:
        process.prepare(with_mujoco=command != "doctor")
        return _COMMANDS[command](show, **options)
    except InputError as error:
        _complain(error)
        return UNUSABLE
    except KeyboardInterrupt:
        return process.interrupted()
    except BrokenPipeError:  # As after `| head`. Python would try to flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except ImportError as error:
        _complain(f"the installation is incomplete ({error}). Run `bimanual doctor`.")
        return FAILED


def _complain(message: object) -> None:
    print(f"bimanual: {message}", file=sys.stderr, flush=True)


def _results(show: Show, results: "Iterable[bimanual.Result | bimanual.Rejected]") -> int:
    status = SUCCESS
    for result in results:
        if isinstance(result, bimanual.Result):
            for note in result.notes:
                _complain(note)
            status = max(status, SUCCESS if result.verified else FAILED)
            show(result.record(), result.summary())
            continue
        if isinstance(result.error, InputError):
            _complain(result.error)
            status = UNUSABLE
        else:
            traceback.print_exception(result.error)
            _complain(f"{result.source}: the transfer stopped on the unexpected error above. Please report it.")
            status = max(status, FAILED)
        show(result.record(), "")
    return status


def _view(show: Show, path: Path, **options: Any) -> int:
    def announce(url: str) -> None:
        show({"path": str(path), "url": url}, f"Showing {path} at {url} until Ctrl-C")

    bimanual.view(path, ready=announce, **options)
    return SUCCESS


def _calibrate(show: Show, **options: Any) -> int:
    result = bimanual.calibrate(**options)
    for record, text in result.results():
        show(record, text)
    for message in (*result.notes, *result.problems, result.summary()):
        _complain(message)
    return FAILED if result.problems else SUCCESS


def _doctor(show: Show) -> int:
    checks = bimanual.doctor()
    for check in checks:
        show(asdict(check), str(check))
    return FAILED if any(check.required and not check.ok for check in checks) else SUCCESS


def _add_hand(show: Show, map_file: Path, output: Path) -> int:
    path = bimanual.add_hand(map_file, output)
    show({"hand": str(path)}, f"Wrote {path}. Use it with --robot.")
    return SUCCESS


def _add_arm(show: Show, map_file: Path, output: Path) -> int:
    path = bimanual.add_arm(map_file, output)
    show({"arm": str(path)}, f"Wrote {path}. Name it as an arm's model in a cell file.")
    return SUCCESS


def _reconstruct(show: Show, source: Path, output: Path, frames_only: bool = False, **options: Any) -> int:
    if frames_only:
        bimanual.export_frames(source, output, rig=options.get("rig"), quiet=options.get("quiet", False))
        show({"frames": str(output)}, f"Wrote {output}. Run the other models on it, then give it with --models.")
        return SUCCESS
    result = bimanual.reconstruct(source, output, **options)
    for note in result.notes:
        _complain(note)
    show(result.record(), result.summary())
    return FAILED if result.problem else SUCCESS


_COMMANDS: dict[str, Callable[..., int]] = {
    "demo": lambda show, **options: _results(show, [bimanual.demo(**options)]),
    "transfer": lambda show, **options: _results(show, bimanual.transfer_many(**options)),
    "calibrate": _calibrate,
    "reconstruct": _reconstruct,
    "view": _view,
    "doctor": _doctor,
    "add-hand": _add_hand,
    "add-arm": _add_arm,
}
