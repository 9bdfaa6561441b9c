"""Full (transductive) conformal classification, which needs no calibration set.

For each candidate label, add the test example with that label, score all n + 1 examples symmetrically, and rank the
test example's score.
"""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.estimators import SetClassifier
from ecpc_core.conformal.measures import Measure, Score, fit_measure_copy, to_measure
from ecpc_core.conformal.neighbours import (
    NeighbourRatio,
    compute_knn_scores,
    iterate_distance_blocks,
    select_k_smallest,
    update_scores,
)
from ecpc_core.conformal.prediction import SetPrediction
from ecpc_core.conformal.significance import Seed, compute_p_value, draw_tie_breakers, format_shortfall
from ecpc_core.conformal.validation import merge_classes, to_single_row, validate_count, validate_labels
from ecpc_core.errors import InputError


class FullClassifier(SetClassifier):
    """Full conformal prediction with any estimator or ``Measure``, at one fit per test example and label.

    A set contains the true label with probability at least 1 − α, if the examples are exchangeable. Features must be
    numeric, and a DataFrame's columns are matched by name. Sample weights are unsupported, because all n + 1 examples
    must be treated symmetrically.

    Source: Shafer and Vovk, 2008.

    Args:
        estimator: A scikit-learn classifier with ``predict_proba``, or a ``Measure``.
        score: Maps (m, K) probabilities to (m, K) scores. Defaults to ``hinge``; must be None with a ``Measure``.

    Attributes:
        classes_: (K,) sorted labels.
        points_: (n, d) training features.
        labels_: (n,) training labels.
    """

    def __init__(self, estimator: Any, score: Score | None = None) -> None:
        self.estimator, self.score = estimator, score

    def fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike = ()) -> Self:
        """Store the training examples, and return self.

        Args:
            X: (n, d) features.
            y: (n,) labels.
            classes: Additional candidate labels that do not occur in ``y``.

        Raises:
            InputError: If the features, labels or parameters are invalid, or ``y`` and ``classes`` are both empty.
        """
        labels, measure = validate_labels(y, X), self._create_measure()
        if not len(classes := merge_classes(labels, classes)):
            raise InputError("y and classes must not both be empty.")
        self.points_ = self._validate_fit_features(X)
        self.labels_, self.classes_, self._measure = labels.copy(), classes, measure
        return self

    def hypothesis_scores(self, point: ArrayLike, label: Any) -> np.ndarray:
        """Score all examples under the hypothesis that ``point`` has ``label``.

        Args:
            point: (d,) features of one example.
            label: The hypothesised label.

        Returns:
            (n + 1,) scores, of which the last is that of ``point``.

        Raises:
            InputError: If called before ``fit``, or ``point`` does not match the training features.
        """
        query = self._validate_predict_features(to_single_row(point))
        points, labels = np.concatenate([self.points_, query]), np.append(self.labels_, label)
        # The guarantee requires a permutation-invariant fit, so sort the examples into a canonical order.
        order = np.lexsort([np.unique(labels, return_inverse=True)[1], *points.T])
        scores, examples = np.empty(len(points)), (points[order], labels[order])
        scores[order] = fit_measure_copy(self._measure, *examples).score_training_examples(*examples)
        return scores

    def predict(self, X: ArrayLike, *, smoothed: bool = False, seed: Seed = None) -> SetPrediction:
        """Compute the p-value of every label. Each test example is ranked separately among the n training examples.

        Args:
            X: (m, d) features.
            smoothed: Whether to break ties at random, with one uniform draw per row.
            seed: Seed or generator of those draws.

        Returns:
            (m, K) p-values over ``classes_``.

        Raises:
            InputError: If called before ``fit``, or ``X`` does not match the training features.
        """
        greater_count, tie_count = self._count_greater_and_tied(self._validate_predict_features(X))
        tau = draw_tie_breakers(greater_count.shape, seed) if smoothed else 1.0
        p_values = compute_p_value(greater_count, tie_count, len(self.points_), tau)
        return SetPrediction(p_values, self.classes_, partial(format_shortfall, len(self.points_)), smoothed)

    def _create_measure(self) -> Measure:
        return to_measure(self.estimator, self._score_function)

    def _count_greater_and_tied(self, queries: np.ndarray) -> np.ndarray:
        """Return (2, m, K) counts of the training scores that exceed, and that equal, each hypothesis's score."""
        counts = np.empty((2, len(queries), len(self.classes_)), np.intp)
        for row, column in np.ndindex(counts.shape[1:]):
            scores = self.hypothesis_scores(queries[row], self.classes_[column])
            counts[:, row, column] = _compare_scores(scores[:-1], scores[-1:])
        return counts


class FullNeighbours(FullClassifier):
    """The p-values of ``FullClassifier(NeighbourRatio(k))`` in O(n) per hypothesis, instead of O(n²).

    A test example changes a training example's score only by replacing one of its k nearest neighbours (Cherubin et
    al., 2021), so nothing is refitted.

    Args:
        k: Number of neighbours, within a class and outside it.

    >>> full = FullNeighbours(k=1).fit([[0], [1], [8], [9]], ["cat", "cat", "dog", "dog"])
    >>> full.predict([[0.5]]).p_values.tolist()
    [[0.8, 0.2]]
    """

    def __init__(self, k: int = 1) -> None:
        self.k = k

    def _create_measure(self) -> Measure:
        return NeighbourRatio(validate_count(self.k, "k"))

    def fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike = ()) -> Self:
        """Find each example's k nearest neighbours within its class and outside it, and return self.

        Args:
            X: (n, d) features.
            y: (n,) labels.
            classes: Additional candidate labels that do not occur in ``y``.

        Raises:
            InputError: If ``k`` is not a positive integer, or as in ``FullClassifier.fit``.
        """
        super().fit(X, y, classes)
        self._columns = np.searchsorted(self.classes_, self.labels_)
        self._within, self._outside = np.empty((2, len(self.points_), self.k))
        for rows, distances in iterate_distance_blocks(self.points_, None):
            same_class = self._columns[rows, None] == self._columns
            self._within[rows] = select_k_smallest(np.where(same_class, distances, np.inf), self.k)
            self._outside[rows] = select_k_smallest(np.where(same_class, np.inf, distances), self.k)
        return self

    def _count_greater_and_tied(self, queries: np.ndarray) -> np.ndarray:
        counts = np.empty((2, len(queries), len(self.classes_)), np.intp)
        for rows, distances in iterate_distance_blocks(self.points_, queries):
            candidate_scores = compute_knn_scores(distances, self._columns, len(self.classes_), self.k)
            same_label_scores, other_label_scores = update_scores(self._within.T, self._outside.T, distances)
            for column in range(len(self.classes_)):
                training_scores = np.where(self._columns == column, same_label_scores, other_label_scores)
                counts[:, rows, column] = _compare_scores(training_scores, candidate_scores[:, column, None])
        return counts


def _compare_scores(training_scores: np.ndarray, candidate_scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (training_scores > candidate_scores).sum(axis=-1), (training_scores == candidate_scores).sum(axis=-1)
