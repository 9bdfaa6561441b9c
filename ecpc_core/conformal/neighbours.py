"""Euclidean nearest-neighbour distances, and the k-NN nonconformity measure (Balasubramanian, 2015)."""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from ecpc_core.conformal.measures import Measure
from ecpc_core.conformal.scores import divide_or_inf
from ecpc_core.conformal.validation import get_column_names, validate_count, validate_features, validate_labels

BLOCK_SIZE = 2**18  # distances per block, which bounds memory and fits the CPU cache


def compute_nearest_distances(points: ArrayLike, k: int, queries: ArrayLike | None = None) -> np.ndarray:
    """Compute the Euclidean distances from each query to its ``k`` nearest points.

    Args:
        points: (n, d) reference points.
        k: Number of neighbours.
        queries: (m, d) query points. If None, each of ``points`` is queried against the others.

    Returns:
        (m, k) distances in ascending order, padded with ∞ if there are fewer than ``k`` neighbours.

    Raises:
        InputError: If ``k`` is not a positive integer, or the features are not finite or do not match.

    >>> compute_nearest_distances([[0.0], [1.0], [3.0]], k=2, queries=[[2.5]]).tolist()
    [[0.5, 1.5]]
    >>> compute_nearest_distances([[0.0], [1.0]], k=2).tolist()
    [[1.0, inf], [1.0, inf]]
    """
    k, reference = validate_count(k, "k"), validate_features(points)
    query_rows = None if queries is None else validate_features(queries, reference.shape[1], get_column_names(points))
    return np.concatenate([select_k_smallest(block, k) for _, block in iterate_distance_blocks(reference, query_rows)])


def iterate_distance_blocks(points: np.ndarray, queries: np.ndarray | None) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield row blocks of the query-to-point distances. Without ``queries``, use ``points``, with a diagonal of ∞."""
    query_rows, step = points if queries is None else queries, max(BLOCK_SIZE // max(len(points), 1), 1)
    for start in range(0, max(len(query_rows), 1), step):
        rows = slice(start, start + step)
        distances = cdist(query_rows[rows], points)
        if queries is None:
            np.fill_diagonal(distances[:, rows], np.inf)
        yield rows, distances


def select_k_smallest(distances: np.ndarray, k: int) -> np.ndarray:
    """Return the ``k`` smallest values along the last axis in ascending order, padded with ∞."""
    if k == 1:
        return distances.min(axis=-1, keepdims=True, initial=np.inf)
    if (missing := k - distances.shape[-1]) > 0:
        distances = np.concatenate([distances, np.full((*distances.shape[:-1], missing), np.inf)], axis=-1)
    return np.sort(np.partition(distances, k - 1, axis=-1)[..., :k], axis=-1)


def compute_knn_scores(distances: np.ndarray, columns: np.ndarray, n_classes: int, k: int) -> np.ndarray:
    """Compute (m, K) k-NN scores from the (m, n) distances to points whose class indices are ``columns``.

    Summing in ascending order makes equal neighbourhoods tie exactly.
    """
    within = np.stack([select_k_smallest(distances[:, columns == column], k) for column in range(n_classes)], axis=1)
    pooled = within.reshape(len(distances), n_classes * k)
    class_indices = np.repeat(np.arange(n_classes), k)
    outside = np.stack([select_k_smallest(pooled[:, class_indices != column], k) for column in range(n_classes)], 1)
    return divide_or_inf(within.cumsum(axis=-1)[..., -1], outside.cumsum(axis=-1)[..., -1])


def update_scores(within: np.ndarray, outside: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the training scores after adding a point at ``distances``: with the same label, and with another.

    ``within`` and ``outside`` hold the current k smallest distances, ascending along the first axis.
    """

    def sum_after_insertion(nearest: np.ndarray) -> np.ndarray:
        total = np.minimum(nearest[0], distances)
        for closer, farther in pairwise(nearest):
            total += np.minimum(farther, np.maximum(closer, distances))
        return total

    same_label_scores = divide_or_inf(sum_after_insertion(within), reduce(np.add, outside))
    return same_label_scores, divide_or_inf(reduce(np.add, within), sum_after_insertion(outside))


class NeighbourRatio(Measure):
    """The summed distance to the label's k nearest examples, divided by the same sum for all other labels pooled.

    Distances are Euclidean, so scale the features. A DataFrame's columns are matched by name.

    Args:
        k: Number of neighbours in each sum.

    >>> NeighbourRatio(k=1).fit([[0.0], [5.0]], ["cat", "dog"]).scores([[1.0]]).tolist()
    [[0.25, 4.0]]
    """

    def __init__(self, k: int = 1) -> None:
        self.k = k

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the training examples, and return self.

        Args:
            X: (n, d) features.
            y: (n,) labels.

        Raises:
            InputError: If ``k`` is not a positive integer, or the features or labels are invalid.
        """
        validate_count(self.k, "k")
        self.classes_, self._columns = np.unique(validate_labels(y, X), return_inverse=True)
        self.points_ = self._validate_fit_features(X)
        return self

    def scores(self, X: ArrayLike) -> np.ndarray:
        return self._compute_scores(self._validate_predict_features(X))

    def score_training_examples(self, X: ArrayLike, y: np.ndarray) -> np.ndarray:
        return self._compute_scores(None)[np.arange(len(self.points_)), self._columns]

    def _compute_scores(self, queries: np.ndarray | None) -> np.ndarray:
        n_classes, blocks = len(self.classes_), iterate_distance_blocks(self.points_, queries)
        return np.concatenate([compute_knn_scores(block, self._columns, n_classes, self.k) for _, block in blocks])
