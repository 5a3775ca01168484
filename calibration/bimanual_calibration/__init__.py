"""Camera rigs, the table frame and camera-to-robot calibration."""
