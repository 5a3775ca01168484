"""The Recording: timestamped views with their calibration."""

from bimanual_core.recording.opening import open_recording
from bimanual_core.recording.recording import Recording

__all__ = ["Recording", "open_recording"]
