"""Scores, thresholds and calibration, on NumPy arrays."""
