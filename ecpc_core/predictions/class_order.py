"""The test of whether the rows refute a pairing of probability columns with classes.

It uses ranks, so that it holds for unbalanced classes and for miscalibrated models.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ecpc_core.tables.formats.labels import list_labels

FALSE_ALARM_RATE = 0.002
MAX_ROWS_SCANNED, MAX_CELLS_RANKED, MAX_ROWS_PER_CLASS = 100_000, 200_000, 300


def compute_agreement(values: np.ndarray, classes: np.ndarray, class_count: int) -> np.ndarray:
    """Return (class_count, columns) z-scores of each class's mean rank in each column against the other rows.

    ``values`` is (n, columns), and ``classes`` holds (n,) indices, negative for the rows to ignore.
    """
    ranks = pd.DataFrame(values[classes >= 0]).rank(pct=True).fillna(0.5).to_numpy()
    if not len(ranks):
        return np.zeros((class_count, values.shape[1]))
    membership = classes[classes >= 0] == np.arange(class_count)[:, None]
    class_sizes = membership.sum(axis=1, keepdims=True)
    standard_error = np.sqrt(class_sizes * (1 - class_sizes / len(ranks))) * ranks.std(axis=0)
    return membership @ (ranks - ranks.mean(axis=0)) / np.maximum(standard_error, 1e-9)


def find_better_order(probabilities: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> list[str] | None:
    """Return the class of each column in an order that fits the rows far better than ``classes``, or None.

    Args:
        probabilities: (n, K) values.
        labels: (n,) indices into ``classes``, negative for unlabelled rows.
        classes: The class that each column is assumed to stand for.

    >>> find_better_order(np.tile([[0.9, 0.1], [0.2, 0.8]], (20, 1)), np.tile([1, 0], 20), ["cat", "dog"])
    ['dog', 'cat']
    """
    rows, identity = _sample_each_class(labels, len(classes)), np.arange(len(classes))
    agreement = compute_agreement(probabilities[rows], labels[rows], len(classes)).T
    order = identity
    # Sorted orders are few, so they need less evidence than a search of all permutations.
    for names in (sorted(classes), list_labels(pd.Series(classes))):
        if len(names) == len(classes) and set(names) == set(classes):
            candidate = pd.Index(classes).get_indexer(names)
            if _is_significant(agreement, order, candidate, log_candidate_count=math.log(2)):
                order = candidate
    # No cycle is significant unless one of its columns gains this much.
    if (agreement.max(axis=1) - agreement[identity, order]).max() > 2 * math.sqrt(math.log(len(classes))):
        best = solve_assignment(agreement)
        for cycle in _iter_cycles(np.argsort(order)[best]):
            candidate = np.where(np.isin(identity, cycle), best, order)
            log_count = math.lgamma(len(classes) + 1) - math.lgamma(len(classes) - len(cycle) + 1)
            if _is_significant(agreement, order, candidate, log_count - math.log(len(cycle))):
                order = candidate
    return None if np.array_equal(order, identity) else [classes[index] for index in order.tolist()]


def solve_assignment(agreement: np.ndarray) -> np.ndarray:
    """Return the column assigned to each row of a square matrix that maximizes the sum of the entries."""
    if len(set(best := agreement.argmax(axis=1))) == len(best):
        return best
    from scipy.optimize import linear_sum_assignment  # slow to import and rarely needed

    return linear_sum_assignment(agreement, maximize=True)[1]


def _sample_each_class(labels: np.ndarray, class_count: int) -> np.ndarray:
    """Return the indices of a sample of labelled rows that keeps all the scanned rows of rare classes."""
    rng = np.random.default_rng(0)
    rows = np.arange(len(labels)) if len(labels) <= MAX_ROWS_SCANNED else rng.choice(len(labels), MAX_ROWS_SCANNED)
    rows = rows[labels[rows] >= 0]
    limit = np.clip(MAX_CELLS_RANKED / class_count**2, 1, MAX_ROWS_PER_CLASS)
    return np.unique(rows[rng.random(len(rows)) * np.bincount(labels[rows])[labels[rows]] < limit])


def _is_significant(agreement: np.ndarray, old: np.ndarray, new: np.ndarray, log_candidate_count: float) -> bool:
    """Return whether ``new`` gains more agreement over ``old`` than the best of that many random orders would."""
    moved, class_count = np.flatnonzero(old != new), len(old)
    gain = (agreement[moved, new[moved]] - agreement[moved, old[moved]]).sum()
    # The z-scores are correlated, because the classes partition the rows and each row's probabilities sum to 1.
    standard_error = math.sqrt(2 * len(moved)) * class_count / (class_count - 1)
    return bool(gain > standard_error * math.sqrt(2 * (log_candidate_count - math.log(FALSE_ALARM_RATE))))


def _iter_cycles(permutation: np.ndarray) -> Iterator[list[int]]:
    remaining = set(np.flatnonzero(permutation != np.arange(len(permutation))).tolist())
    while remaining:
        cycle = [min(remaining)]
        while (following := int(permutation[cycle[-1]])) != cycle[0]:
            cycle.append(following)
        remaining -= set(cycle)
        yield cycle
