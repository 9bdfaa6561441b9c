"""Code shared by all model types: the predictor, the registry, checkpoints, pretrained models and drift detection."""
