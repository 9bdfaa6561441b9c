"""A rate estimated over independent samples, with its margin of error."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class RateEstimate:
    mean: float
    error: float  # two standard errors


def estimate_rate(hits: np.ndarray) -> RateEstimate:
    """Estimate from (samples, test examples) booleans. The error is over samples, whose examples are correlated."""
    rates = hits.mean(axis=1)
    return RateEstimate(float(rates.mean()), float(2 * rates.std(ddof=1) / np.sqrt(len(rates))))
