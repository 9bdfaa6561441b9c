"""Photo models: an evidential head on a frozen pretrained backbone, trained from a directory or zip of photos."""
