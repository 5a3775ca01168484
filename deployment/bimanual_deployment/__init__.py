"""Replay on a robot: approach planning, the replay clock, the safety guard and device drivers. No ROS in here."""
