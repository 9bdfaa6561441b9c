"""Nonconformity scores from class probabilities: (n, K) -> (n, K) float64. Larger means less conforming.

A row's scores depend neither on other rows nor on the column order. Logits are rejected.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import sum_sorted, validate_floats, validate_probabilities
from ecpc_core.errors import InputError


def hinge(probabilities: ArrayLike) -> np.ndarray:
    """Compute 1 minus each label's probability. A dominant label sums the others, so that it does not round to 0.

    Args:
        probabilities: (n, K) class probabilities.

    Returns:
        (n, K) scores from 0 to 1.

    Raises:
        InputError: If a probability is negative or not finite, or a row does not sum to 1.

    >>> hinge([[1.0, 1e-20]]).tolist()
    [[1e-20, 1.0]]
    """
    values = validate_probabilities(probabilities)
    ascending = np.sort(np.ascontiguousarray(values), axis=1)
    # Up to 0.5 the subtraction is precise enough, and it keeps equal probabilities exactly tied.
    is_dominant = values >= np.maximum(ascending[:, -1:], np.nextafter(0.5, 1))
    return np.where(is_dominant, ascending[:, :-1].sum(axis=1, keepdims=True), 1 - values)


def margin(probabilities: ArrayLike) -> np.ndarray:
    """Compute the largest probability among the other labels, minus each label's own.

    Args:
        probabilities: (n, K) class probabilities.

    Returns:
        (n, K) scores from −1 to 1.

    Raises:
        InputError: If a probability is negative or not finite, or a row does not sum to 1.

    >>> margin([[0.5, 0.25, 0.25]]).tolist()
    [[-0.25, 0.25, 0.25]]
    """
    values = validate_probabilities(probabilities)
    rows, top = np.arange(len(values)), values.argmax(axis=1)
    other_probabilities = values.copy()
    other_probabilities[rows, top] = 0
    scores = values[rows, top][:, None] - values
    scores[rows, top] = other_probabilities.max(axis=1) - values[rows, top]
    return scores


def aps(probabilities: ArrayLike, rng: np.random.Generator | None = None) -> np.ndarray:
    """Compute the APS score (Romano, Sesia and Candès, 2020): the total probability of all more probable labels.

    A set adds labels in descending probability until their total exceeds the threshold. Without ``rng``, it is never
    empty.

    Args:
        probabilities: (n, K) class probabilities.
        rng: Adds a uniform fraction of the label's own probability, with one draw per row, as in the paper. Coverage
            is then near 1 − α instead of above it. Use one generator for calibration and test examples.

    Returns:
        (n, K) scores.

    Raises:
        InputError: If a probability is negative or not finite, or a row does not sum to 1.

    >>> aps([[0.125, 0.625, 0.25]]).round(6).tolist()
    [[0.875, 0.0, 0.625]]
    """
    # For improbable labels the cumulative sum rounds to 1. A tiny rank penalty preserves their order.
    return raps(probabilities, rng, penalty=1e-12)


def raps(
    probabilities: ArrayLike, rng: np.random.Generator | None = None, *, penalty: float = 0.1, free_ranks: int = 1
) -> np.ndarray:
    """Compute the regularised APS score (Angelopoulos et al., 2021): ``aps`` plus a penalty on the rank.

    Labels that tie for the maximum all have the first rank. Other tied labels share the last of their ranks, so that
    labels of probability 0 get the largest score.

    Args:
        probabilities: (n, K) class probabilities.
        rng: Randomises the score, as in ``aps``.
        penalty: Added once for each rank beyond ``free_ranks``.
        free_ranks: Number of top ranks without a penalty.

    Returns:
        (n, K) scores.

    Raises:
        InputError: If ``probabilities`` is invalid, as in ``aps``, or ``penalty`` is negative or infinite.

    >>> raps([[0.125, 0.625, 0.25], [0, 1, 0]], penalty=1.0).tolist()
    [[2.875, 0.0, 1.625], [3.0, 0.0, 3.0]]
    """
    values = validate_probabilities(probabilities)
    if not 0 <= penalty < np.inf:
        raise InputError(f"penalty must be finite and non-negative; got {penalty}.")
    n, ranks = len(values), np.arange(values.shape[1])[:, None]
    # Use a (rank, example) layout, so that sums and comparisons run along long, contiguous rows.
    order = np.add(values.argsort(axis=1).T[::-1], np.arange(n) * len(ranks), order="C")
    descending = values.take(order)
    cumulative = np.zeros((len(ranks) + 1, n))
    for rank, row in enumerate(descending):
        np.add(cumulative[rank], row, out=cumulative[rank + 1])
    ranked, total, ties = cumulative[:-1], cumulative[-1], descending[1:] == descending[:-1]
    if ties.any():
        ranks = np.repeat(ranks, n, axis=1)
        tied_ranks = np.flatnonzero(ties.any(axis=1)).tolist()
        for rank in tied_ranks:
            np.copyto(ranked[rank + 1], ranked[rank], where=ties[rank])
        for rank in tied_ranks[::-1]:
            np.copyto(ranks[rank], ranks[rank + 1], where=ties[rank])
        ranks[ranked == 0] = 0
    if rng is not None:
        ranked += (1.0 - rng.random(n)) * descending
    # Renormalise, or float32 rounding in the row sums would dominate the differences between confident rows.
    ranked /= total
    ranked += penalty * np.maximum(ranks + 1 - free_ranks, 0)
    scores = np.empty(values.size)
    scores[order] = ranked
    return scores.reshape(values.shape)


def output_ratio(outputs: ArrayLike, damping: float = 0.0) -> np.ndarray:
    """Compute the neural-network score (Balasubramanian, 2015): the other outputs' sum / (own output + ``damping``).

    Args:
        outputs: (n, K) non-negative outputs. Rows need not sum to 1; if they do, labels rank as with ``hinge``.
        damping: Added to the denominator.

    Returns:
        (n, K) scores. They are ∞ where the denominator is 0.

    Raises:
        InputError: If an output or ``damping`` is negative or not finite.

    >>> output_ratio([[0.5, 0.25, 0.0]]).tolist()
    [[0.5, 2.0, inf]]
    """
    values = validate_floats(outputs, "the outputs", ndim=2, finite=True)
    if (values < 0).any():
        raise InputError("outputs must be non-negative. If these are logits, apply softmax or a sigmoid first.")
    if not 0 <= damping < np.inf:
        raise InputError(f"damping must be finite and non-negative; got {damping}.")
    total = sum_sorted(values)
    # Subtracting a dominant output from the total would lose the differences between confident rows.
    dominant = values > total / 2
    return divide_or_inf(np.where(dominant, sum_sorted(values * ~dominant), total - values), values + damping)


def inverse_probability(probabilities: ArrayLike) -> np.ndarray:
    """Compute the logistic score (Balasubramanian, 2015): 1 / probability, which is 1 + exp(∓w·x) for two classes.

    Args:
        probabilities: (n, K) class probabilities.

    Returns:
        (n, K) scores from 1 to ∞.

    Raises:
        InputError: If a probability is negative or not finite, or a row does not sum to 1.

    >>> inverse_probability([[0.8, 0.2]]).tolist()
    [[1.25, 5.0]]
    """
    return divide_or_inf(np.ones(1), validate_probabilities(probabilities))


# Scores selectable by name. Checkpoints store these names, so never change an existing entry.
SCORES: dict[str, Callable[[np.ndarray], np.ndarray]] = {"hinge": hinge, "margin": margin, "aps": aps, "raps": raps}


def divide_or_inf(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide values in [0, ∞]. 0/0 and ∞/∞ give ∞, the least conforming score."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.fmin(numerator / denominator, np.inf)
