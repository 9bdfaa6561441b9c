"""Adaptive conformal inference: miscoverage lowers the working α, and coverage raises it."""

import math
from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import validate_floats
from ecpc_core.conformal.significance import compute_p_value, format_shortfall, validate_alpha, warn_small_calibration
from ecpc_core.errors import InputError


@dataclass(frozen=True)
class AdaptiveRun:
    """The trajectory of ``adaptive_conformal`` over T steps.

    Attributes:
        levels: (T,) working α, which can leave [0, 1].
        thresholds: (T,) largest score in each step's set. ∞ includes every label, and −∞ none.
        missed: (T,) booleans: whether the set excluded the true label.
        bound: (T,) upper bound on the distance between ``miss_rate`` and α.
    """

    levels: np.ndarray
    thresholds: np.ndarray
    missed: np.ndarray
    bound: np.ndarray

    @property
    def miss_rate(self) -> np.ndarray:
        """(T,) cumulative miscoverage rate."""
        return np.cumsum(self.missed) / np.arange(1, len(self.missed) + 1)


def adaptive_conformal(
    scores: ArrayLike, calibration: ArrayLike, alpha: float, gamma: float = 0.01, *, sliding: bool = False
) -> AdaptiveRun:
    """Run the update α ← α + γ·(target α − miss) on a stream whose labels are revealed after each prediction.

    On any stream, the miss rate after T steps is within (max(α, 1 − α) + γ) / (γT) of α. This bounds the long-run
    average only: not a single step, a subsequence, or the set size.

    Source: Gibbs and Candès, 2021.

    Args:
        scores: (T,) true-label scores, in stream order. No step uses a later score.
        calibration: (n,) true-label scores of earlier examples.
        alpha: Target miss rate, and the initial working α.
        gamma: Step size γ. With 0 the level is constant and the bound is infinite.
        sliding: Whether each step's score replaces the oldest calibration score.

    Returns:
        The level, threshold, miss and bound at each step.

    Raises:
        InputError: If a score is NaN, ``alpha`` is outside (0, 1), or ``gamma`` is negative or infinite.

    >>> run = adaptive_conformal([9, 9, 9, 9], calibration=[1, 2, 3], alpha=0.5, gamma=0.5)
    >>> run.levels.tolist(), run.thresholds.tolist(), run.missed.tolist()
    ([0.5, 0.25, 0.0, 0.25], [2.0, 3.0, inf, 3.0], [True, True, False, True])
    """
    stream = validate_floats(scores, "the scores", ndim=1).tolist()
    initial_scores = validate_floats(calibration, "the calibration scores", ndim=1).tolist()
    alpha = validate_alpha(alpha)
    if not 0 <= gamma < math.inf:
        raise InputError(f"The step size gamma must be finite and non-negative; got {gamma}.")
    n, history, sorted_scores = len(initial_scores), initial_scores + stream, [*sorted(initial_scores), math.inf]
    warn_small_calibration(format_shortfall(n, alpha))
    possible_p_values = compute_p_value(np.arange(n + 1), 0, n).tolist()
    levels, thresholds, missed, miss_count = [], [], [], 0
    for step, score in enumerate(stream):
        level = alpha + gamma * (alpha * step - miss_count)
        rank = n - bisect_right(possible_p_values, level)
        levels.append(level)
        thresholds.append(sorted_scores[rank] if rank >= 0 else -math.inf)
        missed.append(rank < 0 or score > sorted_scores[rank])
        miss_count += missed[-1]
        if sliding:
            insort(sorted_scores, score)
            del sorted_scores[bisect_left(sorted_scores, history[step])]
    with np.errstate(divide="ignore"):
        bound = (max(alpha, 1 - alpha) + gamma) / (gamma * np.arange(1.0, len(stream) + 1))
    return AdaptiveRun(np.array(levels), np.array(thresholds), np.array(missed, bool), bound)
