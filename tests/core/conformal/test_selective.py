import numpy as np
import pytest
from scipy.stats import binom

from ecpc_core.conformal.selective import SelectiveCalibration
from ecpc_core.errors import InputError

# Each population is the error probability at each of its equally likely confidence levels.
LEVELS = np.linspace(0.5, 1, 2000, endpoint=False)
POPULATIONS = {
    "calibrated": 1 - LEVELS,
    "uniformly above epsilon": np.full(2000, 0.1001),
    "overconfident": np.where(LEVELS > 0.97, 0.6, 0.05),
    "heavily tied": np.array([0.5, 0.2, 0.11, 0.1, 0.0]),
}


@pytest.mark.parametrize("name", POPULATIONS)
def test_error_bound_fails_with_probability_at_most_delta(name):
    rng, error_rates = np.random.default_rng(0), POPULATIONS[name]
    violations = []
    for _ in range(600):
        confidence = rng.integers(len(error_rates), size=1000)
        threshold = SelectiveCalibration(confidence, rng.random(1000) >= error_rates[confidence]).threshold(0.1)
        violations.append(threshold is not None and error_rates[np.arange(len(error_rates)) > threshold].mean() > 0.1)
    assert np.mean(violations) <= 0.05


def test_threshold_is_near_optimal():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.5, 1, 20_000)
    threshold = SelectiveCalibration(confidence, rng.random(20_000) < confidence).threshold(0.1)
    assert 0.8 <= threshold < 0.86  # the error rate above 0.8 is exactly 0.1; the next candidate is near 0.85


def test_threshold_matches_bonferroni_binomial_test():
    rng = np.random.default_rng(1)
    confidence = rng.uniform(0.5, 1, 800).round(2)
    correct = rng.random(800) < confidence
    calibration = SelectiveCalibration(confidence, correct)
    for epsilon in (0.01, 0.1, 0.2, 0.4):
        passing = [
            threshold
            for threshold in calibration.thresholds
            if binom.cdf((~correct[confidence > threshold]).sum(), (confidence > threshold).sum(), epsilon) <= 0.05 / 20
        ]
        assert calibration.threshold(epsilon) == min(passing, default=None)


@pytest.mark.parametrize("n", [0, 1, 100])
def test_small_error_free_sample_gives_no_threshold(n):
    assert SelectiveCalibration(np.arange(n), np.ones(n, bool)).threshold(0.01) is None


def test_non_boolean_correct_is_rejected():
    with pytest.raises(InputError, match="True or False"):
        SelectiveCalibration([0.5, 0.6], [0, 2])
