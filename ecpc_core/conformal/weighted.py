"""Split conformal prediction under a known covariate shift."""

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import validate_floats
from ecpc_core.conformal.significance import format_shortfall, validate_alpha, warn_small_calibration
from ecpc_core.conformal.validation import validate_targets
from ecpc_core.errors import InputError


class WeightedCalibration:
    """Split conformal calibration under covariate shift, with each example weighted by its density ratio.

    A set contains the true label with probability at least 1 − α, if the weights are proportional to the true ratio of
    test to calibration density and P(label | input) is unchanged. Estimated weights carry no guarantee.

    Source: Tibshirani, Barber, Candès and Ramdas, 2019.

    Args:
        scores: (n,) true-label scores of the calibration examples.
        weights: (n,) density ratios of those examples.

    Attributes:
        scores: (n,) the scores, sorted.
        effective_size: The effective sample size, (Σw)² / Σw².

    Raises:
        InputError: If a score is NaN, the shapes differ, or the weights are negative, not finite or all 0.

    >>> calibration = WeightedCalibration([0.1, 0.2, 0.3], weights=[1, 1, 4])
    >>> calibration.p_values([[0.15, 0.25, 0.9]], weights=[2]).tolist(), calibration.effective_size
    ([[0.875, 0.75, 0.25]], 2.0)
    """

    def __init__(self, scores: ArrayLike, weights: ArrayLike) -> None:
        values = validate_floats(scores, "the calibration scores", ndim=1)
        example_weights, order = _validate_weights(weights, values), np.argsort(values)
        self.scores, self.effective_size = values[order], compute_effective_sample_size(example_weights)
        # Equal weights become exactly 1, and so give exactly the unweighted p-values.
        self._max_weight = example_weights.max()
        self._tail_weight = np.append(np.cumsum(example_weights[order[::-1]] / self._max_weight)[::-1], 0)

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return f"WeightedCalibration({len(self):,} scores, effective_size={self.effective_size:,.1f})"

    def p_values(self, candidates: ArrayLike, weights: ArrayLike) -> np.ndarray:
        """Compute the fraction of the total weight whose score is at least each candidate's.

        Args:
            candidates: (m,) or (m, K) scores.
            weights: (m,) density ratios of the test examples, on the scale of the calibration weights.

        Returns:
            p-values in the shape of ``candidates``.

        Raises:
            InputError: If a score is NaN, or ``weights`` is not one finite, non-negative number per row.
        """
        scores = validate_floats(candidates, "the candidate scores")
        ranks = np.searchsorted(self.scores, scores.T)
        return self._compute_p_values(ranks, self._normalize_weights(weights, scores)).T

    def format_shortfall(self, weights: ArrayLike, alpha: float) -> str | None:
        """Describe how many test examples have a weight so large that their set is full.

        Args:
            weights: (m,) density ratios of the test examples.
            alpha: Error rate in (0, 1).

        Returns:
            The message, or None if there is no such example.
        """
        test_weights = self._normalize_weights(weights, weights)
        if not (
            overweight_count := int((self._compute_p_values(len(self), test_weights) > validate_alpha(alpha)).sum())
        ):
            return None
        return (overweight_count == len(test_weights) and format_shortfall(len(self), alpha)) or (
            f"At α = {alpha:g}, more calibration examples are needed for weights this large. "
            f"For {overweight_count:,} of {len(test_weights):,} new examples, every label is kept."
        )

    def thresholds(self, weights: ArrayLike, alpha: float) -> np.ndarray:
        """Compute the largest score that each test example's set includes.

        Args:
            weights: (m,) density ratios of the test examples.
            alpha: Error rate.

        Returns:
            (m,) thresholds. They are infinite, with a ``SmallCalibrationWarning``, where a weight is too large.

        Raises:
            InputError: If a weight is negative or not finite, or ``alpha`` is outside (0, 1).
        """
        warn_small_calibration(self.format_shortfall(weights, alpha))
        test_weights, alpha = self._normalize_weights(weights, weights), validate_alpha(alpha)
        last = np.zeros(len(test_weights), np.intp)
        # A binary search on the p-value itself, so that rounding cannot make thresholds and p-values disagree.
        for bit in reversed(range(len(self).bit_length())):
            next_rank = np.minimum(last + 2**bit, len(self))
            last = np.where(self._compute_p_values(next_rank, test_weights) > alpha, next_rank, last)
        return np.append(self.scores, np.inf)[last]

    def sets(self, candidates: ArrayLike, weights: ArrayLike, alpha: float) -> np.ndarray:
        """Compute prediction sets: exactly the candidates whose p-value exceeds ``alpha``.

        Args:
            candidates: (m,) or (m, K) scores.
            weights: (m,) density ratios of the test examples.
            alpha: Error rate.

        Returns:
            Booleans in the shape of ``candidates``.

        Raises:
            InputError: If ``alpha`` is outside (0, 1), or as in ``p_values``.
        """
        scores = validate_floats(candidates, "the candidate scores")
        return (self.thresholds(_validate_weights(weights, scores), alpha) >= scores.T).T

    def _compute_p_values(self, ranks: np.ndarray | int, test_weights: np.ndarray) -> np.ndarray:
        return (test_weights + self._tail_weight[ranks]) / (test_weights + self._tail_weight[0])

    def _normalize_weights(self, weights: ArrayLike, rows: ArrayLike) -> np.ndarray:
        return _validate_weights(weights, rows) / self._max_weight


def compute_effective_sample_size(weights: ArrayLike) -> float:
    """Compute (Σw)² / Σw². Coverage varies about as much as with this many unweighted examples.

    Args:
        weights: (n,) weights.

    Returns:
        A value from 1 to n.

    Raises:
        InputError: If the weights are negative, not finite or all 0.

    >>> compute_effective_sample_size([1, 1, 1, 1]), compute_effective_sample_size([5, 0, 0, 0])
    (4.0, 1.0)
    """
    values = _validate_weights(weights, weights)
    if not values.any():
        raise InputError("At least one calibration example must have a positive weight.")
    values = values / values.max()
    return float(values.sum() ** 2 / (values @ values))


def _validate_weights(weights: ArrayLike, rows: ArrayLike) -> np.ndarray:
    values = validate_targets(weights, rows, "weights")
    if (values < 0).any():
        raise InputError(f"weights must be non-negative density ratios, not logarithms; got {values.min():g}.")
    return values
