"""Detection of labels that are in a set because of the calibration examples, and not because they fit the input."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

# Outliers are at most this many of the highest calibration scores, separated from the rest by a gap of this ratio.
MAX_OUTLIER_COUNT, MIN_GAP_RATIO = 5, 4.0
MAX_OUTLIER_P_VALUE = 0.25


class HasPValues(Protocol):
    def p_values(self, candidates: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class SetCauses:
    """How the calibration examples limit one input's sets, at every alpha.

    Attributes:
        min_p_values: (K,) lowest attainable p-values. For a smaller alpha, the label is in every set.
        is_extreme: (K,) whether the label's score exceeds every calibration score.
        outlier_counts: (K,) number of calibration scores at or above the label's if all are outliers, and otherwise 0.

    >>> from ecpc_core.conformal.calibration import Calibration
    >>> causes = SetCauses.from_scores(Calibration([*np.linspace(0, 0.1, 18), 0.99]), np.array([0.05, 0.95, 1.0]))
    >>> causes.min_p_values.tolist(), causes.is_extreme.tolist(), causes.outlier_counts.tolist()
    ([0.05, 0.05, 0.05], [False, False, True], [0, 1, 0])
    """

    min_p_values: np.ndarray
    is_extreme: np.ndarray
    outlier_counts: np.ndarray

    @classmethod
    def from_scores(cls, calibration: HasPValues, scores: np.ndarray) -> Self:
        """Rank the (K,) ``scores`` of one input in ``calibration``."""
        # A p-value is constant across a gap in the calibration scores. Probe three intervals that contain the score.
        factors = MIN_GAP_RATIO ** np.array([-1, -0.5, 0, 0.5, 1])
        probes = calibration.p_values(np.vstack([factors[:, None] * scores, np.full(len(scores), np.inf)]))
        p_values, min_p_values = probes[2], probes[-1]
        is_in_gap = (probes[:3] == probes[2:5]).any(axis=0) & (scores > 0)
        counts = np.ceil(np.round(p_values / min_p_values, 6)).astype(int) - 1
        has_outliers = is_in_gap & (counts <= MAX_OUTLIER_COUNT) & (p_values <= MAX_OUTLIER_P_VALUE)
        return cls(min_p_values, counts == 0, counts * has_outliers)
