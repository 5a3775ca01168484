"""Replays a verified run (docs/replay.md). With no arguments: the demo, on a MuJoCo robot."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

from ament_index_python.packages import get_package_share_path
from bimanual_bringup.processes import ARGUMENTS, PACKAGE, isolation, processes, read_arguments
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from bimanual_core.errors import InputError


def nodes(context):
    try:
        settings, rviz = read_arguments(context.launch_configurations, os.environ)
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    scratch = Path(tempfile.mkdtemp(prefix="bimanual-launch-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    view = get_package_share_path(PACKAGE) / "config" / "replay.rviz" if rviz else None
    return [
        Node(**process._asdict(), exec_name=name, output="screen", additional_env=isolation(os.environ))
        for name, process in processes(settings, scratch, view).items()
    ]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
