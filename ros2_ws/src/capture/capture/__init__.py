"""Thin ROS 2 nodes over bimanual_deployment.capture (docs/capture.md)."""
