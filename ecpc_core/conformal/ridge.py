"""Ridge regression, its exact full conformal sets, and Bayesian intervals for comparison."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit
from sklearn.base import RegressorMixin

from ecpc_core.conformal.arrays import validate_floats
from ecpc_core.conformal.estimators import Estimator
from ecpc_core.conformal.regression import IntervalRegressor
from ecpc_core.conformal.significance import (
    compute_p_value,
    compute_threshold_rank,
    format_shortfall,
    validate_alpha,
    warn_small_calibration,
)
from ecpc_core.conformal.validation import to_single_row, validate_targets
from ecpc_core.errors import InputError

BLOCK_SIZE = 2**15  # (test, training) pairs per block


class Ridge(RegressorMixin, Estimator):
    """Least squares with an L2 penalty. A DataFrame's columns are matched by name.

    Args:
        penalty: Positive weight λ of the squared coefficients.
        intercept: Whether to fit an unpenalised intercept.

    Attributes:
        coef_: (d,) coefficients.
        residuals_: (n,) signed training residuals.
    """

    def __init__(self, penalty: float = 1.0, *, intercept: bool = True) -> None:
        self.penalty, self.intercept = penalty, intercept

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the coefficients, and return self.

        Args:
            X: (n, d) features.
            y: (n,) targets.

        Raises:
            InputError: If ``penalty`` is not positive and finite, n is 0, or the data is not finite.
        """
        if not 0 < self.penalty < np.inf:
            raise InputError(f"penalty must be positive and finite; got {self.penalty}.")
        if not len(targets := validate_targets(y, X)):
            raise InputError("Ridge regression needs at least one example.")
        rows = self._validate_fit_features(X)
        self._feature_mean, self._target_mean = rows.mean(axis=0) * self.intercept, targets.mean() * self.intercept
        centered = rows - self._feature_mean
        # XᵀX + λI = RᵀR. A QR factorisation of X avoids the loss of precision from forming XᵀX.
        r_factor = np.linalg.qr(np.vstack([centered, np.sqrt(self.penalty) * np.eye(rows.shape[1])]), mode="r")
        self._whitener = np.linalg.inv(r_factor)
        self._whitened = centered @ self._whitener
        self.coef_ = self._whitener @ (self._whitened.T @ (targets - self._target_mean))
        self.residuals_ = targets - self._target_mean - centered @ self.coef_
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Compute point predictions.

        Args:
            X: (m, d) features.

        Returns:
            (m,) predictions.

        Raises:
            InputError: If called before ``fit``, or ``X`` does not match the training features.
        """
        return self._project(X)[0]

    def _project(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the predictions, whitened features and leverages of test examples."""
        centered = self._validate_predict_features(X) - self._feature_mean
        whitened = centered @ self._whitener
        return self._target_mean + centered @ self.coef_, whitened, self._compute_leverage(whitened)

    def _compute_leverage(self, whitened: np.ndarray) -> np.ndarray:
        """Return (m,) leverages xᵀ(XᵀX + λI)⁻¹x."""
        return (whitened**2).sum(axis=1) + self.intercept / len(self.residuals_)

    def _compute_influence(self, whitened: np.ndarray) -> np.ndarray:
        """Return (m, n) hat-matrix entries: the derivative of each prediction with respect to each training target."""
        return whitened @ self._whitened.T + self.intercept / len(self.residuals_)


class BayesianRidge(Ridge, IntervalRegressor):
    """``Ridge`` as a Gaussian linear model. It is not conformal: coverage holds only if that model is correct.

    Args:
        penalty: Positive weight λ of the squared coefficients.
        intercept: Whether to fit an unpenalised intercept.
    """

    def intervals(self, X: ArrayLike, alpha: float, noise: float | None = None) -> np.ndarray:
        """Compute central predictive intervals ŷ ± z·σ·√(1 + leverage).

        Args:
            X: (m, d) features.
            alpha: Error rate.
            noise: Noise standard deviation σ. If None, it is inferred under Jeffreys's prior, and z is Student's t.

        Returns:
            (m, 2) lower and upper endpoints.

        Raises:
            InputError: If called before ``fit``, ``alpha`` is outside (0, 1), or ``noise`` is negative or infinite.
        """
        predictions, _, leverage = self._project(X)
        tail, degrees_of_freedom = validate_alpha(alpha) / 2, len(self.residuals_) - self.intercept
        if noise is not None:
            if not 0 <= noise < np.inf:
                raise InputError(f"noise must be a finite, non-negative standard deviation; got {noise}.")
            half_width = -ndtri(tail) * noise
        elif degrees_of_freedom:
            penalized_rss = self.residuals_ @ self.residuals_ + self.penalty * self.coef_ @ self.coef_
            half_width = -stdtrit(degrees_of_freedom, tail) * np.sqrt(penalized_rss / degrees_of_freedom)
        else:
            half_width = np.inf
        return predictions[:, None] + half_width * np.sqrt(1 + leverage)[:, None] * np.array([-1, 1])


