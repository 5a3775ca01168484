from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from capture.node import FINISHED
from capture.processes import capture_processes
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from running_rig import RunningRig
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from bimanual_core.errors import InputError
from bimanual_core.examples import generate
from bimanual_core.recording import open_recording
from bimanual_core.video import encode_jpeg


def running(wanted=None, **arguments):
    started = capture_processes({key: str(value) for key, value in arguments.items()}, {}, Path())
    return closing(RunningRig({name: started[name] for name in wanted or started}))


def test_the_simulated_rig_is_shown_tracked_and_recorded(tmp_path):
    with running(["capture", "box_tracker"], takes=tmp_path / "my: takes") as rig:
        poses, previews = rig.listen(PoseStamped, "/objects/box/pose"), rig.listen(Image, "/capture/preview")
        markers, infos = rig.listen(MarkerArray, "/capture/markers"), rig.listen(CameraInfo, "/cameras/top/camera_info")
        rig.until(lambda: len(poses) >= 3 and previews and infos)
        rig.until(lambda: {"box", "camera left"} <= {marker.ns for each in markers for marker in each.markers})
        path = generate("lift").object_pos[:, 0]
        for each in poses:
            position = [each.pose.position.x, each.pose.position.y, each.pose.position.z]
            assert (each.header.frame_id, each.pose.orientation.w) == ("table", pytest.approx(1, abs=0.03))
            assert np.linalg.norm(path - position, axis=1).min() < 0.004
        assert (infos[0].width, infos[0].k[0], len(previews[0].data)) == (960, 800, 720 * 450 * 3)

        assert not rig.call("/capture/stop").success
        name = SetParameters.Request(parameters=[Parameter("take", value="../pour 1").to_parameter_msg()])
        assert rig.call("/capture/set_parameters", SetParameters, name).results[0].successful
        take = tmp_path / "my: takes" / "pour_1.mcap"
        assert rig.call("/capture/start").message == str(take)
        rig.until(lambda: take.stat().st_size > 500_000)
    recording = open_recording(take)
    assert (recording.rig.names, recording.notes) == (("front", "top", "left", "right"), ())


def test_topics_are_recorded_with_their_gaps_and_a_silent_one_is_named(tmp_path):
    cameras = "{a: {source: topic, topic: /a/image/compressed}, b: {source: topic, topic: /b/image_raw}}"
    (tmp_path / "rig.yaml").write_text(f"fps: 20\ncameras: {cameras}")
    with running(rig=tmp_path / "rig.yaml", takes=tmp_path, take="007") as rig:
        diagnostics, finished = (
            rig.listen(DiagnosticArray, "/diagnostics"),
            rig.listen(String, "/capture/takes", FINISHED),
        )
        compressed = rig.node.create_publisher(CompressedImage, "/a/image/compressed", 50)
        raw, sent = rig.node.create_publisher(Image, "/b/image_raw", 50), []
        assert "camera a has sent no frame" in rig.call("/capture/start").message

        def shoot():
            header = CompressedImage().header
            header.stamp = rig.node.get_clock().now().to_msg()
            sent.append(encode_jpeg(np.full((24, 32), len(sent) % 256, np.uint8)))
            compressed.publish(CompressedImage(header=header, format="jpeg", data=sent[-1]))
            if len(sent) % 4:
                raw.publish(Image(header=header, width=32, height=24, step=96, encoding="bgr8", data=b"\0\0\xff" * 768))

        def counted(what):
            return {each.key: int(each.value) for each in diagnostics[-1].status[2].values}[what] if diagnostics else 0

        rig.node.create_timer(0.05, shoot)
        rig.until(lambda: rig.call("/capture/start").success)
        rig.until(
            lambda: diagnostics and "recording '007'" in diagnostics[-1].status[0].message and counted("frames") > 9
        )
        assert counted("dropped") > 0
        assert rig.call("/capture/stop").success
        assert rig.until(lambda: finished)[0].data == str(tmp_path / "007.mcap")
    recording = open_recording(tmp_path / "007.mcap")
    assert set(recording.compressed(0)) - {None} <= set(sent)
    assert next(each for each in recording.frames(1) if each is not None)[5, 5] == pytest.approx([255, 0, 0], abs=3)


def test_launch_arguments_are_checked_before_anything_starts(tmp_path):
    with pytest.raises(InputError, match="the file is missing"):
        capture_processes({"rig": str(tmp_path / "rig.yaml")}, {}, Path())
    with pytest.raises(InputError, match="Give true or false"):
        capture_processes({"autostart": "yes"}, {}, Path())
    assert capture_processes({}, {"DISPLAY": ":0"}, Path("v"))["rviz"].arguments == ("-d", "v", "-f", "table")
