"""Four interval methods on heteroscedastic data. The noise distribution is known, so coverage is computed exactly."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import ndtr
from sklearn.base import BaseEstimator

from ecpc_core.conformal.jackknife import JackknifeRidge
from ecpc_core.conformal.regression import (
    ConformalQuantileRegressor,
    IntervalRegressor,
    NormalisedRegressor,
    SplitRegressor,
)
from ecpc_core.conformal.ridge import Ridge

METHODS = ("split", "normalised", "cqr", "jackknife")
INPUTS = (np.arange(100) + 0.5) / 10  # inputs are uniform from 0 to 10
RBF_CENTERS, RBF_WIDTH = np.linspace(0, 10, 7), 1.8
PENALTY, SCALE_PENALTY = 0.03, 1.0
SKEW = 0.8  # log-scale standard deviation of the log-normal ("lopsided") noise
SAMPLE_COUNT = 20


@dataclass(frozen=True)
class Band:
    """One method's interval and conditional coverage at each of ``INPUTS``."""

    low: np.ndarray
    high: np.ndarray
    conditional_coverage: np.ndarray
    threshold: float | None  # jackknife+ has none

    @property
    def coverage(self) -> float:
        return float(self.conditional_coverage.mean())

    @property
    def mean_width(self) -> float:
        return float(np.maximum(self.high - self.low, 0).mean())


class QuantileRidge(BaseEstimator):
    """Linear quantile regression by iteratively reweighted least squares; a linear program is too slow for a slider."""

    def __init__(self, quantile: float) -> None:
        self.quantile = quantile

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        rows, weights = np.column_stack([X, np.ones(len(X))]), np.ones(len(X))
        penalty = np.diag([PENALTY] * X.shape[1] + [0])
        for _ in range(40):
            # The pinball loss is |r| / 2 + (quantile − 1/2) r, with |r| replaced by a quadratic upper bound.
            right_hand_side = rows.T @ (weights * y + 2 * self.quantile - 1)
            self.coef_ = np.linalg.solve((rows.T * weights) @ rows + penalty, right_hand_side)
            weights = 1 / (np.abs(y - rows @ self.coef_) + 0.01)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_[:-1] + self.coef_[-1]


def sample_data(n: int, noise: str, seed: int | tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return ``n`` inputs and targets with "even", "uneven" or "lopsided" noise. Smaller samples are prefixes."""
    input_rng, noise_rng = np.random.default_rng(seed).spawn(2)
    inputs, normal = input_rng.uniform(0, 10, n), noise_rng.standard_normal(n)
    errors = np.expm1(SKEW * normal) if noise == "lopsided" else normal
    return inputs, _compute_mean(inputs) + _compute_noise_scale(inputs, noise) * errors


@lru_cache(maxsize=256)
def compute_band(method: str, n: int, noise: str, alpha: float, seed: int) -> Band:
    return _evaluate_regressor(_fit_regressor(method, *sample_data(n, noise, seed), alpha), noise, alpha)


@lru_cache(maxsize=32)
def compute_repeated_bands(method: str, n: int, noise: str, alpha: float, seed: int) -> list[Band]:
    """Return the method's band for each of ``SAMPLE_COUNT`` independent samples."""
    samples = (sample_data(n, noise, (seed, repeat)) for repeat in range(SAMPLE_COUNT))
    return [_evaluate_regressor(_fit_regressor(method, *sample, alpha), noise, alpha) for sample in samples]


def compute_features(inputs: np.ndarray) -> np.ndarray:
    """Return Gaussian radial basis features, with which a linear model can fit a curve."""
    return np.exp(-0.5 * ((inputs[:, None] - RBF_CENTERS) / RBF_WIDTH) ** 2)


def _fit_regressor(method: str, inputs: np.ndarray, targets: np.ndarray, alpha: float) -> IntervalRegressor:
    """Fit jackknife+ on all examples; other methods train on the first half and calibrate on the second."""
    rows, half = compute_features(inputs), len(inputs) // 2
    if method == "jackknife":
        return JackknifeRidge(PENALTY).fit(rows, targets)
    training = rows[:half], targets[:half]
    if method == "split":
        regressor = SplitRegressor(Ridge(PENALTY).fit(*training))
    elif method == "normalised":
        regressor = NormalisedRegressor(Ridge(PENALTY), Ridge(SCALE_PENALTY)).fit(*training)
    else:
        regressor = ConformalQuantileRegressor(QuantileRidge(alpha / 2), QuantileRidge(1 - alpha / 2)).fit(*training)
    return regressor.calibrate(rows[half:], targets[half:])


def _evaluate_regressor(regressor: IntervalRegressor, noise: str, alpha: float) -> Band:
    ends = regressor.intervals(compute_features(INPUTS), alpha).T
    errors = (ends - _compute_mean(INPUTS)) / _compute_noise_scale(INPUTS, noise)
    lower_cdf, upper_cdf = ndtr(np.log(np.maximum(1 + errors, 1e-300)) / SKEW if noise == "lopsided" else errors)
    calibration = getattr(regressor, "calibration_", None)
    threshold = calibration.threshold(alpha) if calibration else None
    return Band(ends[0], ends[1], np.maximum(upper_cdf - lower_cdf, 0), threshold)


def _compute_mean(inputs: np.ndarray) -> np.ndarray:
    return 2 * np.sin(0.8 * inputs)


def _compute_noise_scale(inputs: np.ndarray, noise: str) -> np.ndarray:
    return np.full(len(inputs), 0.8) if noise == "even" else 0.2 + 0.018 * inputs**2
