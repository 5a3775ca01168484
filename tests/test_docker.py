"""What can be checked of the image and the compose file without a Docker engine."""

import ipaddress
import json
import shutil
import subprocess
import tomllib
import venv
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

ROOT = Path(__file__).parents[1]
DOCKER = ROOT / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]
IN_ROS_BASE = {"ament_index_python", "launch", "launch_ros", "rclpy", "ros2launch", "std_srvs"}


def test_ports_are_published_on_loopback_alone():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports
    assert all(ipaddress.ip_address(port.split(":")[0]).is_loopback for port in ports)


def test_what_starts_by_default_has_no_network():
    assert [service["network_mode"] for service in SERVICES.values() if "profiles" not in service] == ["none"]


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed")
def test_compose_accepts_the_file():
    command = ["docker-compose", "--file", DOCKER / "compose.yaml", "--profile", "*", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command))["services"]
    assert services.keys() == SERVICES.keys()
    assert Path(services["sim"]["build"]["context"], services["sim"]["build"]["dockerfile"]).is_file()


def test_the_image_gets_every_package_of_the_distribution_and_every_launch_file():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    patterns = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    kept = {path for pattern in patterns for path in ROOT.glob(pattern)}
    assert {ROOT / package for package in packages["packages"]} <= kept
    assert {ROOT / "launch", ROOT / "ros2_ws" / "src"} <= kept


def test_the_apt_list_has_what_the_workspace_needs_beyond_ros_base():
    manifests = [ElementTree.parse(file) for file in ROOT.glob("ros2_ws/src/*/package.xml")]
    needed = {depend.text for manifest in manifests for depend in manifest.iter("exec_depend")}
    needed -= IN_ROS_BASE | {manifest.findtext("name") for manifest in manifests}
    wanted = {f"ros-jazzy-{name.replace('_', '-')}" for name in needed if not name.endswith("_msgs")}
    assert wanted
    assert wanted <= set((DOCKER / "apt-packages.txt").read_text().split())


def test_the_dds_profile_has_shared_memory_alone():
    profile = ElementTree.parse(DOCKER / "fastdds-shm.xml")
    (transport,) = profile.iterfind(".//{*}transport_descriptor")
    participant = profile.find(".//{*}participant[@is_default_profile='true']")
    assert transport.findtext("{*}type") == "SHM"
    assert [used.text for used in participant.iterfind(".//{*}transport_id")] == [transport.findtext("{*}transport_id")]
    assert participant.findtext(".//{*}useBuiltinTransports") == "false"


def test_the_setup_script_puts_the_environment_first_and_dds_off_the_network(tmp_path):
    root = tmp_path.resolve() / "my robot"
    shutil.copytree(DOCKER, root / "docker")
    venv.create(root / ".venv-robot", symlinks=True)
    (root / "ros2_ws/install").mkdir(parents=True)
    (root / "ros2_ws/install/setup.bash").write_text("export PYTHONPATH=/ros ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET")
    script = "export ROS_DISCOVERY_SERVER=elsewhere; source docker/setup.bash && env -0"
    listing = subprocess.check_output(["bash", "-c", script], cwd=root, text=True)
    environment = dict(entry.split("=", 1) for entry in listing.split("\0") if entry)
    assert environment["PYTHONPATH"] == f"{next(root.glob('.venv-robot/lib/*/site-packages'))}:/ros"
    assert environment["FASTRTPS_DEFAULT_PROFILES_FILE"] == str(root / "docker/fastdds-shm.xml")
    assert environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "SYSTEM_DEFAULT"
    assert "ROS_DISCOVERY_SERVER" not in environment
