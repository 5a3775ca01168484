"""Finds and follows objects in calibrated views."""

from bimanual_reconstruction.objects.live import LiveTracker
from bimanual_reconstruction.objects.tracker import Sighting

__all__ = ["LiveTracker", "Sighting"]
