"""Full conformal, split conformal and Bayesian intervals for quadratic ridge regression."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ecpc_core.conformal.regression import SplitRegressor
from ecpc_core.conformal.ridge import BayesianRidge, FullRidge, PValueCurve, Ridge
from ecpc_core.conformal.significance import format_shortfall
from ecpc_core.demos.rate_estimate import RateEstimate, estimate_rate

ASSUMED_NOISE = 0.5  # the standard deviation that the Bayesian model assumes
PENALTY = ASSUMED_NOISE**2  # equivalent to a standard normal prior on each weight
NOISES = {"assumed": "As assumed", "double": "Double", "outliers": "Outliers"}
INPUTS = np.linspace(-2.5, 2.5, 101)
SAMPLE_COUNT, N_TEST, MAX_POINTS = 30, 80, 100


@dataclass(frozen=True)
class Bands:
    """One sample, and each method's interval at each of ``INPUTS``."""

    inputs: np.ndarray
    targets: np.ndarray
    fitted: np.ndarray
    full: np.ndarray  # (inputs, 2) outermost bounds
    gaps: np.ndarray  # one (input, lower bound, upper bound) row per gap in a full conformal set
    split: np.ndarray  # (inputs, 2)
    bayesian: np.ndarray


@dataclass(frozen=True)
class IntervalResult:
    """One method's metrics over independent samples."""

    coverage: RateEstimate
    median_width: float


@lru_cache(maxsize=32)
def compute_bands(n: int, noise: str, alpha: float, seed: int) -> Bands:
    inputs, targets = _sample_data(n, noise, np.random.default_rng(seed))
    fitted, curves = _compute_curves(n, noise, seed)
    sets = [curve.pieces(alpha).ravel() for curve in curves]
    full = np.array([(ends[0], ends[-1]) for ends in sets])
    gaps = [(x, *gap) for x, ends in zip(INPUTS, sets, strict=True) for gap in ends[1:-1].reshape(-1, 2)]
    data = _compute_features(inputs), targets, _compute_features(INPUTS), alpha
    return Bands(
        inputs, targets, fitted, full, np.reshape(gaps, (-1, 3)), _predict_split(*data), _predict_bayesian(*data)
    )


def compute_curve(new_input: float, n: int, noise: str, seed: int) -> PValueCurve:
    inputs, targets = _sample_data(n, noise, np.random.default_rng(seed))
    return FullRidge(PENALTY).fit(_compute_features(inputs), targets).curve(_compute_features(np.array([new_input]))[0])


def compute_step_vertices(curve: PValueCurve, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and y vertices of the p-value step function between the targets ``low`` and ``high``."""
    edges = np.unique(np.concatenate([curve.starts, curve.ends, [low, high]]).clip(low, high))
    return np.repeat(edges, 2)[1:-1], np.repeat(curve((edges[1:] + edges[:-1]) / 2), 2)


@lru_cache(maxsize=256)
def evaluate_methods(n: int, noise: str, alpha: float) -> dict[str, IntervalResult]:
    """Evaluate each method on independent samples of ``n`` points, with test points from the same distribution."""
    rows, targets = _sample_datasets(noise)
    train, true_targets, result = slice(N_TEST, N_TEST + n), targets[:, :N_TEST], {}
    for name, predict in INTERVAL_FUNCTIONS.items():
        predictions = [predict(x[train], y[train], x[:N_TEST], alpha) for x, y in zip(rows, targets, strict=True)]
        low, high = np.moveaxis(np.array(predictions), -1, 0)
        width = float(np.quantile(high - low, 0.5, method="lower"))
        result[name] = IntervalResult(estimate_rate((low <= true_targets) & (true_targets <= high)), width)
    return result


def _predict_full(rows: np.ndarray, targets: np.ndarray, new: np.ndarray, alpha: float) -> np.ndarray:
    return FullRidge(PENALTY).fit(rows, targets).intervals(new, alpha)


def _predict_split(rows: np.ndarray, targets: np.ndarray, new: np.ndarray, alpha: float) -> np.ndarray:
    half = (len(rows) + 1) // 2
    if format_shortfall(len(rows) - half, alpha):
        return np.tile([-np.inf, np.inf], (len(new), 1))
    regressor = SplitRegressor(Ridge(PENALTY).fit(rows[:half], targets[:half]))
    return regressor.calibrate(rows[half:], targets[half:]).intervals(new, alpha)


def _predict_bayesian(rows: np.ndarray, targets: np.ndarray, new: np.ndarray, alpha: float) -> np.ndarray:
    return BayesianRidge(PENALTY).fit(rows, targets).intervals(new, alpha, noise=ASSUMED_NOISE)


INTERVAL_FUNCTIONS = {"Full": _predict_full, "Split": _predict_split, "Bayesian": _predict_bayesian}


@lru_cache(maxsize=32)
def _compute_curves(n: int, noise: str, seed: int) -> tuple[np.ndarray, list[PValueCurve]]:
    """Return the fitted value and the p-value curve at each of ``INPUTS``."""
    inputs, targets = _sample_data(n, noise, np.random.default_rng(seed))
    ridge, new = FullRidge(PENALTY).fit(_compute_features(inputs), targets), _compute_features(INPUTS)
    return ridge.predict(new), [ridge.curve(row) for row in new]


@cache
def _sample_datasets(noise: str) -> tuple[np.ndarray, np.ndarray]:
    """Return features and targets per sample: ``N_TEST`` test points, then ``MAX_POINTS`` training points."""
    rng = np.random.default_rng(0)
    inputs, targets = zip(*(_sample_data(N_TEST + MAX_POINTS, noise, rng) for _ in range(SAMPLE_COUNT)), strict=True)
    return np.array([_compute_features(sample_inputs) for sample_inputs in inputs]), np.array(targets)


def _sample_data(n: int, noise: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    # Separate generators, so that a smaller sample is a prefix of a larger one.
    input_rng, noise_rng, outlier_rng = rng.spawn(3)
    inputs = input_rng.uniform(-1.5, 1.5, n)
    is_outlier = (outlier_rng.random(n) < 0.15) & (noise == "outliers")
    scale = np.where(is_outlier, 5, 2 if noise == "double" else 1)
    return inputs, 0.8 * inputs + 0.5 * inputs**2 - 1 + ASSUMED_NOISE * scale * noise_rng.standard_normal(n)


def _compute_features(inputs: np.ndarray) -> np.ndarray:
    return np.column_stack([inputs, inputs**2])
