"""Models of 28x28 images (digits and clothes): datasets, preprocessing, networks and training."""
