"""Jackknife+ and CV+ prediction intervals, which need no calibration set."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ecpc_core.conformal.coverage import cross_coverage_bound, cv_plus_coverage_bound
from ecpc_core.conformal.cross import WEIGHT_DECIMALS, assign_folds, encode_groups, iterate_folds
from ecpc_core.conformal.estimators import fit_clone
from ecpc_core.conformal.regression import IntervalRegressor, predict_targets
from ecpc_core.conformal.ridge import BLOCK_SIZE, Ridge
from ecpc_core.conformal.significance import (
    compute_p_value,
    compute_set_mask,
    compute_threshold_rank,
    format_shortfall,
    warn_small_calibration,
)
from ecpc_core.conformal.units import compute_unit_weights, count_units, name_units
from ecpc_core.conformal.validation import take_rows, validate_targets
from ecpc_core.errors import InputError


class CrossRegressor(IntervalRegressor):
    """CV+ intervals, or jackknife+ with ``folds=None``.

    Each training example contributes a range: the prediction of the model trained without it, plus or minus its
    absolute residual. The interval's endpoints are quantiles of those ranges' endpoints. Coverage is usually near
    1 − α. Only ``coverage_bound`` is proven: 1 − 2α for jackknife+, and less with folds, such as 67.5% at α = 0.1 with
    20 examples in 5 folds.

    Source: Barber, Candès, Ramdas and Tibshirani, 2021.

    Args:
        estimator: A scikit-learn regressor. The proof requires a fit that is invariant to the order of examples.
        folds: Number of folds, or None to leave out one example or group at a time. Each trains one model.
        random_state: Seed of the fold assignment.

    Attributes:
        estimators_: The model trained without each fold.
        residuals_: (n,) absolute out-of-fold residuals.
        fold_indices_: (n,) fold of each training example.
        groups_: (n,) group index of each training example, or None.
    """

    def __init__(self, estimator: Any, *, folds: int | None = 5, random_state: int | None = 0) -> None:
        self.estimator, self.folds, self.random_state = estimator, folds, random_state

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, *, groups: ArrayLike | None = None
    ) -> Self:
        """Train one clone of ``estimator`` per fold, and return self.

        Args:
            X: n examples.
            y: (n,) targets.
            sample_weight: (n,) training weights.
            groups: (n,) identifier of each example's group, such as its patient. Each group stays in one fold and has
                the same total weight in calibration, so coverage is for a random example of a new group.

        Raises:
            InputError: If ``folds`` is not from 2 to the number of examples or groups, a target is not finite, the
                groups are invalid, or the estimator rejects the data.
        """
        targets, units = validate_targets(y, X), encode_groups(groups, X)
        folds = count_units(units, len(targets)) if self.folds is None else self.folds
        fold_indices = assign_folds(len(targets), folds, self.random_state, units)
        estimators, residuals = [], np.empty(len(targets))
        for held_out_mask, training_data in iterate_folds(fold_indices, X, targets, sample_weight):
            estimators.append(fit_clone(self.estimator, *training_data))
            predictions = predict_targets(estimators[-1], take_rows(X, held_out_mask))
            residuals[held_out_mask] = np.abs(targets[held_out_mask] - predictions)
        self.estimators_, self.residuals_, self.fold_indices_, self.groups_ = estimators, residuals, fold_indices, units
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Average the predictions of the per-fold models.

        Args:
            X: m examples.

        Returns:
            (m,) predictions.

        Raises:
            InputError: If called before ``fit``, or the estimator rejects ``X``.
        """
        return self._predict_per_fold(X).mean(axis=1)

    def intervals(self, X: Any, alpha: float) -> np.ndarray:
        by_fold, folds = self._predict_per_fold(X), self.fold_indices_
        return _compute_plus_intervals(
            lambda rows: by_fold[rows].take(folds, 1), len(by_fold), self.residuals_, alpha, self.groups_
        )

    def coverage_bound(self, alpha: float) -> float:
        """Compute the proven lower bound on coverage for the examples of ``fit``, which is ``cv_plus_coverage_bound``.

        Args:
            alpha: Error rate.

        Returns:
            The bound. With ``groups``, it is ``cross_coverage_bound`` for their number, and holds for a random example
            of a new group, if groups are exchangeable.

        Raises:
            InputError: If called before ``fit``, or ``alpha`` is outside (0, 1).
        """
        folds = len(self._require_fitted("estimators_"))
        compute_bound = cv_plus_coverage_bound if self.groups_ is None else cross_coverage_bound
        return compute_bound(count_units(self.groups_, len(self.residuals_)), folds, alpha)

    def _predict_per_fold(self, X: Any) -> np.ndarray:
        return np.column_stack([predict_targets(estimator, X) for estimator in self._require_fitted("estimators_")])


