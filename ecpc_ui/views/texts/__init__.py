"""The parts of the page "Your texts"."""
