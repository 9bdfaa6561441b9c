"""Binary outcomes and reliability diagrams."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import to_vector, validate_floats
from ecpc_core.errors import InputError


def validate_outcomes(outcomes: ArrayLike, n: int) -> np.ndarray:
    """Convert n outcomes, given as booleans, as 0 and 1, or as −1 and 1, to booleans."""
    values = to_vector(outcomes)
    if values.shape != (n,):
        raise InputError(f"There are {n:,} examples but the outcomes have shape {values.shape}.")
    is_positive = values == 1
    if not ((is_positive | (values == 0)).all() or (is_positive | (values == -1)).all()):
        raise InputError("Outcomes must be 0 and 1, −1 and 1, or booleans. For named labels, pass labels == 'name'.")
    return is_positive


@dataclass(frozen=True)
class Reliability:
    """The B non-empty bins of a reliability diagram.

    Attributes:
        predicted: (B,) mean predicted probability.
        observed: (B,) fraction of examples with outcome 1.
        counts: (B,) number of examples.
    """

    predicted: np.ndarray
    observed: np.ndarray
    counts: np.ndarray

    @property
    def gap(self) -> float:
        """The expected calibration error: the mean of ``|predicted - observed|``, weighted by ``counts``."""
        return float(np.average(np.abs(self.predicted - self.observed), weights=self.counts))


def reliability(probabilities: ArrayLike, outcomes: ArrayLike, bins: int = 10) -> Reliability:
    """Compute a reliability diagram with equal-width bins.

    Args:
        probabilities: (n,) predicted probabilities of outcome 1.
        outcomes: (n,) booleans, 0 and 1, or −1 and 1.
        bins: Number of bins.

    Returns:
        The non-empty bins.

    Raises:
        InputError: If ``probabilities`` is empty or outside [0, 1], ``outcomes`` is invalid, or ``bins`` is below 1.

    >>> diagram = reliability([0.25, 0.25, 1.0, 1.0], [0, 1, 1, 1], bins=2)
    >>> diagram.predicted.tolist(), diagram.observed.tolist(), diagram.gap
    ([0.25, 1.0], [0.5, 1.0], 0.125)
    """
    positive_probabilities = validate_floats(probabilities, "the probabilities", ndim=1)
    if (
        not len(positive_probabilities)
        or positive_probabilities.min() < 0
        or positive_probabilities.max() > 1
        or bins < 1
    ):
        raise InputError(f"probabilities must be non-empty and between 0 and 1, and bins at least 1; got bins={bins}.")
    bin_indices = np.minimum((positive_probabilities * bins).astype(np.intp), bins - 1)
    counts = np.bincount(bin_indices)
    nonempty = counts > 0
    predicted, observed = (
        np.bincount(bin_indices, weights=values)[nonempty] / counts[nonempty]
        for values in (positive_probabilities, validate_outcomes(outcomes, len(positive_probabilities)))
    )
    return Reliability(predicted, observed, counts[nonempty])
