"""Simulations for the lesson pages, one module per page. Not part of the public API."""
