"""Synthetic training images for mnist and fashion: additional handwriting styles and out-of-distribution input."""
