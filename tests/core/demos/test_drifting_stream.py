import numpy as np
import pytest

from ecpc_core.demos import drifting_stream

pytestmark = pytest.mark.parametrize("seed", range(4))


def test_fixed_threshold_loses_coverage_under_drift(seed):
    assert drifting_stream.simulate_stream("gradual", seed, 0.1).recent_coverage.min() < 0.65


def test_adaptive_alpha_maintains_coverage_under_drift(seed):
    assert drifting_stream.simulate_stream("gradual", seed, 0.1, 0.01).recent_coverage.min() > 0.8


@pytest.mark.parametrize("drift", drifting_stream.DRIFTS)
def test_miss_rate_stays_within_its_bound(drift, seed):
    run = drifting_stream.simulate_stream(drift, seed, 0.1, 0.01).run
    assert (np.abs(run.miss_rate - 0.1) <= run.bound).all()


@pytest.mark.parametrize("drift", drifting_stream.DRIFTS)
def test_sets_agree_with_recorded_misses(drift, seed):
    result, labels = (
        drifting_stream.simulate_stream(drift, seed, 0.1, 0.01),
        drifting_stream.sample_stream(drift, seed).labels,
    )
    assert np.array_equal(result.sets[np.arange(len(labels)), labels], ~result.run.missed)


def test_small_gamma_allows_local_undercoverage_and_overcoverage(seed):
    coverage = drifting_stream.simulate_stream("sudden", seed, 0.1, 0.001).recent_coverage
    assert coverage.min() < 0.7
    assert coverage[2000:2200].mean() > 0.95


def test_inaccurate_model_reaches_nominal_coverage_with_large_sets(seed):
    result, digits = (
        drifting_stream.simulate_stream("sideways", seed, 0.1, 0.01),
        drifting_stream.sample_stream("sideways", seed),
    )
    assert np.mean(digits.scores.argmin(axis=1)[1000:] == digits.labels[1000:]) < 0.2
    assert result.run.miss_rate[-1] == pytest.approx(0.1, abs=0.01)
    assert result.recent_size[1200:].mean() > 8
