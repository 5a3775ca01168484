"""replay.launch.py itself, with a real controller manager."""

import os
import shutil
import signal
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

import pytest

pytest.importorskip("launch_ros", reason="needs ROS 2's launch and ros2_control")

import launch_testing
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from running_cell import Operator

LAUNCH_FILE = Path(__file__).resolve().parents[1] / "launch" / "replay.launch.py"


@pytest.mark.launch_test
@launch_testing.ready_to_test_action_timeout(300)  # Launching plans the demo.
def generate_test_description():
    logs = Path(tempfile.mkdtemp())
    replay = IncludeLaunchDescription(str(LAUNCH_FILE), launch_arguments={"logs": str(logs), "rviz": "false"}.items())
    return LaunchDescription([replay, launch_testing.actions.ReadyToTest()]), {"logs": logs}


class TestReplay(unittest.TestCase):
    def test_the_demo_completes_and_killing_the_controller_manager_stops_the_next(self, proc_info, logs):
        self.addCleanup(shutil.rmtree, logs)
        with closing(Operator()) as cell:
            cell.until(lambda: cell.replay.outcome or cell.replay.fault, seconds=170)
            report, folder = cell.report(logs)
            assert (report["outcome"], report["as_verified"], report["task"]["done"]) == ("completed", True, True)

            cell.start()
            cell.until(lambda: cell.replay.phase == "approach" and cell.replay.progress > 0.3)
            (manager,) = (event for event in proc_info if event.process_name.startswith("controller_manager"))
            os.kill(manager.pid, signal.SIGKILL)
            cell.until(lambda: all(guard.fault and guard.state == "idle" for guard in cell.guards.values()))
            for guard in cell.guards.values():
                assert guard.fault.kind == "dead node"
                assert guard.stopped_at - guard.heartbeat <= 0.05 + 0.05
            assert cell.report(logs, [folder])[0]["outcome"] == "fault"
