"""The p-value, the set rule and the threshold rank, which every method in the package uses."""

import math
import warnings
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.errors import InputError, SmallCalibrationWarning

Seed = int | np.random.Generator | None

_is_warning_suppressed = ContextVar("is_warning_suppressed", default=False)


def validate_alpha(alpha: float) -> float:
    """Validate that ``alpha`` is in (0, 1), and remove floating-point error from a simple fraction.

    >>> validate_alpha(1 - 0.9)  # the subtraction alone gives 0.09999999999999998
    0.1
    """
    try:
        value = float(str(alpha) if isinstance(alpha, np.floating) else alpha)
    except TypeError, ValueError:
        value = math.nan
    if not 0 < value < 1:
        raise InputError(f"α is an error rate and must lie strictly between 0 and 1, such as 0.1; got {alpha}.")
    return _snap_to_fraction(value)


@lru_cache
def _snap_to_fraction(value: float) -> float:
    snapped = float(Fraction(value).limit_denominator(10**6))
    return snapped if 0 < snapped < 1 and abs(snapped - value) < 2e-16 else value


def compute_p_value(greater_count: ArrayLike, tie_count: ArrayLike, n: ArrayLike, tau: ArrayLike = 1.0) -> np.ndarray:
    """Compute the conformal p-value of a candidate among ``n`` other examples. The arguments broadcast together.

    Args:
        greater_count: Number of those examples whose score exceeds the candidate's.
        tie_count: Number whose score equals it, excluding the candidate itself.
        n: Number of other examples.
        tau: 1 for the deterministic p-value, or a uniform draw from (0, 1] for the smoothed one.

    Returns:
        (greater_count + tau·(tie_count + 1)) / (n + 1), in the broadcast shape.

    >>> float(compute_p_value(greater_count=1, tie_count=1, n=4))
    0.6
    """
    return (np.asarray(greater_count) + np.asarray(tau) * (np.asarray(tie_count) + 1)) / (np.asarray(n) + 1)


def draw_tie_breakers(shape: tuple[int, ...], seed: Seed) -> np.ndarray:
    """Draw one uniform value from (0, 1] per row, shaped to broadcast to ``shape``."""
    per_example = shape[:1] + (1,) * (len(shape) - 1)
    return 1.0 - np.random.default_rng(seed).random(per_example)


def compute_set_mask(p_values: ArrayLike, alpha: float) -> np.ndarray:
    """Apply the set rule: include a label when its p-value exceeds ``alpha``.

    Args:
        p_values: p-values of any shape.
        alpha: Error rate.

    Returns:
        Booleans in the shape of ``p_values``.

    Raises:
        InputError: If ``alpha`` is outside (0, 1).

    >>> compute_set_mask([0.05, 0.1, 0.15], alpha=0.1).tolist()
    [False, False, True]
    """
    return np.asarray(p_values) > validate_alpha(alpha)


def compute_threshold_rank(n: int, alpha: float) -> int:
    """Compute ⌈(n + 1)(1 − α)⌉, the rank of the largest calibration score that the set rule includes.

    Args:
        n: Number of calibration scores.
        alpha: Error rate.

    Returns:
        The one-based rank. n + 1 means that every label is included.

    Raises:
        InputError: If ``alpha`` is outside (0, 1).

    >>> compute_threshold_rank(149, 0.18)
    123
    """
    # The rounded product can be off by one in either direction, so apply the set rule to the adjacent counts.
    alpha = validate_alpha(alpha)
    min_count = max(int(alpha * (n + 1)) - 1, 0)
    return int(n) + 1 - next(count for count in range(min_count, min_count + 3) if (count + 1) / (n + 1) > alpha)


def examples_needed(alpha: float) -> int:
    """Compute the minimum size of a calibration set that can exclude a label.

    Args:
        alpha: Error rate.

    Returns:
        The number of examples.

    Raises:
        InputError: If ``alpha`` is outside (0, 1).

    >>> examples_needed(0.1)
    9
    """
    alpha = validate_alpha(alpha)
    numerator, denominator = alpha.as_integer_ratio()
    n = max(denominator // numerator - 1, 1)
    return n + (1 / (n + 1) > alpha)


def format_shortfall(n: int, alpha: float, test_count: int = 1, noun: str = "examples") -> str | None:
    """Describe why every set is full if ``n`` examples are too few for ``alpha``; otherwise return None.

    ``test_count`` is the Bonferroni factor of the p-values, and ``noun`` is the plural name of what ``n`` counts.
    """
    min_count = examples_needed(validate_alpha(alpha) / test_count)
    if n >= min_count:
        return None
    return f"At α = {alpha:g}, {min_count:,} calibration {noun} are needed. With {n:,}, every label is kept."


def warn_small_calibration(message: str | None) -> bool:
    """Issue ``message`` as a ``SmallCalibrationWarning`` unless it is None. Return whether there is a message."""
    if message and not _is_warning_suppressed.get():
        warnings.warn(message, SmallCalibrationWarning, stacklevel=3)
    return bool(message)


@contextmanager
def suppress_small_calibration_warning() -> Generator[None]:
    """Suppress the warning in this thread only. ``warnings.catch_warnings`` would alter every thread's filters."""
    with _is_warning_suppressed.set(True):
        yield
