"""Views of the tour page."""
