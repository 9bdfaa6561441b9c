import numpy as np
import pytest
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

from ecpc_core.demos import adaptive_intervals

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")

for_each_seed = pytest.mark.parametrize("seed", range(4))
for_each_adaptive_method = pytest.mark.parametrize("method", ["normalised", "cqr"])


@pytest.mark.parametrize("noise", ["even", "uneven", "lopsided"])
def test_exact_coverage_matches_monte_carlo_estimate(noise):
    intervals = adaptive_intervals.compute_band("cqr", 200, noise, 0.2, 0)
    x, y = adaptive_intervals.sample_data(100_000, noise, 1)
    low, high = (np.interp(x, adaptive_intervals.INPUTS, bounds) for bounds in (intervals.low, intervals.high))
    assert intervals.coverage == pytest.approx(np.mean((low <= y) & (y <= high)), abs=0.006)


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.95])
def test_quantile_ridge_approaches_the_linear_program_loss(quantile):
    x, y = adaptive_intervals.sample_data(300, "uneven", 0)
    rows = adaptive_intervals.compute_features(x)
    loss, optimal_loss = (
        mean_pinball_loss(y, model.fit(rows, y).predict(rows), alpha=quantile)
        for model in (adaptive_intervals.QuantileRidge(quantile), QuantileRegressor(quantile=quantile, alpha=0))
    )
    assert optimal_loss <= loss < 1.05 * optimal_loss


@for_each_seed
def test_split_intervals_have_uneven_conditional_coverage(seed):
    split = adaptive_intervals.compute_band("split", 1000, "uneven", 0.1, seed)
    assert split.conditional_coverage[0] > 0.995 > 0.65 > split.conditional_coverage[-1]


@for_each_seed
@for_each_adaptive_method
def test_adaptive_intervals_have_even_nominal_coverage(method, seed):
    split = adaptive_intervals.compute_band("split", 1000, "uneven", 0.1, seed)
    adaptive = adaptive_intervals.compute_band(method, 1000, "uneven", 0.1, seed)
    assert adaptive.coverage == pytest.approx(0.9, abs=0.045)
    assert adaptive.conditional_coverage.std() < split.conditional_coverage.std() / 2


@for_each_seed
@for_each_adaptive_method
def test_adaptive_intervals_are_narrower_than_split(method, seed):
    split = adaptive_intervals.compute_band("split", 1000, "uneven", 0.1, seed)
    assert adaptive_intervals.compute_band(method, 1000, "uneven", 0.1, seed).mean_width < split.mean_width


@for_each_seed
def test_jackknife_plus_is_narrower_than_split_on_small_samples(seed):
    split, jackknife = (
        adaptive_intervals.compute_repeated_bands(name, 19, "even", 0.1, seed) for name in ("split", "jackknife")
    )
    assert np.mean([result.mean_width for result in jackknife]) < np.mean([result.mean_width for result in split])


@for_each_seed
def test_jackknife_plus_covers_on_small_samples(seed):
    results = adaptive_intervals.compute_repeated_bands("jackknife", 19, "even", 0.1, seed)
    assert np.mean([result.coverage for result in results]) > 0.85
