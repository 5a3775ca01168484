import os
import sys
from importlib import import_module
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE), str(HERE.parents[3] / "tests" / "deployment")]
# A real robot must never hear these tests.
os.environ.update(import_module("running_cell").SHARED_MEMORY_ONLY)


@pytest.fixture(scope="session")
def waving_run(tmp_path_factory):
    from synthetic_run import synthetic_run

    from bimanual_core.cells import load_cell
    from bimanual_core.execution_file import save_execution

    folder = tmp_path_factory.mktemp("runs") / "wavé 1e3"
    save_execution(synthetic_run(load_cell("ur5e-xhand"), 24, period_s=8), folder)
    return folder
