import os
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE), str(HERE.parents[3] / "tests" / "deployment")]


@pytest.fixture(scope="session")
def waving_run(tmp_path_factory):
    from synthetic_run import synthetic_run

    from bimanual_core.cells import load_cell
    from bimanual_core.execution_file import save_execution

    folder = tmp_path_factory.mktemp("runs") / "wavé 1e3"
    save_execution(synthetic_run(load_cell("ur5e-xhand"), 20), folder)
    return folder


@pytest.fixture(scope="session", autouse=True)
def off_the_network():
    """A real robot must never hear these tests."""
    from running_cell import SHARED_MEMORY_ONLY

    os.environ.update(SHARED_MEMORY_ONLY)