class JackknifeRidge(Ridge, IntervalRegressor):
    """The intervals of ``CrossRegressor(Ridge(penalty), folds=None)`` in closed form, from one fit instead of n.

    Args:
        penalty: Positive weight λ of the squared coefficients.
        intercept: Whether to fit an unpenalised intercept.

    >>> JackknifeRidge(penalty=1e-9).fit([[0], [1], [2], [3]], [0, 2, 1, 3]).intervals([[1.5]], 0.2).round(2).tolist()
    [[-0.11, 3.11]]
    """

    def intervals(self, X: Any, alpha: float) -> np.ndarray:
        predictions, whitened, _ = self._project(X)
        if len(self.residuals_) < 2:
            raise InputError(f"Jackknife+ requires at least 2 training examples; got {len(self.residuals_)}.")
        # Leaving an example out divides its residual by 1 − its leverage, and moves predictions in proportion.
        loo_residuals = self.residuals_ / (1 - self._compute_leverage(self._whitened))

        def predict_leave_one_out(rows: slice) -> np.ndarray:
            return predictions[rows, None] - self._compute_influence(whitened[rows]) * loo_residuals

        return _compute_plus_intervals(predict_leave_one_out, len(predictions), np.abs(loo_residuals), alpha)


def _compute_plus_intervals(
    get_predictions: Callable[[slice], np.ndarray],
    m: int,
    residuals: np.ndarray,
    alpha: float,
    units: np.ndarray | None = None,
) -> np.ndarray:
    """Return (m, 2) intervals. ``get_predictions(rows)`` gives the (rows, n) leave-one-out predictions."""
    n, intervals = len(residuals), np.tile([-np.inf, np.inf], (m, 1))
    if warn_small_calibration(format_shortfall(count_units(units, n), alpha, noun=name_units(units))):
        return intervals
    rank, step = compute_threshold_rank(n, alpha), max(BLOCK_SIZE // n, 1)
    for start in range(0, m, step):
        rows = slice(start, start + step)
        block = get_predictions(rows)
        if units is None:
            intervals[rows, 0] = np.partition(block - residuals, n - rank)[:, n - rank]
            intervals[rows, 1] = np.partition(block + residuals, rank - 1)[:, rank - 1]
        else:
            intervals[rows, 0] = -_compute_weighted_thresholds(residuals - block, units, alpha)
            intervals[rows, 1] = _compute_weighted_thresholds(residuals + block, units, alpha)
    return intervals


def _compute_weighted_thresholds(values: np.ndarray, units: np.ndarray, alpha: float) -> np.ndarray:
    """Return each row's largest of (m, n) ``values`` whose p-value exceeds ``alpha``, with equally weighted units."""
    descending = np.argsort(-values, axis=1)
    tail_weights = compute_unit_weights(units)[descending].cumsum(axis=1).round(WEIGHT_DECIMALS)
    is_included = compute_set_mask(compute_p_value(tail_weights, 0, count_units(units, len(units))), alpha)
    rows = np.arange(len(values))
    return values[rows, descending[rows, is_included.argmax(axis=1)]]
