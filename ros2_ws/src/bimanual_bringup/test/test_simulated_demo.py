"""The demo through real ROS processes into the MuJoCo robot, with the nodes wired directly."""

from contextlib import closing

import numpy as np
from bimanual_bringup.graph import Inbox
from bimanual_bringup.processes import DEMO_CELL, demo_run
from bimanual_bringup.settings import MARKERS, PROGRESS, STATES, Settings
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseArray
from mcap.reader import make_reader
from rclpy.serialization import deserialize_message
from running_cell import RunningCell
from sensor_msgs.msg import JointState
from std_msgs.msg import Float32
from visualization_msgs.msg import MarkerArray


def logged(folder, topic, kind):
    with (folder / "replay.mcap").open("rb") as file:
        return [deserialize_message(message.data, kind) for *_, message in make_reader(file).iter_messages([topic])]


def test_the_demo_completes_its_task(tmp_path):
    settings = Settings(str(demo_run(DEMO_CELL)), logs=str(tmp_path / "logs"), direct=True)
    watched = {MARKERS: MarkerArray, PROGRESS: Float32, STATES: JointState, "/diagnostics": DiagnosticArray}
    with closing(RunningCell(settings, tmp_path)) as cell:
        inboxes = [Inbox(cell.node, kind, topic, 1, raw=False) for topic, kind in watched.items()]
        assert "middle at x" in cell.start()
        cell.until(lambda: cell.replay.outcome or cell.replay.fault, seconds=170)
        report, folder = cell.report(tmp_path / "logs")
        markers, progress, states, diagnostics = (cell.until(inbox.take) for inbox in inboxes)
    assert (report["outcome"], report["as_verified"], report["task"]["done"]) == ("completed", True, True)

    # The log, as ROS itself decodes it, against the verified run.
    rollout, staging = settings.run.rollout, settings.run.staging
    poses = logged(folder, "/bimanual/object_poses", PoseArray)
    places = np.array([[(p.position.x, p.position.y, p.position.z) for p in each.poses] for each in poses])
    assert np.ptp(rollout.object_pos, axis=0).max() > 0.05
    np.testing.assert_allclose(np.ptp(places, axis=0), np.ptp(rollout.object_pos, axis=0), atol=0.02)
    np.testing.assert_allclose(places[-1], rollout.object_pos[-1], atol=0.02)
    sent = logged(folder, "/bimanual/right_arm/commanded", JointState)
    rows = staging.targets[:, [staging.cell.joint_names.index(name) for name in sent[0].name]]
    misses = np.abs(rows[:, None] - np.array([message.position for message in sent])).max(2).min(1)
    assert np.percentile(misses, 90) < 1e-6

    assert {marker.ns for marker in markers.markers} == {"objects", "placement", "planned path", "human"}
    assert progress.data > 0.99
    assert sorted(states.name) == sorted(staging.cell.joint_names)
    assert len(diagnostics.status) == 5
    assert DiagnosticStatus.ERROR not in [status.level for status in diagnostics.status]
