"""Metrics of prediction sets, intervals and probabilities, at one error rate and at all error rates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import select_true_label, validate_floats, validate_probabilities
from ecpc_core.conformal.efficiency import efficiency
from ecpc_core.conformal.evaluation import (
    IntervalMetrics,
    SetMetrics,
    StratifiedCoverage,
    coverage_by_size,
    interval_metrics,
    resolve_label_columns,
    set_metrics,
)
from ecpc_core.conformal.significance import validate_alpha
from ecpc_core.conformal.units import compute_unit_weights

__all__ = [
    "IntervalMetrics",
    "SetMetrics",
    "StratifiedCoverage",
    "accuracy",
    "brier",
    "coverage_by_size",
    "efficiency",
    "entropy",
    "interval_metrics",
    "set_metrics",
]

UNIT_WEIGHT = 720_720 * 1024  # an integer total for each unit, which small unit sizes divide exactly


def accuracy(probabilities: ArrayLike, labels: ArrayLike, classes: ArrayLike | None = None) -> float:
    """Return the top-1 accuracy.

    Args:
        probabilities: (n, K) probabilities or logits.
        labels: (n,) or (n, 1) true labels.
        classes: (K,) label of each column, as in ``set_metrics``.

    Raises:
        InputError: The shapes do not match, or ``labels`` cannot be mapped to columns.

    >>> accuracy([[0.9, 0.1], [0.2, 0.8]], [["cat"], ["dog"]], classes=["cat", "dog"])
    1.0
    """
    values = validate_floats(probabilities, "the probabilities", ndim=2)
    return float((values.argmax(axis=1) == resolve_label_columns(labels, classes, values.shape)).mean())


def entropy(probabilities: ArrayLike) -> np.ndarray:
    """Return the (n,) entropies in nats, with 0 ln 0 = 0.

    Args:
        probabilities: (n, K) probabilities.

    Raises:
        InputError: A row is not a probability distribution.
    """
    values = validate_probabilities(probabilities)
    return -(values * np.log(np.where(values > 0, values, 1.0))).sum(axis=1)


def brier(probabilities: ArrayLike, labels: ArrayLike, classes: ArrayLike | None = None) -> np.ndarray:
    """Return the (n,) Brier scores: squared distances from the one-hot true label, from 0 (best) to 2.

    Args:
        probabilities: (n, K) probabilities.
        labels: (n,) or (n, 1) true labels.
        classes: (K,) label of each column, as in ``set_metrics``.

    Raises:
        InputError: A row is not a probability distribution, or ``labels`` cannot be mapped to columns.
    """
    values = validate_probabilities(probabilities)
    return (
        (values**2).sum(axis=1)
        - 2 * select_true_label(values, resolve_label_columns(labels, classes, values.shape))
        + 1
    )


@dataclass(frozen=True, eq=False)
class SetProfile:
    """Lossless histograms of p-values, from which the set metrics at any alpha are a constant-size lookup.

    Attributes:
        counts: (5, L) counts of the p-values equal to each of the L ``levels``. The rows count each example's largest
            p-value, its second largest, all its p-values, its true label's, and the minimum of the true label's and
            the second largest.
        explicit_levels: (L,) levels. If None they are evenly spaced in [0, 1], and only ``counts`` needs storing.
        example_count: The number of examples, if ``counts`` holds weights that are equal for each unit.

    >>> profile = SetProfile.from_p_values(np.array([[0.75, 0.5], [0.25, 1.0]]), [1, 0])
    >>> profile.get_metrics(0.25).coverage, profile.get_metrics(0.25).mean_set_size
    (0.5, 1.5)
    """

    counts: np.ndarray
    explicit_levels: np.ndarray | None = None
    example_count: int | None = None

    @classmethod
    def from_p_values(
        cls,
        p_values: np.ndarray,
        labels: ArrayLike | None,
        n_calibration: int | None = None,
        units: np.ndarray | None = None,
    ) -> SetProfile:
        """Build the histograms.

        Args:
            p_values: (n, K) p-values.
            labels: (n,) column indices of the true classes, or None for out-of-distribution input.
            n_calibration: Size n of the calibration set, if all p-values are multiples of 1/(n+1). The levels are then
                all such multiples. Omit it for class-conditional p-values.
            units: (n,) unit indices, if every unit is to count equally.
        """
        if n_calibration is None:
            levels = np.union1d(p_values, [0.0])
            level_indices, level_count = levels.searchsorted(p_values), len(levels)
        else:
            levels, level_indices, level_count = (
                None,
                np.rint(p_values * (n_calibration + 1)).astype(np.intp),
                n_calibration + 2,
            )
        second_largest, largest = np.sort(level_indices, axis=1)[:, -2:].T
        true_label_levels = np.zeros_like(largest) if labels is None else select_true_label(level_indices, labels)
        groups = (
            largest,
            second_largest,
            level_indices.ravel(),
            true_label_levels,
            np.minimum(true_label_levels, second_largest),
        )
        if units is None:
            return cls(np.array([np.bincount(group, minlength=level_count) for group in groups]), levels)
        weights = np.rint(UNIT_WEIGHT * compute_unit_weights(units))
        counts = [np.bincount(group, weights.repeat(len(group) // len(units)), level_count) for group in groups]
        return cls(np.array(counts, np.int64), levels, len(units))

    @cached_property
    def levels(self) -> np.ndarray:
        """The possible p-values, ascending from 0."""
        level_count = self.counts.shape[1]
        return np.arange(level_count) / (level_count - 1) if self.explicit_levels is None else self.explicit_levels

    def get_metrics(self, alpha: float) -> SetMetrics:
        """Return the set metrics at the error rate ``alpha``."""
        return self.get_metrics_above(int(self._find_level(validate_alpha(alpha))))

    def get_metrics_above(self, level: int) -> SetMetrics:
        """Return the metrics of the sets of labels whose p-value exceeds ``levels[level]``."""
        n = int(self._counts_above[0, 0])
        return SetMetrics(
            self.example_count or n,
            **{name: count / n for name, count in _derive_counts(n, *self._counts_above[:, level].tolist()).items()},
        )

    def sweep_alphas(self, alphas: np.ndarray) -> dict[str, np.ndarray]:
        """Return each rate of ``SetMetrics`` by field name, as an array of the shape of ``alphas``."""
        n = int(self._counts_above[0, 0])
        return {
            name: count / n
            for name, count in _derive_counts(n, *self._counts_above[:, self._find_level(alphas)]).items()
        }

    def compute_auroc(self, reference: SetProfile) -> float:
        """Return P(an example has lower credibility than a ``reference`` example), counting ties as half."""
        cdf = np.concatenate([[0], reference.counts[0].cumsum()]) / reference.counts[0].sum()
        cdf_below, cdf_at = (cdf[reference.levels.searchsorted(self.levels, side)] for side in ("left", "right"))
        return float(self.counts[0] @ (1 - (cdf_below + cdf_at) / 2) / self.counts[0].sum())

    def _find_level(self, alphas: float | np.ndarray) -> np.ndarray:
        return self.levels.searchsorted(np.asarray(alphas), "right") - 1

    @cached_property
    def _counts_above(self) -> np.ndarray:
        cumulative = self.counts.cumsum(axis=1, dtype=np.int64 if self.example_count else np.int32)
        return cumulative[:, -1:] - cumulative


def _derive_counts(
    n: int,
    nonempty_count: Any,
    multi_label_count: Any,
    label_count: Any,
    covered_count: Any,
    covered_multi_label_count: Any,
) -> dict[str, Any]:
    correct_count = covered_count - covered_multi_label_count
    return {
        "coverage": covered_count,
        "mean_set_size": label_count,
        "singleton_share": nonempty_count - multi_label_count,
        "empty_share": n - nonempty_count,
        "several_share": multi_label_count,
        "right_singleton_share": correct_count,
        "wrong_singleton_share": nonempty_count - multi_label_count - correct_count,
    }
