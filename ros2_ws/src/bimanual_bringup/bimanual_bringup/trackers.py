"""The live trackers' topics, for the check of the objects' places."""

import re
import time

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node

from bimanual_bringup.graph import Inbox
from bimanual_bringup.settings import Settings, pose_topic
from bimanual_deployment.replay.places import PlaceCheck, Seen

FIRST_POSE_S = 1.0


class Trackers:
    def __init__(self, node: Node, settings: Settings) -> None:
        self._node, self._inboxes, self._poses = node, dict[str, Inbox](), dict[str, PoseStamped]()
        demo, self._simulated = settings.run.reference.demonstration, settings.hardware == "sim"
        self.check = PlaceCheck(demo, settings.robot.table.height, settings.trackers, self._newest)

    def connect(self) -> str:
        """Says what will be checked. Only while nothing moves, since subscribing holds the node up."""
        if self._simulated:
            return ""  # It lays its own table.
        node, pattern = self._node, re.compile(f"/{pose_topic('([^/]+)')}")
        topics = filter(None, (pattern.fullmatch(topic) for topic, _ in node.get_topic_names_and_types()))
        note = self.check.pair({topic[1] for topic in topics if node.count_publishers(topic[0])})
        new = {name for name, _ in self.check.watched} - self._inboxes.keys()
        self._inboxes |= {name: Inbox(node, PoseStamped, f"/{pose_topic(name)}", 1, raw=False) for name in new}
        deadline = time.monotonic() + FIRST_POSE_S
        while not all(map(self._newest, new)) and time.monotonic() < deadline:
            time.sleep(0.02)
        return note

    def _newest(self, name: str) -> Seen | None:
        if not (message := self._inboxes[name].take() or self._poses.get(name)):
            return None
        self._poses[name], header, p, q = message, message.header, message.pose.position, message.pose.orientation
        age_s = time.time() - header.stamp.sec - header.stamp.nanosec / 1e9
        return Seen(age_s, header.frame_id, np.array([p.x, p.y, p.z]), np.array([q.w, q.x, q.y, q.z]))
