"""ros2_control for a cell: one forward controller, and topic hardware in front of the drivers."""

from typing import Any
from xml.etree.ElementTree import SubElement, fromstring, tostring

from bimanual_bringup.settings import COMMANDS, CONTROLLER, PERIOD_S, STATES
from bimanual_core.cell import Cell
from bimanual_core.cells import to_urdf
from bimanual_deployment.messages import signal_names
from bimanual_deployment.wire import FRAME

BROADCASTER = "joint_state_broadcaster"
STATE_RATE_HZ = 50


def control_description(cell: Cell) -> str:
    """The cell's URDF, with a joint for each signal: ros2_control passes on nothing but a URDF's joints."""
    robot = fromstring(to_urdf(cell, hardware="topic", commands_topic=f"/{COMMANDS}", states_topic=f"/{STATES}"))
    (control,) = robot.findall("ros2_control")
    for name in signal_names(cell):
        SubElement(robot, "link", name=f"{name}_link")
        joint = SubElement(robot, "joint", name=name, type="continuous")
        SubElement(joint, "parent", link=FRAME)
        SubElement(joint, "child", link=f"{name}_link")
        interfaces = SubElement(control, "joint", name=name)
        SubElement(interfaces, "command_interface", name="position")
        SubElement(interfaces, "state_interface", name="position")
    return tostring(robot, encoding="unicode")


def controller_parameters(cell: Cell) -> dict[str, dict[str, Any]]:
    return {
        "controller_manager": {
            "update_rate": round(1 / PERIOD_S),
            # A target that is clamped on its way would hide a fault from the guard.
            "enforce_command_limits": False,
            CONTROLLER: {"type": "forward_command_controller/ForwardCommandController"},
            BROADCASTER: {"type": "joint_state_broadcaster/JointStateBroadcaster"},
        },
        CONTROLLER: {"joints": [*cell.joint_names, *signal_names(cell)], "interface_name": "position"},
        BROADCASTER: {"joints": list(cell.joint_names), "interfaces": ["position"], "update_rate": STATE_RATE_HZ},
    }
