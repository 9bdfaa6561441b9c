"""The "Your photos" page: upload, training and inference."""
