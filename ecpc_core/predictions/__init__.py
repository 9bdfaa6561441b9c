"""Calibration of the outputs of external models."""
