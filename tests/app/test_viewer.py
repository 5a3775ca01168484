"""`bimanual view`, and the Playback behind it."""

import json
import signal
from http.client import HTTPConnection
from urllib.parse import urlsplit

import mujoco
import numpy as np
import pytest
from running import started, write_clip
from scipy.spatial.transform import Rotation

import bimanual
from bimanual_sim.rendering.camera import FOVY_DEG, follow
from bimanual_sim.rendering.playback import FPS, of_execution


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewed")
    return bimanual.transfer(write_clip(folder / "cup", rise=0.4), folder / "out", planner="none", video=False)


@pytest.mark.parametrize("noun", ["clip", "reference", "run"])
def test_each_noun_is_served_on_loopback_until_ctrl_c(result, noun):
    path = {"clip": result.source, "reference": result.run / "reference.npz", "run": result.run}[noun]
    with started("view", path, "--port", 0, "--no-browser", "--json") as process:
        address = urlsplit(json.loads(process.stdout.readline())["url"])
        assert address.hostname == "127.0.0.1"
        connection = HTTPConnection(address.netloc, timeout=30)
        connection.request("GET", "/")
        assert b"<html" in connection.getresponse().read().lower()
        connection.close()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60) == ("", "")
    assert process.returncode == 0


def test_the_robot_is_drawn_where_mujoco_had_it(result):
    execution, frame = result.execution, 30
    model = mujoco.MjModel.from_xml_string(execution.scene_xml)
    data = mujoco.MjData(model)
    data.qpos = execution.rollout.qpos[round(frame / FPS / model.opt.timestep)]
    mujoco.mj_kinematics(model, data)
    links = [shape for shape in of_execution(execution).shapes if shape.layer == "Robot"]
    assert len(links) == len(set(model.geom_bodyid[model.geom_type == mujoco.mjtGeom.mjGEOM_CAPSULE]))
    for link in links:
        turn = Rotation.from_quat(link.quat[frame], scalar_first=True).as_matrix()
        apart = np.hstack([data.xpos - link.pos[frame], data.xmat - turn.ravel()])
        assert np.abs(apart).max(1).min() < 1e-5


def test_the_camera_keeps_the_demonstrated_object_in_view(result):
    playback = of_execution(result.execution)
    camera = follow(playback, aspect=1.5)
    rays = playback.corners - camera.eye[:, None]
    up = np.array([0, 0, 1]) - camera.forward[2] * camera.forward
    angles = np.degrees(np.arctan2(rays @ up / np.linalg.norm(up), rays @ camera.forward))
    assert FOVY_DEG / 6 < np.abs(angles).max() < FOVY_DEG / 2
