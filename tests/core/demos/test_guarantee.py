import numpy as np
import pytest
from scipy import stats

from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.coverage import coverage_law
from ecpc_core.demos import guarantee
from ecpc_core.demos.pool import CLOTHES_MODEL, load_pool

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")

CONTROL_LIMITS = [(1, 1, 0.5), (1, 1000, 0.5), (5, 10, 0.1), (2000, 1000, 0.001)]


@pytest.mark.parametrize("model", [CLOTHES_MODEL, "mnist", guarantee.RANDOM_MODEL])
def test_coverage_is_beta_binomial_for_any_model(model):
    trials = guarantee.simulate_coverage(model, 100, 1000, 0.1, seed=0)
    cdf = np.bincount(np.rint(1000 * trials.coverages).astype(int), minlength=1001).cumsum() / guarantee.SPLIT_COUNT
    distance = np.abs(cdf - stats.betabinom(1000, 91, 10).cdf(np.arange(1001))).max()
    assert distance < stats.kstwo(guarantee.SPLIT_COUNT).ppf(0.999)
    assert trials.observed.sum() == guarantee.SPLIT_COUNT


@pytest.mark.parametrize(("model", "expected"), [(CLOTHES_MODEL, 1), ("mnist", 1), (guarantee.RANDOM_MODEL, 9)])
def test_set_size_depends_on_the_model(model, expected):
    assert guarantee.simulate_coverage(model, 100, 1000, 0.1, seed=0).mean_set_size == pytest.approx(expected, abs=0.2)


def test_calibration_and_test_indices_are_disjoint():
    held_out, test = guarantee._sample_split_indices()
    assert not any(set(held_out[split]) & set(test[split]) for split in range(50))


def test_rank_based_coverage_matches_calibration():
    scores = load_pool("mnist-logistic").true_scores[guarantee.shuffle_pool(3)]
    coverages = guarantee.simulate_coverage("mnist-logistic", 50, 200, 0.1, seed=3).coverages[:50]
    for held_out, test, coverage in zip(*guarantee._sample_split_indices(), coverages, strict=False):
        assert Calibration(scores[held_out[:50]]).sets(scores[test[:200]], 0.1).mean() == coverage


@pytest.mark.parametrize(("n", "m", "alpha"), CONTROL_LIMITS)
def test_histogram_includes_every_split_at_control_limits(n, m, alpha):
    trials = guarantee.simulate_coverage("mnist-logistic", n, m, alpha, seed=0)
    assert trials.observed.sum() == guarantee.SPLIT_COUNT
    assert trials.predicted.sum() == pytest.approx(guarantee.SPLIT_COUNT, rel=0.003)


@pytest.mark.parametrize(("n", "m", "alpha"), CONTROL_LIMITS)
def test_expected_coverage_is_the_distribution_mean(n, m, alpha):
    trials = guarantee.simulate_coverage("mnist-logistic", n, m, alpha, seed=0)
    assert trials.expected == pytest.approx(coverage_law(n, m, alpha) @ np.arange(m + 1) / m)
