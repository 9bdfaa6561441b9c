"""Selective classification with a bounded error rate, by Learn then Test (Angelopoulos et al., arXiv:2110.01052)."""

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import validate_floats
from ecpc_core.errors import InputError

# The abstention rate of each candidate threshold. The grid is fixed in advance, and densest at low rates.
ABSTENTION_RATES = np.array([0, 0.5, 1, 2, 3, 5, 7.5, 10, 15, 20, 25, 30, 35, 40, 50, 60, 70, 80, 90, 95]) / 100


class SelectiveCalibration:
    """Finds a confidence threshold above which the model's error rate is at most ``epsilon``.

    Each candidate threshold is the confidence at a fixed rank. Conditional on that value, the examples above it are
    independent draws from the accepted cases, so their error count is binomial. Each candidate gets an exact upper
    bound at the level ``delta`` divided by the number of candidates (Bonferroni).

    If calibration and test examples are i.i.d., all bounds hold simultaneously with probability at least
    1 − ``delta``, so ``epsilon`` may be chosen after inspecting them.

    Args:
        confidence: (n,) any statistic of the held-out examples that increases with the model's confidence.
        correct: (n,) booleans: whether each prediction is correct.
        delta: Probability that the guarantee fails.

    Attributes:
        thresholds: (G,) candidates, ascending from −∞. Each accepts the examples whose confidence exceeds it.
        answered: (G,) number of accepted examples.
        errors: (G,) number of errors among them.
        bounds: (G,) upper bound on the error rate.

    Raises:
        InputError: If a confidence is not finite, ``correct`` is not (n,) booleans, or ``delta`` is outside (0, 1).

    >>> confidence = np.arange(1000) / 1000
    >>> calibration = SelectiveCalibration(confidence, correct=confidence >= 0.2)
    >>> calibration.threshold(epsilon=0.01), calibration.threshold(epsilon=0.001)
    (0.199, None)
    """

    def __init__(self, confidence: ArrayLike, correct: ArrayLike, delta: float = 0.05) -> None:
        from scipy.special import betaincinv  # slow to import, and unused by most commands

        values, is_correct = validate_floats(confidence, "the confidences", ndim=1, finite=True), np.asarray(correct)
        if is_correct.shape != values.shape or not np.isin(is_correct, (0, 1)).all():
            raise InputError(f"`correct` must hold True or False for each of the {len(values):,} confidences.")
        self.delta = _validate_rate(delta, "δ")
        ranks = np.unique((ABSTENTION_RATES * len(values)).astype(np.intp))
        sorted_confidences, error_confidences = np.sort(values), np.sort(values[is_correct == 0])
        self.thresholds = np.concatenate([[-np.inf], sorted_confidences[ranks[1:] - 1]])
        self.answered = len(sorted_confidences) - sorted_confidences.searchsorted(self.thresholds, "right")
        self.errors = len(error_confidences) - error_confidences.searchsorted(self.thresholds, "right")
        # The Clopper-Pearson upper bound at the level delta / len(ranks).
        bounds = betaincinv(self.errors + 1, np.maximum(self.answered - self.errors, 1), 1 - delta / len(ranks))
        self.bounds = np.where(self.errors < self.answered, bounds, 1.0)

    def threshold(self, epsilon: float) -> float | None:
        """Find the lowest threshold whose error bound is at most ``epsilon``.

        Args:
            epsilon: Maximum error rate among accepted examples.

        Returns:
            The confidence that an example must exceed to be accepted, or None if no candidate qualifies.

        Raises:
            InputError: If ``epsilon`` is outside (0, 1).
        """
        passing = self.thresholds[self.bounds <= _validate_rate(epsilon, "ε")]
        return float(passing[0]) if len(passing) else None


def _validate_rate(rate: float, name: str) -> float:
    if not 0 < rate < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, such as 0.05; got {rate}.")
    return rate
