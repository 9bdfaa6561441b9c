"""Conversion of photos and scans of digits and garments to 28x28 network inputs."""
