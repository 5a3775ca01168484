"""The plain functions behind the launch file."""

import json
from dataclasses import asdict
from pathlib import Path
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
import rclpy
import yaml
from bimanual_bringup import processes as launching
from bimanual_bringup.control import control_description, controller_parameters
from bimanual_bringup.processes import isolation, processes, read_arguments
from bimanual_bringup.settings import CONTROLLER, MARKERS
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from bimanual_core.cells import BUILT_IN_CELLS, load_cell
from bimanual_core.errors import InputError
from bimanual_deployment import wire
from bimanual_deployment.replay.conductor import Conductor

OURS = {"replay", "recorder", "monitor", "controller_manager", "spawner"}


def test_no_arguments_mean_the_demo_in_simulation(waving_run, tmp_path, monkeypatch):
    monkeypatch.setattr(launching, "demo_run", {launching.DEMO_CELL: waving_run}.get)
    settings, rviz = read_arguments({}, {})
    assert (settings.hardware, settings.autostart, rviz) == ("sim", True, False)
    assert processes(settings, tmp_path).keys() == OURS | {"simulator"}
    assert read_arguments({}, {"DISPLAY": ":0"})[1]
    assert {"rviz", "robot_state_publisher"} < processes(settings, tmp_path, Path("view.rviz")).keys()


def test_real_hardware_gets_a_driver_for_each_device_and_never_starts_by_itself(waving_run, tmp_path):
    (tmp_path / "my cell.yaml").write_text(
        "version: 1\nextends: ur5e-xhand\narms: {left: {address: 127.0.0.2}, right: {address: 127.0.0.3}}\n"
        f"hands: {{left: {{address: {tmp_path}/left}}, right: {{address: {tmp_path}/right}}}}\n"
    )
    given = {"execution": str(waving_run), "cell": str(tmp_path / "my cell.yaml"), "hardware": "real"}
    settings = read_arguments(given, {})[0]
    assert not settings.autostart
    assert not settings.allow_fragile
    assert processes(settings, tmp_path).keys() == OURS | {"left_arm", "right_arm", "left_hand", "right_hand"}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"hardware": "real"}, "no cell is named"),
        ({"hardware": "real", "cell": "ur5e-xhand"}, "no address for left_arm"),
        ({"hardware": "real", "cell": "ur5e-xhand", "autostart": "True"}, "never starts by itself"),
        ({"hardware": "real", "cell": "ur5e-xhand", "timeout": "1e-1"}, "cannot be used with real"),
        ({"hardware": "Real"}, "Choose sim, mock or real"),
        ({"cell": "ur5e-wuji"}, "another cell"),
        ({"trackers": "mug,cup"}, "for each of block"),
        ({"timeout": "soon"}, "not a number"),
        ({"allow_fragile": "perhaps"}, "true or false"),
        ({"execution": "/no/such/run"}, "/no/such/run"),
    ],
)
def test_bad_arguments_are_refused_before_anything_starts(waving_run, given, cause):
    with pytest.raises(InputError, match=cause):
        read_arguments({"execution": str(waving_run)} | given, {})


def test_a_node_reads_back_the_settings_whatever_the_paths(waving_run, tmp_path):
    settings = read_arguments({"execution": str(waving_run), "logs": '1e3 "a": #b\\'}, {})[0]
    context = rclpy.Context()
    context.init(list(processes(settings, tmp_path)["replay"].arguments))
    node = rclpy.create_node("replay", context=context, automatically_declare_parameters_from_overrides=True)
    wanted = {name: value for name, value in asdict(settings).items() if name != "device"}
    assert {name: node.get_parameter(name).value for name in wanted} == wanted
    node.destroy_node()
    context.shutdown()
    assert json.loads((tmp_path / "controllers.yaml").read_text())[CONTROLLER]


@pytest.mark.parametrize("name", BUILT_IN_CELLS)
def test_each_value_that_the_replay_sends_reaches_its_driver_through_ros2_control(name):
    cell = load_cell(name)
    robot, joints = fromstring(control_description(cell)), controller_parameters(cell)[CONTROLLER]["joints"]
    hardware = [joint.get("name") for joint in robot.findall("ros2_control/joint")]
    assert sorted(hardware) == sorted(joints)
    assert set(joints) <= {joint.get("name") for joint in robot.findall("joint")}
    values = np.arange(len(Conductor(cell, "sim").values), dtype=float)
    forwarded = dict(zip(joints, deserialize_message(wire.pack_array(values), Float64MultiArray).data, strict=True))
    message = JointState(name=hardware[::-1], position=[forwarded[joint] for joint in hardware[::-1]])
    for device in cell.devices:
        command = wire.CommandReader(device).read(serialize_message(message))
        assert list(command.targets) == [cell.joint_names.index(joint) for joint in device.joint_names]
        assert command.heartbeat == len(cell.joint_names)


def test_other_machines_are_shut_out_unless_the_user_has_chosen_a_transport():
    assert isolation({"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}) == {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    assert isolation({"FASTRTPS_DEFAULT_PROFILES_FILE": "profile.xml"}) == {}


def test_rviz_listens_to_the_markers():
    config = yaml.safe_load((Path(__file__).parents[1] / "config" / "replay.rviz").read_text())["Visualization Manager"]
    assert config["Global Options"]["Fixed Frame"] == wire.FRAME
    assert f"/{MARKERS}" in [display.get("Topic", {}).get("Value") for display in config["Displays"]]
