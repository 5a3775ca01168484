"""Capture, reconstruction and transfer as one cell: each finished take becomes a run (docs/capture.md).

With no arguments, one take of the simulated rig does.
"""

from ament_index_python.packages import get_package_share_path
from capture.launching import describe
from capture.processes import CELL_ARGUMENTS, PACKAGE, cell_processes
from launch.actions import IncludeLaunchDescription


def generate_launch_description():
    cameras = IncludeLaunchDescription(str(get_package_share_path(PACKAGE) / "launch" / "multi_view.launch.py"))
    return describe(CELL_ARGUMENTS, cell_processes, cameras)
