"""The capture node: runs the cameras, and records takes."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import rclpy
from bimanual_bringup.graph import best_effort
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String
from std_srvs.srv import Trigger

from bimanual_core.errors import BimanualError
from bimanual_core.recording import cdr
from bimanual_core.recording.take_writer import image_topic
from bimanual_deployment.capture.frames import Frame
from bimanual_deployment.capture.rig_file import Setup, load_setup
from bimanual_deployment.capture.sources.topic import BACKLOG, TopicSource
from bimanual_deployment.capture.station import Report, Station
from capture.display import Display
from capture.node import FINISHED, TAKES, run, text

POLL_S = 0.1


def capture(node: Node, quitting: threading.Event) -> None:
    setup, folder = load_setup(text(node, "rig")), Path(text(node, "takes", "takes")).absolute()
    waiting = node.declare_parameter("autostart", False).value
    text(node, "take")
    finished = node.create_publisher(String, TAKES, FINISHED)

    def announce(report: Report | None) -> tuple[bool, str]:
        if report is None:
            return False, ""
        if report.usable:
            node.get_logger().info(report.text)
            finished.publish(String(data=str(report.path)))
        else:
            node.get_logger().error(report.text)
        return report.usable, report.text

    def start() -> tuple[bool, str]:
        path = station.start(text(node, "take"))
        node.get_logger().info(f"Recording {path}")
        return True, str(path)

    with ExitStack() as stack:
        stack.enter_context(_listening(setup))
        station = Station(setup, folder, _image_publisher(node, setup))
        stack.callback(lambda: announce(station.close()))
        Display(node, station)
        _serve(node, "~/start", start)
        _serve(node, "~/stop", lambda: announce(station.stop()))
        node.get_logger().info(f"Cameras {', '.join(setup.rates)}. Takes go to {folder}")
        while not quitting.is_set():
            rclpy.spin_once(node, timeout_sec=POLL_S)
            announce(station.poll())
            if waiting and not any(feed.problem for feed in station.feeds):
                waiting = not start()


def _serve(node: Node, name: str, action: Callable[[], tuple[bool, str]]) -> None:
    def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            response.success, response.message = action()
        except BimanualError as error:
            response.success, response.message = False, str(error)
            node.get_logger().warning(str(error))
        return response

    node.create_service(Trigger, name, answer)


def _image_publisher(node: Node, setup: Setup) -> Callable[[int, Frame], None]:
    """Best effort, so that a slow reader never holds a camera up."""
    names = list(setup.rates)
    publishers = [node.create_publisher(CompressedImage, image_topic(name), best_effort(2)) for name in names]

    def publish(camera: int, frame: Frame) -> None:
        if publishers[camera].get_subscription_count():
            publishers[camera].publish(cdr.image_head(frame.stamp_ns, names[camera], frame.image) + frame.image)

    return publish


@contextmanager
def _listening(setup: Setup) -> Iterator[None]:
    """On a thread of its own: the service that stops a take waits for these frames."""
    node, executor = Node("capture_topics", use_global_arguments=False), SingleThreadedExecutor()
    for source in setup.sources:
        if isinstance(source, TopicSource):
            kind = CompressedImage if source.topic.endswith("compressed") else Image
            node.create_subscription(kind, source.topic, source.put, best_effort(BACKLOG))
    executor.add_node(node)
    thread = threading.Thread(target=executor.spin, name="topics", daemon=True)
    thread.start()
    try:
        yield
    finally:
        executor.shutdown()
        thread.join()
        node.destroy_node()


def main() -> None:
    run("capture", capture)


if __name__ == "__main__":
    main()
