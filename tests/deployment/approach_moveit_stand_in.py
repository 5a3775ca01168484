"""Stands in for moveit_py 2.12 and the messages that it takes, with the signatures of its bindings.

It plans nothing: it saves what it was given beside itself, and answers with the waypoints that the test left there.
"""

import json
import os
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

MODULES = ("moveit.planning", "moveit.core.robot_state", "moveit_msgs.msg", "shape_msgs.msg", "geometry_msgs.msg")
FOLDER = Path(__file__).parent


@dataclass(kw_only=True, slots=True)
class Point:
    x: float
    y: float
    z: float


@dataclass(kw_only=True, slots=True)
class MeshTriangle:
    vertex_indices: list


@dataclass(kw_only=True, slots=True)
class Mesh:
    vertices: list
    triangles: list


@dataclass(kw_only=True, slots=True)
class CollisionObject:
    ADD = b"\x00"
    id: str
    meshes: list
    operation: bytes = ADD
    header: SimpleNamespace = field(default_factory=lambda: SimpleNamespace(frame_id=""))


class RobotState:
    __slots__ = ("joint_positions", "model")

    def __init__(self, robot_model, /):
        self.model = robot_model

    def set_to_default_values(self):
        self.joint_positions = {joint.get("name"): 0.0 for joint in self.model.iterfind("joint[@type='revolute']")}

    def update(self, force=False, type="all"):  # noqa: A002
        assert set(self.joint_positions) == {j.get("name") for j in self.model.iterfind("joint[@type='revolute']")}


class MoveItPy:
    """Also its own scene monitor, scene and planning component."""

    def __init__(self, node_name="moveit_py", config_dict=None, provide_planning_service=True):
        for name in config_dict["planning_pipelines"]["pipeline_names"]:
            assert config_dict[name]["planning_plugins"]
        assert config_dict["plan_request_params"]["planning_pipeline"] in config_dict
        discovery = os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"]
        self.given = {"config": config_dict, "meshes": {}, "discovery": discovery}

    def get_robot_model(self):
        return ElementTree.fromstring(self.given["config"]["robot_description"])

    def get_planning_scene_monitor(self):
        return self

    def read_write(self):
        return nullcontext(self)

    def apply_collision_object(self, collision_object_msg, color_msg=None):
        assert self.get_robot_model().find("link").get("name") == collision_object_msg.header.frame_id
        (mesh,) = collision_object_msg.meshes
        self.given["meshes"][collision_object_msg.id] = [(p.x, p.y, p.z) for p in mesh.vertices]

    def get_planning_component(self, planning_component_name):
        groups = ElementTree.fromstring(self.given["config"]["robot_description_semantic"]).iterfind("group")
        assert planning_component_name in [group.get("name") for group in groups]
        return self

    def set_start_state(self, configuration_name=None, robot_state=None):
        self.given["start"] = robot_state.joint_positions

    def set_goal_state(self, configuration_name=None, robot_state=None):
        self.given["goal"] = robot_state.joint_positions

    def plan(self):
        (FOLDER / "given.json").write_text(json.dumps(self.given))
        between = json.loads((FOLDER / "between.json").read_text())
        if between == "crash":
            raise RuntimeError("Failed to load planning pipelines from parameter server")
        if between is None:
            return False
        # The bindings give a C++ map, which is sorted by name.
        states = (self.given["start"], *between, self.given["goal"])
        return SimpleNamespace(trajectory=[SimpleNamespace(joint_positions=dict(sorted(s.items()))) for s in states])
