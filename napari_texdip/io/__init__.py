"""Files in and out, with their calibration."""
