"""Cross-conformal classification, and the assignment of examples to folds."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.arrays import encode_labels, select_true_label
from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.coverage import cross_coverage_bound
from ecpc_core.conformal.estimators import SetClassifier
from ecpc_core.conformal.measures import Score, fit_measure_copy, to_measure
from ecpc_core.conformal.prediction import SetPrediction
from ecpc_core.conformal.significance import compute_p_value, format_shortfall
from ecpc_core.conformal.units import count_units, encode_units, name_units
from ecpc_core.conformal.validation import (
    count_rows,
    merge_classes,
    take_rows,
    validate_count,
    validate_labels,
    validate_targets,
)
from ecpc_core.errors import InputError

WEIGHT_DECIMALS = 9  # sums of fractional weights are rounded, so that a p-value equal to α does not exceed it


def encode_groups(groups: ArrayLike | None, X: Any) -> np.ndarray | None:
    """Return (n,) consecutive group indices for one identifier per row of ``X``, or None without ``groups``."""
    return None if groups is None else encode_units(validate_labels(groups, X, "groups"), count_rows(X))


def assign_folds(n: int, folds: int, random_state: int | None, units: np.ndarray | None = None) -> np.ndarray:
    """Return (n,) random fold indices. The numbers of ``units``, or else of examples, differ by at most one."""
    if (unit_count := count_units(units, n)) < validate_count(folds, "folds", minimum=2):
        raise InputError(f"folds={folds} requires at least {folds} {name_units(units)}; got {unit_count}.")
    unit_folds = np.random.default_rng(random_state).permutation(unit_count) % folds
    return unit_folds if units is None else unit_folds[units]


def iterate_folds(
    fold_indices: np.ndarray, X: Any, y: np.ndarray, sample_weight: ArrayLike | None
) -> Iterator[tuple[np.ndarray, tuple[Any, np.ndarray, np.ndarray | None]]]:
    """Yield each fold's mask, with the features, labels and weights of all other folds."""
    weights = None if sample_weight is None else validate_targets(sample_weight, X, "sample weights")
    for fold in range(fold_indices.max() + 1):
        train_mask = fold_indices != fold
        yield ~train_mask, (take_rows(X, train_mask), y[train_mask], None if weights is None else weights[train_mask])


class CrossClassifier(SetClassifier):
    """Cross-conformal classification: rank candidates within each fold, by the model trained without it, and pool.

    Coverage is usually near 1 − α, but only ``coverage_bound`` is proven. That is below 1 − 2α, and far below it
    for small samples: 51% at α = 0.1 with 20 examples in 5 folds.

    Source: Vovk, 2015.

    Args:
        estimator: A scikit-learn classifier with ``predict_proba``, or a ``Measure``.
        score: Maps (m, K) probabilities to (m, K) scores. Defaults to ``hinge``; must be None with a ``Measure``.
        folds: Number of folds. One model is trained per fold.
        random_state: Seed of the fold assignment.

    Attributes:
        classes_: (K,) sorted labels.
        fold_indices_: (n,) fold of each training example.
        groups_: (n,) group index of each training example, or None.
    """

    def __init__(
        self, estimator: Any, score: Score | None = None, *, folds: int = 5, random_state: int | None = 0
    ) -> None:
        self.estimator, self.score, self.folds, self.random_state = estimator, score, folds, random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike = (),
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train one model per fold, score the held-out examples, and return self.

        Args:
            X: n examples.
            y: (n,) labels.
            classes: Additional labels that do not occur in ``y``.
            sample_weight: (n,) training weights.
            groups: (n,) identifier of each example's group, such as its patient. Each group stays in one fold and has
                the same total weight in calibration, so coverage is for a random example of a new group.

        Raises:
            InputError: If ``folds`` is not from 2 to the number of examples or groups, the labels or groups are
                invalid, or the estimator rejects the data.
        """
        labels, template = validate_labels(y, X), to_measure(self.estimator, self._score_function)
        classes, units = merge_classes(labels, classes), encode_groups(groups, X)
        fold_indices = assign_folds(len(labels), self.folds, self.random_state, units)
        columns, fitted = encode_labels(labels, classes), []
        for held_out_mask, training_data in iterate_folds(fold_indices, X, labels, sample_weight):
            measure = fit_measure_copy(template, *training_data)
            scores = measure.score_classes(take_rows(X, held_out_mask), classes)
            fold_units = None if units is None else units[held_out_mask]
            fitted.append((measure, Calibration(select_true_label(scores, columns[held_out_mask]), fold_units)))
        self.classes_, self.fold_indices_, self.groups_, self._fitted = classes, fold_indices, units, fitted
        return self

    def predict(self, X: Any) -> SetPrediction:
        unit_count, tail_weight = self._count_units(), np.zeros(())
        for measure, calibration in self._fitted:
            fold_p_values = calibration.p_values(measure.score_classes(X, self.classes_))
            tail_weight = tail_weight + fold_p_values * (calibration.unit_count + 1) - 1
        p_values = compute_p_value(tail_weight.round(WEIGHT_DECIMALS), 0, unit_count)
        return SetPrediction(
            p_values, self.classes_, partial(format_shortfall, unit_count, noun=name_units(self.groups_))
        )

    def coverage_bound(self, alpha: float) -> float:
        """Compute the proven lower bound on coverage: ``cross_coverage_bound`` for the examples or groups of ``fit``.

        Args:
            alpha: Error rate.

        Returns:
            The bound. With ``groups``, it holds for a random example of a new group, if groups are exchangeable.

        Raises:
            InputError: If called before ``fit``, or ``alpha`` is outside (0, 1).
        """
        return cross_coverage_bound(self._count_units(), len(self._fitted), alpha)

    def _count_units(self) -> int:
        example_count = len(self._require_fitted("fold_indices_"))
        return count_units(self.groups_, example_count)
