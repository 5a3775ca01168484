"""Records takes from a rig of cameras, and tracks marked objects in them (docs/capture.md)."""
