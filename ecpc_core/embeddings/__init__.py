"""An evidential classifier on the (n, d) feature vectors of any frozen encoder."""
