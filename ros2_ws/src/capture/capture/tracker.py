"""The tracker node: one object's pose in the table's frame, from its markers or else its scan."""

import threading
import time
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
from bimanual_bringup.graph import raised
from bimanual_bringup.settings import pose_topic
from geometry_msgs.msg import Point, PoseStamped, Quaternion
from rclpy.node import Node
from visualization_msgs.msg import MarkerArray

from bimanual_core.arrays import Floats
from bimanual_core.cells.frames import to_quat
from bimanual_core.cells.section import nearest
from bimanual_core.errors import InputError
from bimanual_core.recording.take_writer import world_frame
from bimanual_deployment.capture.markers import MarkerTracker
from bimanual_deployment.capture.objects import TableObject
from bimanual_deployment.capture.rig_file import load_setup
from capture.node import MARKERS, run, text
from capture.shapes import axes
from capture.views import Moment, moments

LOST_S = 2.0
"""A scan that has been unseen for this long is looked for in its box again."""


def track(node: Node, quitting: threading.Event) -> None:
    setup, name = load_setup(text(node, "rig")), text(node, "object")
    objects, world = {each.name: each for each in setup.objects if each.tracked}, world_frame(setup.rig)
    if name not in objects:
        raise InputError(setup.path, f"it has no object {name!r} with markers or a scan", nearest(name, objects))
    poses, shown = (
        node.create_publisher(PoseStamped, pose_topic(name), 1),
        node.create_publisher(MarkerArray, MARKERS, 1),
    )
    for stamp_ns, pose in _poses(objects[name], moments(node, setup, quitting), node.get_logger().warning):
        message = PoseStamped()
        message.header.frame_id = world
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp_ns, 10**9)
        message.pose.position = Point(**dict(zip("xyz", pose[:3, 3].tolist(), strict=True)))
        message.pose.orientation = Quaternion(**dict(zip("wxyz", to_quat(pose[:3, :3]).tolist(), strict=True)))
        with raised():  # The replay node listens.
            poses.publish(message)
        if shown.get_subscription_count():
            shown.publish(MarkerArray(markers=axes(world, name, pose)))


def _poses(
    target: TableObject, stream: Iterator[Moment], warn: Callable[[str], object]
) -> Iterator[tuple[int, Floats]]:
    """Nothing comes while the object is unseen."""
    if (first := next(stream, None)) is None:
        return
    if target.markers:
        tracker = MarkerTracker(first.cameras, target.markers)
        for moment in chain([first], stream):
            if (pose := tracker.update(moment.images(gray=True))) is not None:
                yield moment.stamp_ns, pose
    else:
        yield from _scan_poses(target, first, stream, warn)


def _scan_poses(
    target: TableObject, first: Moment, stream: Iterator[Moment], warn: Callable[[str], object]
) -> Iterator[tuple[int, Floats]]:
    # Markers need none of its compiled kernels.
    from bimanual_reconstruction.objects.live import LiveTracker, working_scale

    assert target.scan
    box = np.asarray(target.box)
    scale = working_scale(tuple(box))
    cameras = tuple(each.scaled(scale) for each in first.cameras)
    tracker, camera = LiveTracker(cameras, target.scan), [each.name for each in cameras].index(target.camera)
    found, look_at = False, 0.0
    for moment in stream:
        images = moment._replace(cameras=cameras).images()
        if time.monotonic() > look_at:
            try:
                tracker.start(images, tuple(scale * box), camera)
                found = True
            except InputError as error:
                warn(str(error))
            look_at = time.monotonic() + LOST_S
        elif found and (sighting := tracker.update(images)).seen:
            look_at = time.monotonic() + LOST_S
            yield moment.stamp_ns, sighting.world_from_object


def main() -> None:
    run("tracker", track)


if __name__ == "__main__":
    main()
