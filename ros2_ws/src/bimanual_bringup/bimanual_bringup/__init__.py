"""Thin ROS 2 nodes over bimanual_deployment (docs/replay.md)."""
