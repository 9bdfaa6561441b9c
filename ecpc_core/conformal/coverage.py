"""The distribution of empirical coverage, and bounds on coverage and error rate.

The split conformal distribution is exact for i.i.d. scores without ties (Vovk, 2012). Ties only raise coverage.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.significance import compute_threshold_rank, validate_alpha
from ecpc_core.errors import InputError

NEGLIGIBLE_PROBABILITY = 1e-18  # too small to change a quantile


def coverage_law(n_calibration: int, n_test: int, alpha: float) -> np.ndarray:
    """Compute the distribution of the number of covered test examples: BetaBinomial(m, k, n + 1 − k).

    Args:
        n_calibration: Number of calibration examples, n.
        n_test: Number of test examples, m.
        alpha: Error rate, which determines the threshold rank k.

    Returns:
        (m + 1,) probabilities that exactly 0, 1, ..., m examples are covered.

    Raises:
        InputError: If ``alpha`` is outside (0, 1).
    """
    rank = compute_threshold_rank(n_calibration, alpha)
    if rank > n_calibration:
        return (np.arange(n_test + 1) == n_test).astype(float)
    # Use the ratio of consecutive terms: importing scipy.stats would add most of a second to each command.
    covered = np.arange(n_test, dtype=float)
    ratios = (n_test - covered) * (rank + covered) / ((covered + 1) * (n_calibration - rank + n_test - covered))
    log_weights = np.concatenate([[0.0], np.cumsum(np.log(ratios))])
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def compute_coverage_std(n_calibration: int, n_test: int, rank: int) -> float:
    """Compute the standard deviation of empirical coverage when the threshold is the score of this ``rank``."""
    mean = rank / (n_calibration + 1)
    return math.sqrt(mean * (1 - mean) * (n_test + n_calibration + 1) / (n_test * (n_calibration + 2)))


def coverage_range(
    n_calibration: ArrayLike, n_test: ArrayLike, alpha: float, level: float = 0.95
) -> tuple[float, float]:
    """Compute a central interval for the empirical coverage of split conformal sets.

    Args:
        n_calibration: Number of calibration examples; (K,) counts for class-conditional calibration.
        n_test: Number of test examples, in the same form.
        alpha: Error rate.
        level: Minimum probability that the empirical coverage lies in the interval.

    Returns:
        The lower and upper coverage.

    Raises:
        InputError: If ``alpha`` is outside (0, 1).

    >>> coverage_range(12_000, 10_000, 0.01)
    (0.9872, 0.9925)
    """
    group_sizes = zip(np.ravel(n_calibration).tolist(), np.ravel(n_test).tolist(), strict=True)
    pmf, offset = np.ones(1), 0
    for n, test_count in group_sizes:
        group_pmf = coverage_law(n, test_count, alpha)
        first, last = np.flatnonzero(group_pmf > NEGLIGIBLE_PROBABILITY)[[0, -1]]
        pmf, offset = np.convolve(pmf, group_pmf[first : last + 1]), offset + int(first)
    tail, total = (1 - level) / 2, int(np.asarray(n_test).sum())
    low, high = offset + np.searchsorted(np.cumsum(pmf), [tail, 1 - tail])
    return int(low) / total, int(high) / total


def cross_coverage_bound(n: int, folds: int, alpha: float) -> float:
    """Compute the proven lower bound on the coverage of cross-conformal prediction.

    It is 1 − 2α − 2(1 − α)(K − 1)/(n + K), as stated by Gasparin and Ramdas (2025), and 1 − 2α for leave-one-out
    (Barber et al., 2021). Empirical coverage is usually near 1 − α.

    Args:
        n: Number of examples, or of groups if whole groups form the folds.
        folds: Number of folds, K.
        alpha: Error rate.

    Returns:
        The bound, clipped at 0.

    Raises:
        InputError: If ``alpha`` is outside (0, 1).

    >>> round(cross_coverage_bound(20, 5, alpha=0.1), 3), cross_coverage_bound(20, 20, alpha=0.1)
    (0.512, 0.8)
    """
    alpha = validate_alpha(alpha)
    return max(1 - 2 * alpha - (0 if folds == n else 2 * (1 - alpha) * (folds - 1) / (n + folds)), 0.0)


def cv_plus_coverage_bound(n: int, folds: int, alpha: float) -> float:
    """Compute the proven lower bound on the coverage of CV+ intervals.

    It is the larger of ``cross_coverage_bound`` and 1 − 2α − (1 − K/n)/(K + 1) (Barber et al., 2021, Theorem 4).

    Args:
        n: Number of examples.
        folds: Number of folds, K.
        alpha: Error rate.

    Returns:
        The bound, clipped at 0.

    Raises:
        InputError: If ``alpha`` is outside (0, 1).

    >>> round(cv_plus_coverage_bound(20, 5, alpha=0.1), 3), round(cv_plus_coverage_bound(1000, 5, alpha=0.1), 3)
    (0.675, 0.793)
    """
    return max(cross_coverage_bound(n, folds, alpha), 1 - 2 * validate_alpha(alpha) - (1 - folds / n) / (folds + 1))


def detect_undercoverage(
    covered_count: ArrayLike, case_count: ArrayLike, n_calibration: ArrayLike, alpha: float
) -> np.ndarray:
    """Test whether ``covered_count`` of ``case_count`` is more than three standard errors below 1 − ``alpha``.

    The standard error includes the variance of both the test and the calibration sample. One miss is never flagged.

    >>> detect_undercoverage([0, 88], [30, 100], 1000, alpha=0.1).tolist()
    [True, False]
    """
    n = np.asarray(case_count)
    standard_error = np.sqrt(alpha * (1 - alpha) * n * (1 + n / (np.asarray(n_calibration) + 2)))
    return n - np.asarray(covered_count) > alpha * n + 3 * standard_error + 1


def compression_bound(n: int, kept: int, delta: float | None = 0.05) -> float:
    """Bound the error rate of a model that fits ``n`` examples without error and is determined by ``kept`` of them.

    Source: after Littlestone and Warmuth, 1986.

    Args:
        n: Number of training examples.
        kept: Size of the compression set, such as the number of support vectors.
        delta: Probability that the bound fails. None omits the confidence term, as the bound is often quoted.

    Returns:
        The upper bound. A value of 1 or more is vacuous.

    Raises:
        InputError: If ``n`` is below 1, ``kept`` is outside [0, n], or ``delta`` is outside (0, 1).

    >>> round(compression_bound(7291, 274, delta=None), 3), round(compression_bound(7291, 1677, delta=None), 3)
    (0.167, 0.738)
    """
    if not 0 <= kept <= n or n < 1:
        raise InputError(f"n must be at least 1, and kept between 0 and n; got n={n}, kept={kept}.")
    if delta is not None and not 0 < delta < 1:
        raise InputError(f"delta must be strictly between 0 and 1; got {delta}.")
    if kept == n:
        return math.inf
    log_subset_count = kept * math.log(math.e * n / kept) if kept else 0.0
    return (log_subset_count + (0.0 if delta is None else math.log(n / delta))) / (n - kept)
