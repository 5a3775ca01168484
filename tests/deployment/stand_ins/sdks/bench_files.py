"""How a test and a fake SDK inside a worker process talk: through two files in the folder that $BENCH names."""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace


def knobs():
    return SimpleNamespace(**json.loads(Path(os.environ["BENCH"], "knobs.json").read_text()))


def record(call, **details):
    with Path(os.environ["BENCH"], "calls.jsonl").open("a") as log:
        log.write(json.dumps({"call": call, "at": time.monotonic(), **details}) + "\n")


class Bench:
    """The test's side."""

    def __init__(self, folder, **knobs):
        self.folder, self.knobs = folder, {}
        folder.mkdir(exist_ok=True)
        (folder / "calls.jsonl").touch()
        self.set(**knobs)

    def set(self, **knobs):
        self.knobs.update(knobs)
        (self.folder / "new").write_text(json.dumps(self.knobs))
        (self.folder / "new").replace(self.folder / "knobs.json")

    def calls(self, name=None):
        calls = map(json.loads, (self.folder / "calls.jsonl").read_text().split("\n")[:-1])
        return [call for call in calls if name in (None, call["call"])]
