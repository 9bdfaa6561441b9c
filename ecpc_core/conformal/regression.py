"""Split conformal regression: constant-width, normalised and quantile-based intervals."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.estimators import Estimator, call_estimator, fit_clone
from ecpc_core.conformal.evaluation import IntervalMetrics, interval_metrics
from ecpc_core.conformal.validation import get_column_names, reorder_if_permuted, validate_targets
from ecpc_core.errors import InputError

MIN_SCALE_FRACTION = 0.05  # of the mean training residual; one scale near 0 would inflate every interval


class IntervalRegressor(RegressorMixin, Estimator, ABC):
    """Base class of regressors that predict intervals."""

    @abstractmethod
    def intervals(self, X: Any, alpha: float) -> np.ndarray:
        """Compute prediction intervals.

        Args:
            X: m examples.
            alpha: Error rate.

        Returns:
            (m, 2) lower and upper endpoints. They are infinite, with a ``SmallCalibrationWarning``, if there are too
            few examples for ``alpha``.

        Raises:
            InputError: If the regressor is not fitted and calibrated, ``X`` is invalid, or ``alpha`` is outside (0, 1).
        """

    def evaluate(self, X: Any, y: ArrayLike, alpha: float) -> IntervalMetrics:
        """Measure prediction intervals on test examples.

        Args:
            X: m examples.
            y: (m,) true targets.
            alpha: Error rate.

        Returns:
            Coverage and widths.

        Raises:
            InputError: If ``y`` is not one finite number per example, or as in ``intervals``.
        """
        return interval_metrics(self.intervals(X, alpha), y)


class SplitRegressor(IntervalRegressor):
    """Intervals ŷ ± q, where q is a quantile of absolute residuals (Papadopoulos et al., 2002; Lei et al., 2018).

    An interval contains the target with probability at least 1 − α, if calibration and test examples are exchangeable.

    Args:
        estimator: A scikit-learn regressor, or a trained PyTorch module. A fitted estimator needs no ``fit``.

    Attributes:
        estimator_: The clone that ``fit`` trained.
        calibration_: The ``Calibration`` that ``calibrate`` built.

    >>> from ecpc_core.conformal.ridge import Ridge
    >>> flat = Ridge().fit([[0], [1]], [5, 5])
    >>> SplitRegressor(flat).calibrate([[0], [1], [2]], [6, 3, 5]).intervals([[9]], alpha=0.25).tolist()
    [[3.0, 7.0]]
    """

    calibration_: Calibration | None
    _column_names: list[str] | None = None

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a clone of each estimator, discard any calibration, and return self.

        Args:
            X: n examples.
            y: (n,) targets.
            sample_weight: (n,) training weights.

        Raises:
            InputError: If ``y`` is not one finite number per example, or an estimator rejects the data.
        """
        self.calibration_, self._column_names = None, None
        self._fit_estimators(X, validate_targets(y, X), sample_weight)
        return self

    def calibrate(self, X: Any, y: ArrayLike) -> Self:
        """Calibrate on held-out examples, and return self.

        Args:
            X: n examples that were not used for training.
            y: (n,) targets.

        Raises:
            InputError: If ``y`` is not one finite number per example, or an estimator is not fitted or rejects ``X``.
        """
        self._column_names = get_column_names(X)
        targets, (low, high, scale) = validate_targets(y, X), self._predict_band(X)
        self.calibration_ = Calibration(np.maximum(low - targets, targets - high) / scale)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Compute point predictions.

        Args:
            X: m examples.

        Returns:
            (m,) predictions.

        Raises:
            InputError: If the estimator is not fitted, rejects ``X``, or predicts a non-finite value.
        """
        return self._predict_with("estimator", X)

    def intervals(self, X: Any, alpha: float) -> np.ndarray:
        threshold = self._require_fitted("calibration_", "calibrate").threshold(alpha)
        low, high, scale = self._predict_band(X)
        return np.column_stack([low - threshold * scale, high + threshold * scale])

    def _fit_estimators(self, X: Any, y: np.ndarray, sample_weight: ArrayLike | None) -> None:
        self.estimator_ = fit_clone(self.estimator, X, y, sample_weight)

    def _predict_with(self, parameter: str, X: Any) -> np.ndarray:
        return predict_targets(self._get_estimator(parameter), reorder_if_permuted(X, self._column_names))

    def _predict_band(self, X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray | float]:
        """Return the uncalibrated lower and upper endpoints, and the scale that divides the distance outside them."""
        predictions = self.predict(X)
        return predictions, predictions, 1.0


class NormalisedRegressor(SplitRegressor):
    """Intervals ŷ ± q·σ(x), from the score |y − ŷ| / σ(x) (Lei et al., 2018). The guarantee is ``SplitRegressor``'s.

    Args:
        estimator: A regressor of the target.
        scale_estimator: A regressor of σ. ``fit`` trains it on the absolute training residuals, so ``estimator``
            should not interpolate its training data. If both are already fitted, σ must be positive.
    """

    def __init__(self, estimator: Any, scale_estimator: Any) -> None:
        self.estimator, self.scale_estimator = estimator, scale_estimator

    def _fit_estimators(self, X: Any, y: np.ndarray, sample_weight: ArrayLike | None) -> None:
        super()._fit_estimators(X, y, sample_weight)
        residuals = np.abs(y - self.predict(X))
        self.scale_estimator_ = fit_clone(self.scale_estimator, X, residuals, sample_weight)
        self.min_scale_ = MIN_SCALE_FRACTION * residuals.mean() or 1.0

    def _predict_band(self, X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        predictions = self.predict(X)
        scale = np.maximum(self._predict_with("scale_estimator", X), getattr(self, "min_scale_", 0))
        if not scale.all():
            raise InputError("scale_estimator predicted a scale that is not positive.")
        return predictions, predictions, scale


class ConformalQuantileRegressor(SplitRegressor):
    """Conformalised quantile regression, CQR (Romano, Patterson and Candès, 2019): [lower(x) − q, upper(x) + q].

    The guarantee is ``SplitRegressor``'s, at any α. q is negative if the quantiles overcover, and an interval whose
    lower endpoint then exceeds its upper endpoint is empty.

    Args:
        lower: A regressor of the lower quantile, ideally α/2. Fitted regressors need no ``fit``.
        upper: A regressor of the upper quantile, ideally 1 − α/2.
    """

    def __init__(self, lower: Any, upper: Any) -> None:
        self.lower, self.upper = lower, upper

    def predict(self, X: Any) -> np.ndarray:
        """Compute the midpoints between the two predicted quantiles.

        Args:
            X: m examples.

        Returns:
            (m,) midpoints.

        Raises:
            InputError: If a regressor is not fitted, rejects ``X``, or predicts a non-finite value.
        """
        low, high, _ = self._predict_band(X)
        return (low + high) / 2

    def _fit_estimators(self, X: Any, y: np.ndarray, sample_weight: ArrayLike | None) -> None:
        self.lower_, self.upper_ = (fit_clone(side, X, y, sample_weight) for side in (self.lower, self.upper))

    def _predict_band(self, X: Any) -> tuple[np.ndarray, np.ndarray, float]:
        return self._predict_with("lower", X), self._predict_with("upper", X), 1.0


def predict_targets(estimator: Any, X: Any) -> np.ndarray:
    """Return a regressor's (m,) predictions, validated as finite."""
    return validate_targets(call_estimator(estimator, "predict", X), X, "predictions")
