"""Human hands from calibrated views (docs/hand-tracking.md)."""

from bimanual_reconstruction.hands.following import LiveHands
from bimanual_reconstruction.hands.motion import PRESETS, HandTrack
from bimanual_reconstruction.hands.tracking import calibrate_hands, track_hands

__all__ = ["PRESETS", "HandTrack", "LiveHands", "calibrate_hands", "track_hands"]
