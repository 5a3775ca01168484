import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import rclpy
from capture import jobs, reconstruction
from capture.node import FINISHED
from capture.processes import CELL_ARGUMENTS, capture_processes, cell_processes
from running_rig import RunningRig
from std_msgs.msg import String

from bimanual.arguments import parser
from bimanual_core.cameras import Camera, Rig, save_rig
from bimanual_core.errors import InputError
from bimanual_core.mesh_file import load_mesh

RIG = """
calibration: rig.json
cameras: {a: {source: topic, topic: /a}, b: {source: topic, topic: /b}}
objects:
  cup: {box: [1, 2, 20, 21]}
  mug: {box: [3, 4, 22, 23], camera: b, scan: my mug.obj}
"""


def test_a_take_is_reconstructed_with_the_rig_files_objects_into_a_new_folder(tmp_path):
    matrix = np.array([[40.0, 0, 15.5], [0, 40, 11.5], [0, 0, 1]])
    save_rig(Rig(tuple(Camera(name, (32, 24), matrix) for name in "ab"), on_table=True), tmp_path / "rig.json")
    (tmp_path / "my mug.obj").touch()
    (tmp_path / "rig.yaml").write_text(RIG)
    (tmp_path / "pour").mkdir()
    arguments, clip = reconstruction.job(str(tmp_path / "rig.yaml"), tmp_path, [], Path("/takes/pour.mcap"))
    parsed = parser().parse_args(arguments)
    assert Path(parsed.output) == clip == tmp_path / "pour.2"
    assert parsed.objects == ["b:3,4,22,23", "a:1,2,20,21"]
    assert list(map(Path, parsed.meshes)) == [tmp_path / "my mug.obj"]
    (tmp_path / "rig.yaml").write_text(RIG.split("objects")[0])
    with pytest.raises(InputError, match="an object with a box"):
        cell_processes({"rig": str(tmp_path / "rig.yaml")})


def test_a_cell_with_no_arguments_takes_the_simulated_rig_through_with_nothing_more_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("BIMANUAL_CACHE", str(tmp_path))
    given = {name: default for name, (default, _) in CELL_ARGUMENTS.items()}
    assert "autostart:=true" in capture_processes(given, {}, Path())["capture"].arguments
    assert 'segmenter:="grabcut"' in cell_processes(given)["reconstruction"].arguments
    (mesh,) = parser().parse_args(reconstruction.job("", tmp_path, [], Path("take.mcap"))[0]).meshes
    assert load_mesh(Path(mesh)).is_watertight
    (tmp_path / "rig.yaml").write_text("cameras: {a: {source: topic, topic: /a}}")
    real = capture_processes(given | {"rig": str(tmp_path / "rig.yaml")}, {}, Path())
    assert "autostart:=false" in real["capture"].arguments
    with pytest.raises(InputError, match="Choose sam2 or grabcut"):
        cell_processes({"segmenter": "sam"})


def test_only_jobs_that_succeed_are_passed_on_and_a_failure_stops_none(tmp_path):
    def job(path):
        if path.name == "refused":
            raise InputError(path, "no", "No")
        return ["--help" if path.name == "good" else "no-such-command"], path

    rclpy.init()
    node, quitting = rclpy.create_node("jobs"), threading.Event()
    serving = threading.Thread(target=jobs.serve, args=(node, quitting, "given", "done", job))
    with closing(RunningRig({})) as rig:
        given, done = rig.node.create_publisher(String, "given", FINISHED), rig.listen(String, "done", FINISHED)
        for name in ("refused", "bad", "good"):
            given.publish(String(data=str(tmp_path / name)))
        serving.start()
        try:
            assert rig.until(lambda: done)[0].data == str(tmp_path / "good")
        finally:
            quitting.set()
            serving.join()
            rclpy.shutdown()