@dataclass(frozen=True)
class PValueCurve:
    """The p-value of one test example as a step function of its target. Call it with targets to evaluate it.

    Each training example's score is at least the test example's on one or two closed ranges of the target.

    Attributes:
        starts: Sorted lower endpoints of all those ranges.
        ends: Sorted upper endpoints.
        n: Number of training examples.
    """

    starts: np.ndarray
    ends: np.ndarray
    n: int

    def __call__(self, targets: ArrayLike) -> np.ndarray:
        """Return p-values in the shape of ``targets``, which must be finite."""
        values = validate_floats(targets, "the targets", finite=True)
        overlap_count = np.searchsorted(self.starts, values, "right") - np.searchsorted(self.ends, values)
        return compute_p_value(overlap_count, 0, self.n)

    def pieces(self, alpha: float) -> np.ndarray:
        """Compute the exact prediction set as a union of closed intervals.

        Args:
            alpha: Error rate.

        Returns:
            (P, 2) disjoint intervals in ascending order. They can be unbounded, or single points.

        Raises:
            InputError: If ``alpha`` is outside (0, 1).
        """
        min_overlap = _compute_min_overlap(self.n, alpha)
        if not min_overlap:
            return np.array([[-np.inf, np.inf]])
        # Enough ranges overlap wherever range j + min_overlap - 1 has started and range j has not ended.
        low = self.starts[min_overlap - 1 :]
        high = self.ends[: len(low)]
        nonempty = (low <= high) & (low < np.inf) & (high > -np.inf)
        low, high = low[nonempty], high[nonempty]
        gaps = low[1:] > high[:-1]
        return np.column_stack([low[np.append(True, gaps)], high[np.append(gaps, True)]])


class FullRidge(Ridge, IntervalRegressor):
    """Full conformal ridge regression on absolute residuals, exact for every real target and without refitting.

    A set contains the target with probability at least 1 − α, if the examples are exchangeable.

    Source: Nouretdinov, Melluish and Vovk, 2001.

    Args:
        penalty: Positive weight λ of the squared coefficients.
        intercept: Whether to fit an unpenalised intercept.

    >>> ridge = FullRidge(penalty=1e-9).fit([[0], [1], [2], [3]], [0, 2, 1, 3])
    >>> ridge.curve([1.5]).pieces(alpha=0.2).round(2).tolist()
    [[0.0, 3.0]]
    """

    def curve(self, point: ArrayLike) -> PValueCurve:
        """Compute the p-value of every possible target of one example.

        Args:
            point: (d,) features.

        Returns:
            The p-value as a function of the target.

        Raises:
            InputError: If called before ``fit``, or ``point`` does not match the training features.
        """
        return self._build_curve(*(part[0] for part in self._compute_ranges(*self._project(to_single_row(point)))))

    @staticmethod
    def _build_curve(low: np.ndarray, high: np.ndarray, outside: np.ndarray) -> PValueCurve:
        # With equal endpoints, the two half-lines merge into one range: the real line.
        split = outside & (low < high)
        unbounded = np.full(outside.sum(), np.inf)
        starts = np.concatenate([low[~outside], high[split], -unbounded])
        ends = np.concatenate([high[~outside], low[split], unbounded])
        return PValueCurve(np.sort(starts), np.sort(ends), len(low))

    def intervals(self, X: ArrayLike, alpha: float) -> np.ndarray:
        """Compute the convex hull of each prediction set. Use ``curve`` to find any gaps within it.

        Args:
            X: (m, d) features.
            alpha: Error rate.

        Returns:
            (m, 2) lower and upper endpoints. They are infinite, with a ``SmallCalibrationWarning``, if there are too
            few examples for ``alpha``.

        Raises:
            InputError: If called before ``fit``, ``X`` is invalid, or ``alpha`` is outside (0, 1).
        """
        projection, n = self._project(X), len(self.residuals_)
        hulls, min_overlap = np.tile([-np.inf, np.inf], (len(projection[0]), 1)), _compute_min_overlap(n, alpha)
        if not min_overlap:
            return hulls
        step = max(BLOCK_SIZE // n, 1)
        for start in range(0, len(hulls), step):
            block = slice(start, start + step)
            low, high, outside = self._compute_ranges(*(part[block] for part in projection))
            # Every bounded range contains the prediction, so their overlap is one interval between order statistics.
            hulls[block, 0] = np.partition(low, min_overlap - 1)[:, min_overlap - 1]
            hulls[block, 1] = np.partition(high, n - min_overlap)[:, n - min_overlap]
            for row in np.flatnonzero(outside.any(axis=1)):
                hulls[start + row] = self._build_curve(low[row], high[row], outside[row]).pieces(alpha).ravel()[[0, -1]]
        return hulls

    def _compute_ranges(
        self, predictions: np.ndarray, whitened: np.ndarray, leverage: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the two (m, n) targets at which the scores tie, and whether the training score is larger outside.

        At the target ŷ + (1 + leverage)·u, the test residual is u and a training residual is r − influence·u.
        """
        influence = self._compute_influence(whitened)
        scaled = (1 + leverage)[:, None] * self.residuals_
        with np.errstate(divide="ignore", invalid="ignore"):
            first, second = scaled / (influence + 1), scaled / (influence - 1)
        # NaN is 0/0: the two residuals are equal in size for every target.
        outside = (influence >= 1) | (influence < -1) | np.isnan(first)
        centers = predictions[:, None]
        return centers + np.minimum(first, second), centers + np.maximum(first, second), outside


def _compute_min_overlap(n: int, alpha: float) -> int:
    """Count the training scores that must be at least a target's score to include it. Warn if that count is 0."""
    warn_small_calibration(format_shortfall(n, alpha))
    return n + 1 - compute_threshold_rank(n, alpha)
