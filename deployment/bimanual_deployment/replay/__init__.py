"""Replays an Execution on a cell's devices (docs/replay.md)."""
