"""Nonconformity measures for SVMs, AdaBoost and random forests (Balasubramanian, 2015)."""

from copy import copy
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import Pipeline

from ecpc_core.conformal.arrays import to_vector, validate_floats
from ecpc_core.conformal.estimators import call_estimator
from ecpc_core.conformal.measures import EstimatorMeasure
from ecpc_core.conformal.neighbours import BLOCK_SIZE
from ecpc_core.conformal.scores import divide_or_inf
from ecpc_core.conformal.validation import align_columns
from ecpc_core.errors import InputError


class SvmMargin(EstimatorMeasure):
    """The score exp(−d), where d is the signed margin of the label: large on the wrong side of the boundary.

    For an ``SVC`` with three or more classes, d is the label's smallest one-vs-one margin. The default one-vs-rest
    ``decision_function`` is not used there, because it is dominated by vote counts.

    Args:
        estimator: A classifier with a ``decision_function``, alone or in a pipeline or a grid search.
    """

    def scores(self, X: Any) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(-_compute_margins(self._get_estimator(), X, len(self.get_classes())))


class SvmMultipliers(EstimatorMeasure):
    """The Lagrange multipliers of an SVM, which are 0 except for support vectors. For ``FullClassifier`` only.

    Args:
        estimator: An ``SVC``.
    """

    def scores(self, X: Any) -> np.ndarray:
        raise InputError("Only training examples have multipliers. Use FullClassifier, or the SvmMargin measure.")

    def score_training_examples(self, X: Any, y: np.ndarray) -> np.ndarray:
        multipliers = np.zeros(len(y))
        multipliers[self._get_estimator().support_] = np.abs(self._get_estimator().dual_coef_).sum(axis=0)
        return multipliers


class BoostingVotes(EstimatorMeasure):
    """The weighted fraction of weak learners that vote against the label.

    Args:
        estimator: An ``AdaBoostClassifier``.
    """

    def scores(self, X: Any) -> np.ndarray:
        classes, learners = self.get_classes(), self._get_estimator().estimators_
        feature_names = getattr(self._get_estimator(), "feature_names_in_", None)
        rows = validate_floats(align_columns(X, feature_names), "the features")
        weights = self._get_estimator().estimator_weights_[: len(learners)]  # boosting can stop early
        opposing_weight = np.zeros((len(rows), len(classes)))
        for weight, learner in zip(weights, learners, strict=True):
            opposing_weight += weight * (learner.predict(rows)[:, None] != classes)
        return opposing_weight / weights.sum()


class ForestProximity(EstimatorMeasure):
    """The outlier measure of R's randomForest. Proximity is the fraction of trees in which two examples share a leaf.

    The score is the class size divided by the summed squared proximities to that class, standardised by the median and
    median absolute deviation of the class's training examples. ``fit`` is always required, to store those examples.

    Args:
        estimator: A forest classifier, such as ``RandomForestClassifier``.
    """

    def get_classes(self) -> np.ndarray:
        return self._require_fitted("classes_")

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        super().fit(X, y, sample_weight)
        self._membership = (to_vector(y)[:, None] == self.classes_).astype(np.float64)
        self._leaves = self._encode_leaves(X)
        # Subtract each example's proximity of 1 to itself.
        proximities = self._sum_squared_proximities(self._leaves) - self._membership
        self._training_outlyingness = divide_or_inf(self._membership.sum(axis=0), proximities)[self._membership > 0]
        statistics = [_compute_median_and_mad(self._training_outlyingness[mask]) for mask in self._membership.T > 0]
        self._median, self._mad = np.transpose(statistics)
        return self

    def scores(self, X: Any) -> np.ndarray:
        self.get_classes()
        proximities = self._sum_squared_proximities(self._encode_leaves(X))
        return (divide_or_inf(self._membership.sum(axis=0), proximities) - self._median) / self._mad

    def score_training_examples(self, X: Any, y: np.ndarray) -> np.ndarray:
        return (self._training_outlyingness - self._membership @ self._median) / (self._membership @ self._mad)

    def _encode_leaves(self, X: Any) -> sparse.csr_array:
        """Return an (m, node count) indicator matrix of the leaves that each example reaches."""
        leaves = call_estimator(self._get_estimator(), "apply", X)
        first_nodes = np.cumsum([0] + [tree.tree_.node_count for tree in self._get_estimator().estimators_])
        row_starts = np.arange(len(leaves) + 1) * leaves.shape[1]
        parts = np.ones(leaves.size), (leaves + first_nodes[:-1]).ravel(), row_starts
        return sparse.csr_array(parts, shape=(len(leaves), first_nodes[-1]))

    def _sum_squared_proximities(self, leaves: sparse.csr_array) -> np.ndarray:
        """Return (m, K) summed squared proximities to the training examples of each class."""
        training_leaves, step = self._leaves.T.tocsr(), max(BLOCK_SIZE // len(self._membership), 1)
        blocks = (leaves[start : start + step] @ training_leaves for start in range(0, leaves.shape[0], step))
        squares = np.concatenate([shared.toarray() ** 2 @ self._membership for shared in blocks])
        return squares / len(self._get_estimator().estimators_) ** 2


def _compute_margins(model: Any, X: Any, n_classes: int) -> np.ndarray:
    """Return (m, K) margins, positive on the label's side of the boundary."""
    if isinstance(model, FrozenEstimator):
        return _compute_margins(model.estimator, X, n_classes)
    if hasattr(model, "best_estimator_"):
        return _compute_margins(model.best_estimator_, X, n_classes)
    if isinstance(model, Pipeline):
        features = call_estimator(model[:-1], "transform", X) if len(model) > 1 else X
        return _compute_margins(model[-1], features, n_classes)
    if n_classes > 2 and isinstance(model, OneVsOneClassifier):
        raise InputError("OneVsOneClassifier returns votes, not margins. Pass the SVC itself to SvmMargin.")
    if n_classes == 2 or not hasattr(model, "decision_function_shape"):
        margins = validate_floats(call_estimator(model, "decision_function", X), "the margins")
        return np.column_stack([-margins, margins]) if margins.shape[1:] in ((), (1,)) else margins
    pairwise = call_estimator(copy(model).set_params(decision_function_shape="ovo"), "decision_function", X)
    margins = np.full((n_classes, len(pairwise)), np.inf)
    for (first, second), margin in zip(combinations(range(n_classes), 2), pairwise.T, strict=True):
        margins[[first, second]] = np.minimum(margins[[first, second]], [margin, -margin])
    return margins.T


def _compute_median_and_mad(values: np.ndarray) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return 0.0, 1.0
    median = float(np.median(finite))
    return median, float(np.median(np.abs(finite - median))) or 1.0
