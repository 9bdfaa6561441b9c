"""The scale of a model's outputs: fractions, percentages or logits."""

import numpy as np

MAX_ROWS_EXAMINED = 2_000
TOLERANCE = 1e-6  # floating-point error allowed outside [0, 1]


def has_unit_sums(values: np.ndarray) -> bool:
    """Return whether nearly all complete rows of (n, K) ``values`` are non-negative and sum to 1 or 100."""
    rows = values[~np.isnan(values).any(axis=1)]
    if not len(rows) or np.mean(rows < -TOLERANCE) > 0.05:
        return False
    sums = rows.sum(axis=1)
    return np.mean(np.abs(sums / infer_total(sums) - 1) <= estimate_sum_tolerance(rows / infer_total(sums))) > 0.95


def infer_total(sums: np.ndarray) -> int:
    """Return 100 for the row sums of percentages, and otherwise 1."""
    return 100 if np.count_nonzero(np.abs(sums - 100) < 10) > 0.95 * len(sums) else 1


def estimate_sum_tolerance(probabilities: np.ndarray) -> float:
    """Estimate the deviation of row sums from 1 that rounding to the observed number of decimals can cause."""
    head = probabilities[:MAX_ROWS_EXAMINED]
    decimals = next((d for d in range(1, 6) if np.abs(head - head.round(d)).max() <= 1e-9), 6)
    return float(np.clip(head.shape[1] * 0.5 * 10.0**-decimals, 0.01, 0.1)) + 1e-9


def detect_fraction_rows(values: np.ndarray) -> np.ndarray:
    """Return an (n,) mask of the rows of (n, K) ``values`` that are valid probabilities without conversion.

    >>> detect_fraction_rows(np.array([[0.2, 0.8], [0.2, 0.3], [-1.0, 2.0]])).tolist()
    [True, False, False]
    """
    is_in_range = ((values >= 0) & (values <= 1)).all(axis=1)
    return is_in_range if values.shape[1] == 1 else is_in_range & (np.abs(values.sum(axis=1) - 1) <= 0.05)
