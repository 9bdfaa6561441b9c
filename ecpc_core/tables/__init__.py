"""Tabular data: file reading and writing, and the table model's encoding, training and inference."""
