"""Conformal risk control: a bound on the expectation of any monotone loss."""

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import validate_floats
from ecpc_core.conformal.significance import compute_set_mask, format_shortfall, warn_small_calibration
from ecpc_core.errors import InputError


class RiskControl:
    """Selects the smallest threshold λ whose adjusted risk, (total loss + 1) / (n + 1), is at most α.

    The expected loss of an exchangeable test example at that λ is at most α. The expectation includes the calibration
    set, so one calibration can exceed α. The loss at λ = ∞ must be 0.

    Source: Angelopoulos, Bates, Fisch, Lei and Schuster, 2024.

    Args:
        losses: (n, G) loss of each calibration example at each threshold: in [0, 1], and non-increasing in each row.
        thresholds: (G,) strictly increasing values of λ, chosen independently of the calibration examples.

    Attributes:
        risk: (G,) mean loss at each threshold.
        adjusted_risk: (G,) the values that are compared with α.

    Raises:
        InputError: If ``losses`` is empty, or either argument violates its shape, range or order.

    >>> control = RiskControl([[1, 0.5, 0], [0.5, 0, 0], [1, 0.5, 0]], thresholds=[0.2, 0.5, 0.8])
    >>> control.adjusted_risk.tolist(), control.threshold(alpha=0.5)
    ([0.875, 0.5, 0.25], 0.5)
    """

    def __init__(self, losses: ArrayLike, thresholds: ArrayLike) -> None:
        values, self.thresholds = validate_floats(losses, "the losses", ndim=2), _validate_thresholds(thresholds)
        if not values.size or values.shape[1] != len(self.thresholds):
            raise InputError(
                f"losses must have shape (n, {len(self.thresholds)}) and be non-empty; got {values.shape}."
            )
        if (values[:, 1:] > values[:, :-1]).any():
            raise InputError("losses must be non-increasing along each row.")
        if values[:, -1].min() < 0 or values[:, 0].max() > 1:
            raise InputError("losses must be between 0 and 1. Divide losses and alpha by the largest possible loss.")
        self.n, total = len(values), values.sum(axis=0)
        self.risk, self.adjusted_risk = total / self.n, (total + 1) / (self.n + 1)

    def __repr__(self) -> str:
        return f"RiskControl({self.n:,} examples, {len(self.thresholds):,} thresholds)"

    def format_shortfall(self, alpha: float) -> str | None:
        """Describe why every set is full, if no threshold has an adjusted risk of at most ``alpha``.

        Args:
            alpha: Risk level in (0, 1).

        Returns:
            The message, or None if a threshold qualifies.
        """
        if not compute_set_mask(self.adjusted_risk[-1], alpha):
            return None
        fallback = f"At α = {alpha:g}, no threshold is large enough, so every label is kept."
        return format_shortfall(self.n, alpha) or fallback

    def threshold(self, alpha: float) -> float:
        """Select λ.

        Args:
            alpha: Risk level.

        Returns:
            The smallest qualifying threshold, or ∞ with a ``SmallCalibrationWarning`` if there is none.

        Raises:
            InputError: If ``alpha`` is outside (0, 1).
        """
        warn_small_calibration(self.format_shortfall(alpha))
        return float(np.append(self.thresholds, np.inf)[compute_set_mask(self.adjusted_risk, alpha).sum()])

    def sets(self, candidates: ArrayLike, alpha: float) -> np.ndarray:
        """Compute prediction sets: the candidates whose score is at most the selected λ.

        Args:
            candidates: Scores of any shape, usually (m, K).
            alpha: Risk level.

        Returns:
            Booleans in the shape of ``candidates``.

        Raises:
            InputError: If ``candidates`` contains NaN, or ``alpha`` is outside (0, 1).
        """
        return validate_floats(candidates, "the candidate scores") <= self.threshold(alpha)


def false_negative_rates(scores: ArrayLike, present: ArrayLike, thresholds: ArrayLike) -> np.ndarray:
    """Compute a multi-label loss: the fraction of an example's true labels that score above each threshold.

    Args:
        scores: (n, K) scores, such as 1 minus each label's probability.
        present: (n, K) booleans that mark the true labels. An example without any has loss 0.
        thresholds: (G,) strictly increasing values of λ.

    Returns:
        (n, G) losses for ``RiskControl``.

    Raises:
        InputError: If ``present`` is not boolean in the shape of ``scores``, or ``thresholds`` is not increasing.

    >>> false_negative_rates([[0.1, 0.6, 0.9]], [[True, True, False]], thresholds=[0, 0.5, 1]).tolist()
    [[1.0, 0.5, 0.0]]
    """
    values, label_mask = validate_floats(scores, "the scores", ndim=2), validate_floats(present, "the true labels")
    if label_mask.shape != values.shape or ((label_mask != 0) & (label_mask != 1)).any():
        raise InputError(f"present must be booleans of shape {values.shape}; got shape {label_mask.shape}.")
    grid, (rows, columns) = _validate_thresholds(thresholds), np.nonzero(label_mask)
    # Each row is a step function that starts at its count of true labels, and drops by 1 where each becomes covered.
    first_covered, n_true = np.searchsorted(grid, values[rows, columns]), label_mask.sum(axis=1)
    steps = np.zeros((len(values), len(grid) + 1), np.int32)
    steps[:, 0] = n_true
    np.subtract.at(steps, (rows, first_covered), np.int32(1))
    return steps[:, :-1].cumsum(axis=1, dtype=np.int32) / np.maximum(n_true, 1)[:, None]


def _validate_thresholds(thresholds: ArrayLike) -> np.ndarray:
    grid = validate_floats(thresholds, "the thresholds", ndim=1)
    if (grid[1:] <= grid[:-1]).any():
        raise InputError("thresholds must be strictly increasing.")
    return grid
