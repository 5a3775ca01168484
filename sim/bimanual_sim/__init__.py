"""Retargeting, scenes, physics and the planner."""
