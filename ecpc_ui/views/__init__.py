"""Page-specific views, one package per page."""
