"""The progress callback of all training functions, experiments and background jobs."""

from collections.abc import Callable

type Progress = Callable[[str, float], None]  # (status text, completed fraction in [0, 1])


def ignore_progress(_status: str, _fraction: float) -> None:
    """The default ``Progress`` callback, which does nothing."""
