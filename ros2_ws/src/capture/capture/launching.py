"""Turns a function that lists processes into a launch description."""

import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from bimanual_bringup.processes import Process, isolation
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.launch_description import LaunchDescription
from launch_ros.actions import Node

from bimanual_core.errors import InputError


def describe(
    arguments: Mapping[str, tuple[str, str]], processes: Callable[[Mapping[str, str]], dict[str, Process]], *others: Any
) -> LaunchDescription:
    """Everything ends when the capture node does, and a take goes on whatever else dies."""

    def nodes(context: Any) -> list[Node]:
        try:
            started = processes(context.launch_configurations)
        except InputError as error:
            print(error, file=sys.stderr)
            sys.exit(2)
        shared = {"output": "screen", "additional_env": isolation(os.environ), "sigterm_timeout": "30"}
        return [
            Node(**process._asdict(), **shared, exec_name=name, on_exit=Shutdown() if name == "capture" else None)
            for name, process in started.items()
        ]

    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes), *others])
