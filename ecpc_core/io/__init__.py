"""File input and output: atomic writes and image decoding."""
