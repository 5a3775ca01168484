"""Perception roles, and video to Demonstrations."""
