"""Plans once with moveit_py: a request as JSON on standard input, and the waypoints to the file that is named."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from geometry_msgs.msg import Point
from moveit.core.robot_state import RobotState
from moveit.planning import MoveItPy
from moveit_msgs.msg import CollisionObject
from shape_msgs.msg import Mesh, MeshTriangle


def main(request: dict[str, Any], answer: Path) -> None:
    moveit = MoveItPy(node_name="bimanual_approach", config_dict=request["config"], provide_planning_service=False)
    with moveit.get_planning_scene_monitor().read_write() as scene:
        for number, mesh in enumerate(request["meshes"]):
            scene.apply_collision_object(_collision_object(f"piece{number}", request["frame"], mesh))
    arms = moveit.get_planning_component(request["group"])
    arms.set_start_state(robot_state=_state(moveit, request["start"]))
    arms.set_goal_state(robot_state=_state(moveit, request["goal"]))
    result = arms.plan()
    if result:
        trajectory, partial = result.trajectory, answer.with_suffix(".partial")
        partial.write_text(json.dumps([trajectory[i].joint_positions for i in range(len(trajectory))]))
        partial.replace(answer)
    # MoveItPy leaves a detached thread spinning, which an orderly exit would race with.
    os._exit(0 if result else 1)


def _state(moveit: MoveItPy, angles: dict[str, float]) -> RobotState:
    state = RobotState(moveit.get_robot_model())
    state.set_to_default_values()
    state.joint_positions = angles
    state.update()
    return state


def _collision_object(name: str, frame: str, mesh: dict[str, Any]) -> CollisionObject:
    vertices = [Point(x=x, y=y, z=z) for x, y, z in mesh["vertices"]]
    triangles = [MeshTriangle(vertex_indices=face) for face in mesh["faces"]]
    message = CollisionObject(id=name, meshes=[Mesh(vertices=vertices, triangles=triangles)])
    message.header.frame_id, message.operation = frame, CollisionObject.ADD
    return message


if __name__ == "__main__":
    main(json.load(sys.stdin), Path(sys.argv[1]))
