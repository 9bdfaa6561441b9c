import numpy as np
import pytest
from scipy import stats

from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.coverage import compression_bound, compute_coverage_std, coverage_law, coverage_range
from ecpc_core.errors import InputError

BETA_BINOMIAL = stats.betabinom(143, 104, 11)  # 114 calibration and 143 test examples at α = 0.1


def test_coverage_law_is_beta_binomial():
    np.testing.assert_allclose(coverage_law(114, 143, 0.1), BETA_BINOMIAL.pmf(np.arange(144)), atol=1e-12)


def test_coverage_std_matches_beta_binomial():
    assert compute_coverage_std(114, 143, 104) == pytest.approx(BETA_BINOMIAL.std() / 143)


def test_coverage_range_is_central_interval():
    assert coverage_range(114, 143, 0.1) == (118 / 143, 138 / 143)


def test_simulated_coverage_follows_coverage_law():
    draws = np.random.default_rng(0).random((2000, 257))
    covered_counts = [Calibration(row[:114]).sets(row[114:], 0.1).sum() for row in draws]
    empirical_cdf = np.bincount(covered_counts, minlength=144).cumsum() / 2000
    assert np.abs(empirical_cdf - coverage_law(114, 143, 0.1).cumsum()).max() < 0.04


def test_compression_bound_increases_with_compression_set_size():
    bounds = [compression_bound(100, size) for size in range(101)]
    assert bounds == sorted(bounds)


def test_compression_bound_of_empty_set_is_confidence_term():
    assert compression_bound(100, 0) == pytest.approx(np.log(100 / 0.05) / 100)


def test_compression_bound_increases_with_confidence():
    assert compression_bound(100, 5, None) < compression_bound(100, 5, 0.5) < compression_bound(100, 5, 0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compression_bound(10, 11), "kept=11"),
        (lambda: compression_bound(10, 1, delta=0), "delta"),
    ],
)
def test_compression_bound_rejects_invalid_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call()
