"""Views of the stress test page."""
