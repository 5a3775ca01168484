"""The hands node: shows the hands in RViz, triangulated from the live cameras. It rests while nobody looks."""

import threading

from rclpy.node import Node
from visualization_msgs.msg import MarkerArray

from bimanual_core.demonstration import SIDES
from bimanual_core.recording.take_writer import world_frame
from bimanual_deployment.capture.rig_file import load_setup
from bimanual_deployment.capture.simulated import BONES
from bimanual_reconstruction.hands import LiveHands
from capture.node import HANDS, run, text
from capture.shapes import SKIN, live_lines
from capture.views import moments


def show(node: Node, quitting: threading.Event) -> None:
    setup, tracker = load_setup(text(node, "rig")), None
    shown, world = node.create_publisher(MarkerArray, HANDS, 1), world_frame(setup.rig)
    for moment in moments(node, setup, quitting):
        if shown.get_subscription_count():
            tracker = tracker or LiveHands(moment.cameras)
            hands = tracker.update(moment.images(), moment.stamp_ns / 1e9)
            bones = [live_lines(world, side, 0, hands[side][BONES.ravel()], SKIN) for side in SIDES if side in hands]
            shown.publish(MarkerArray(markers=bones))


def main() -> None:
    run("hands", show)


if __name__ == "__main__":
    main()
