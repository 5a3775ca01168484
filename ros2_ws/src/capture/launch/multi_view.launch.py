"""Runs a rig of cameras (docs/capture.md). With no arguments: a simulated one."""

import os

from ament_index_python.packages import get_package_share_path
from capture.launching import describe
from capture.processes import ARGUMENTS, PACKAGE, capture_processes


def generate_launch_description():
    view = get_package_share_path(PACKAGE) / "config" / "multi_view.rviz"
    return describe(ARGUMENTS, lambda given: capture_processes(given, os.environ, view))
