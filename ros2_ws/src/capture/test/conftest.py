import os
import sys
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE), str(HERE.parents[1] / "bimanual_bringup" / "test")]
os.environ.update(import_module("running_cell").SHARED_MEMORY_ONLY)
