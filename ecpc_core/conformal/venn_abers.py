"""Inductive Venn-Abers prediction: calibrated probabilities from any binary model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from ecpc_core.conformal.arrays import validate_floats
from ecpc_core.conformal.binary import validate_outcomes
from ecpc_core.errors import InputError


@dataclass(frozen=True)
class ProbabilityPair:
    """Two probabilities of outcome 1 for each example.

    The one that assumes the true outcome is perfectly calibrated. The pair is not a confidence interval.

    Attributes:
        low: The isotonic fit if the example's outcome is 0, in the shape of the model outputs.
        high: The isotonic fit if it is 1, in the same shape.
    """

    low: np.ndarray
    high: np.ndarray

    def merged(self, loss: str = "log") -> np.ndarray:
        """Merge the pair into the single probability with minimax regret.

        Args:
            loss: "log" or "squared".

        Returns:
            Probabilities in the shape of ``low``.

        Raises:
            InputError: If ``loss`` is unknown.
        """
        if loss == "log":
            return self.high / (1 - self.low + self.high)
        if loss == "squared":
            return self.high + (self.low**2 - self.high**2) / 2
        raise InputError(f"loss must be 'log' or 'squared'; got {loss!r}.")


class VennAbers:
    """An inductive Venn-Abers predictor. All isotonic fits are precomputed, so prediction is one binary search.

    Source: Vovk, Petej and Fedorova, 2015.

    Args:
        outputs: (n,) model outputs on held-out examples: any value that increases with the probability of outcome 1,
            such as ``predict_proba(X)[:, 1]`` or ``decision_function(X)``.
        outcomes: (n,) booleans, 0 and 1, or −1 and 1.

    Raises:
        InputError: If an output is NaN, or ``outcomes`` has another shape or other values.

    >>> pair = VennAbers([0.1, 0.4, 0.6, 0.9], [0, 0, 1, 1]).predict([0.2, 0.95])
    >>> pair.low.round(2).tolist(), pair.high.round(2).tolist()
    ([0.0, 0.67], [0.5, 1.0])
    """

    def __init__(self, outputs: ArrayLike, outcomes: ArrayLike) -> None:
        values = validate_floats(outputs, "the model's outputs", ndim=1)
        levels, level_indices, counts = np.unique(values, return_inverse=True, return_counts=True)
        positive_counts = np.bincount(level_indices[validate_outcomes(outcomes, len(values))], minlength=len(counts))
        self._levels = np.append(levels, np.nan)  # a sentinel that sorts last and equals no value
        self._high = _fit_with_added_positive(counts, positive_counts)
        # By symmetry, adding a 0 equals adding a 1 after reversing the order and flipping the outcomes.
        self._low = 1 - _fit_with_added_positive(counts[::-1], (counts - positive_counts)[::-1])[::-1]

    def __repr__(self) -> str:
        return f"VennAbers({len(self._levels) - 1:,} distinct outputs)"

    def predict(self, outputs: ArrayLike) -> ProbabilityPair:
        """Compute the pair of probabilities for each model output.

        Args:
            outputs: Model outputs of any shape.

        Returns:
            The lower and upper probabilities, each in the shape of ``outputs``.

        Raises:
            InputError: If an output is NaN.
        """
        values = validate_floats(outputs, "the model's outputs")
        gap = np.searchsorted(self._levels, values)
        # At a calibration level, a 1 counts as just below it and a 0 as just above.
        on_level = self._levels[gap] == values
        return ProbabilityPair(low=self._low[gap + on_level], high=self._high[gap])


def _fit_with_added_positive(counts: np.ndarray, positive_counts: np.ndarray) -> np.ndarray:
    """Compute the isotonic fit at an added example with outcome 1, for each of the k + 1 gaps around k sorted levels.

    The fit is the slope of the lower convex hull of the points (cumulative count, cumulative positives). The added
    example shifts the points before its gap by (−1, −1), and its fit is the steepest tangent from a shifted point to
    the original hull.
    """
    if not len(counts):
        return np.ones(1)
    cumulative_counts = np.cumulative_sum(counts, include_initial=True)
    cumulative_positives = np.cumulative_sum(positive_counts, include_initial=True)
    corners = isotonic_regression(positive_counts / counts, weights=counts).blocks
    corner_x, corner_y = cumulative_counts[corners], cumulative_positives[corners]
    # An infinite slope after the last corner makes the search below stop there at the latest.
    edge_slopes = np.append(np.diff(corner_y) / np.diff(corner_x), np.inf)

    def compute_slope(corner: np.ndarray) -> np.ndarray:
        return (corner_y[corner] - cumulative_positives + 1) / (corner_x[corner] - cumulative_counts + 1)

    # A tangent touches the first corner whose next edge is at least as steep. Bisect for all points at once.
    first = np.searchsorted(corners, np.arange(len(cumulative_counts)))
    last = np.full_like(first, len(corners) - 1)
    while (first < last).any():
        middle = (first + last) // 2
        is_tangent = edge_slopes[middle] >= compute_slope(middle)
        first, last = np.where(is_tangent, first, middle + 1), np.where(is_tangent, middle, last)
    return np.maximum.accumulate(compute_slope(last))
