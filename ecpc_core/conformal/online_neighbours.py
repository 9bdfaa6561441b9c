"""Online full conformal k-NN, which starts with no examples and learns from each label."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.neighbours import compute_knn_scores, iterate_distance_blocks, update_scores
from ecpc_core.conformal.online import order_label_arrivals
from ecpc_core.conformal.prediction import SetPrediction
from ecpc_core.conformal.significance import Seed, compute_p_value, draw_tie_breakers, format_shortfall
from ecpc_core.conformal.validation import merge_classes, validate_count, validate_features, validate_labels


def online_neighbours(
    X: ArrayLike,
    y: ArrayLike,
    k: int = 1,
    *,
    known_from: ArrayLike | None = None,
    smoothed: bool = True,
    seed: Seed = None,
) -> SetPrediction:
    """Compute, at each step, the p-values of ``FullNeighbours(k)`` fitted to the labels known at that step.

    On an exchangeable stream the error probability of each step is α if smoothed, and otherwise at most α. The whole
    stream costs O(T²), as one ``FullNeighbours.fit`` does.

    Source: Shafer and Vovk, 2008.

    Args:
        X: (T, d) features, in stream order.
        y: (T,) labels.
        k: Number of neighbours.
        known_from: (T,) first step at which each label is known, as in ``online_p_values``.
        smoothed: Whether to break ties at random, with one uniform draw per step.
        seed: Seed or generator of those draws.

    Returns:
        (T, K) p-values over the sorted labels.

    Raises:
        InputError: If ``k`` is not a positive integer, or the features, labels or schedule are invalid.

    >>> stream = online_neighbours([[0], [9], [2], [8]], ["cat", "dog", "cat", "dog"], smoothed=False)
    >>> stream.p_values[-1].tolist()
    [0.5, 0.75]
    """
    k, points = validate_count(k, "k"), validate_features(X)
    labels = validate_labels(y, points)
    classes = merge_classes(labels)
    order, known_counts = order_label_arrivals(known_from, len(points))
    labelled_points, columns = points[order], np.searchsorted(classes, labels[order])
    arrival_indices = np.arange(len(order))

    candidate_scores = np.empty((len(points), len(classes)))
    greater_count, tie_count = np.zeros((2, *candidate_scores.shape), np.intp)
    if len(order):
        for steps, distances in iterate_distance_blocks(labelled_points, points):
            distances[arrival_indices >= known_counts[steps, None]] = np.inf
            candidate_scores[steps] = compute_knn_scores(distances, columns, len(classes), k)

    for block, distances in iterate_distance_blocks(points, labelled_points):
        labelled_distances = distances[:, order]
        np.fill_diagonal(labelled_distances[:, block], np.inf)
        same_class = columns[block, None] == columns
        within = _accumulate_nearest(np.where(same_class, labelled_distances, np.inf), k, known_counts)
        outside = _accumulate_nearest(np.where(same_class, np.inf, labelled_distances), k, known_counts)
        same_label_scores, other_label_scores = update_scores(within, outside, distances)
        is_pending = arrival_indices[block, None] >= known_counts
        same_label_scores[is_pending] = other_label_scores[is_pending] = -np.inf
        for column, candidate in enumerate(candidate_scores.T):
            members = columns[block] == column
            for scores in (same_label_scores[members], other_label_scores[~members]):
                greater_count[:, column] += (scores > candidate).sum(axis=0)
                tie_count[:, column] += (scores == candidate).sum(axis=0)

    tau = draw_tie_breakers(candidate_scores.shape, seed) if smoothed else 1.0
    p_values = compute_p_value(greater_count, tie_count, known_counts[:, None], tau)
    return SetPrediction(p_values, classes, partial(format_shortfall, len(order)), smoothed)


def _accumulate_nearest(distances: np.ndarray, k: int, known_counts: np.ndarray) -> np.ndarray:
    """Return (k, rows, steps): the k smallest of each row's first ``known_counts[step]`` distances."""
    nearest = np.full((k, len(distances), distances.shape[1] + 1), np.inf)
    for rank in range(k):
        # A new distance that takes a lower rank moves that rank's previous value to this rank.
        candidates = np.maximum(distances, nearest[rank - 1, :, :-1]) if rank else distances
        np.minimum.accumulate(candidates, axis=1, out=nearest[rank, :, 1:])
    return nearest.take(known_counts, axis=2)
