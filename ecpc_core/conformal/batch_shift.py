"""A permutation test of whether a batch is exchangeable with a reference sample."""

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import to_vector
from ecpc_core.conformal.significance import compute_p_value
from ecpc_core.errors import InputError


def batch_p_value(reference: ArrayLike, batch: ArrayLike, *, draws: int = 1999, seed: int | None = None) -> float:
    """Test whether two categorical samples come from the same distribution.

    The statistic is Pearson's χ² of the batch against the pooled sample. It is ranked among those of ``draws`` batches
    of equal size, drawn from the pool. If the pool is exchangeable, the p-value is at most δ with probability at most
    δ, for any sample sizes and any order of the batch.

    Args:
        reference: (n,) categories of the reference examples. Bin continuous values first.
        batch: (m,) categories of the new examples.
        draws: Number of resampled batches.
        seed: Seed of the resampling.

    Returns:
        The p-value, which is at least 1 / (draws + 1).

    Raises:
        InputError: If either sample is empty.

    >>> batch_p_value(["cat", "dog"] * 50, ["dog"] * 40, seed=0)
    0.0005
    """
    reference_values, batch_values = to_vector(reference).ravel(), to_vector(batch).ravel()
    if not len(reference_values) or not len(batch_values):
        raise InputError(
            f"reference and batch need at least one example each; got {len(reference_values)} and {len(batch_values)}."
        )
    _, codes, pooled_counts = np.unique(
        np.concatenate([reference_values, batch_values]), return_inverse=True, return_counts=True
    )
    observed = np.bincount(codes[len(reference_values) :], minlength=len(pooled_counts))
    resampled = np.random.default_rng(seed).multivariate_hypergeometric(pooled_counts, len(batch_values), size=draws)
    expected = pooled_counts * len(batch_values) / len(codes)
    scores = ((np.vstack([observed, resampled]) - expected) ** 2 / expected).sum(axis=1)
    return float(compute_p_value(np.sum(scores[1:] >= scores[0] * (1 - 1e-12)), 0, draws))
