"""Shows the state of the cameras: in the log, as diagnostics, and in RViz."""

from array import array

from bimanual_bringup.graph import best_effort
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from visualization_msgs.msg import MarkerArray

from bimanual_core.errors import InputError
from bimanual_core.recording import cdr
from bimanual_core.recording.take_writer import info_topic, world_frame
from bimanual_deployment.capture.frames import now_ns
from bimanual_deployment.capture.preview import mosaic
from bimanual_deployment.capture.station import Station
from bimanual_deployment.capture.tally import describe
from capture.node import MARKERS, PREVIEW
from capture.shapes import camera_markers

STATUS_PERIOD_S, PREVIEW_S_PER_CAMERA = 1.0, 0.05


class Display:
    """The counts are the running take's, and between takes those since the start."""

    def __init__(self, node: Node, station: Station) -> None:
        self._node, self._station, self._said = node, station, dict[str, object]()
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
        self._markers = node.create_publisher(MarkerArray, MARKERS, 1)
        self._preview = node.create_publisher(Image, PREVIEW, best_effort(1))
        self._infos = [node.create_publisher(CameraInfo, info_topic(feed.name), 1) for feed in station.feeds]
        node.create_timer(STATUS_PERIOD_S, self._show_status)
        node.create_timer(PREVIEW_S_PER_CAMERA * max(4, len(station.feeds)), self._show_preview)

    def _counts(self) -> list[dict[str, int]]:
        take = self._station.take
        return [tally.counts() for tally in (take.tallies if take else (feed.tally for feed in self._station.feeds))]

    def _labels(self) -> list[str]:
        pairs = zip(self._station.feeds, self._counts(), strict=True)
        return [f"{feed.name}: {feed.problem or describe(counts)}" for feed, counts in pairs]

    def _show_status(self) -> None:
        take, feeds, labels = self._station.take, self._station.feeds, self._labels()
        doing = f"recording {take.name!r} for {take.seconds:.0f} s" if take else "no take is running"
        statuses = [DiagnosticStatus(name="capture", message=doing)]
        for feed, counts, label in zip(feeds, self._counts(), labels, strict=True):
            losses = [count for what, count in counts.items() if what != "frames"]
            level = DiagnosticStatus.WARN if any(losses) else DiagnosticStatus.OK
            values = [KeyValue(key=what, value=str(count)) for what, count in counts.items()]
            status = DiagnosticStatus(name=f"capture/{feed.name}", hardware_id=feed.name, message=label, values=values)
            status.level = DiagnosticStatus.ERROR if feed.problem else level
            statuses.append(status)
            # Losses are logged again when their number has doubled.
            news = (feed.error or "silent") if feed.problem else take and sum(losses).bit_length()
            self._warn_once(feed.name, news, f"camera {label}")
        message = DiagnosticArray(status=statuses)
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(message)
        self._show_calibration(labels)

    def _show_calibration(self, labels: list[str]) -> None:
        try:
            for publisher, camera in zip(
                self._infos, rig.cameras if (rig := self._station.rig()) else (), strict=False
            ):
                publisher.publish(cdr.pack_camera_info(now_ns(), camera))
        except InputError as error:
            self._warn_once("", str(error), str(error))
        if (rig := self._station.setup.rig) and self._markers.get_subscription_count():
            rows = zip(rig.cameras, labels, (not feed.problem for feed in self._station.feeds), strict=True)
            self._markers.publish(
                MarkerArray(markers=[m for row in rows for m in camera_markers(world_frame(rig), *row)])
            )

    def _show_preview(self) -> None:
        if self._preview.get_subscription_count():
            picture = mosaic(self._station.feeds, self._labels())
            height, width, _ = picture.shape
            message = Image(height=height, width=width, step=3 * width, encoding="rgb8")
            message.header.frame_id = world_frame(self._station.setup.rig)
            message.data = array("B", picture.tobytes())
            self._preview.publish(message)

    def _warn_once(self, subject: str, news: object, warning: str) -> None:
        if news and news != self._said.get(subject):
            self._node.get_logger().warning(warning)
        self._said[subject] = news
