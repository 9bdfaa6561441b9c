import numpy as np
import pytest

from ecpc_core.demos import why_sets


def test_softmax_sets_miss_twice_the_nominal_rate():
    misses = [why_sets.compare_sets(1, 0.05, seed).softmax.misses for seed in range(100)]
    assert min(misses) > 1.3 * why_sets.compute_miss_range(0.05)[1]
    assert np.mean(misses) == pytest.approx(2 * 100, rel=0.25)


def test_conformal_sets_miss_at_the_nominal_rate():
    misses = [why_sets.compare_sets(1, 0.05, seed).conformal.misses for seed in range(100)]
    low, high = why_sets.compute_miss_range(0.05)
    assert np.mean(misses) == pytest.approx(100, abs=5)
    assert sum(low <= count <= high for count in misses) >= 89


def test_network_is_overconfident():
    predictions = why_sets.find_confident_predictions(1, seed=0)
    assert predictions.error_count / predictions.count > 0.05


def test_displayed_predictions_are_confident_errors():
    predictions = why_sets.find_confident_predictions(1, seed=0)
    assert (predictions.predicted_labels != predictions.true_labels).all()
    assert predictions.probabilities.min() >= 0.99


@pytest.mark.parametrize("temperature", why_sets.TEMPERATURES)
def test_conformal_sets_are_valid_at_every_temperature(temperature):
    low, high = why_sets.compute_miss_range(0.05)
    assert low <= why_sets.compare_sets(temperature, 0.05, 0).conformal.misses <= high


def test_temperature_moves_softmax_misses_through_the_valid_range():
    misses = {temperature: why_sets.compare_sets(temperature, 0.05, 0).softmax.misses for temperature in (1, 7, 14)}
    low, high = why_sets.compute_miss_range(0.05)
    assert misses[1] > high >= misses[7] >= low > misses[14]


def test_high_temperature_inflates_softmax_sets():
    comparison = why_sets.compare_sets(14, 0.05, 0)
    assert comparison.softmax.mean_set_size > 1.8 * comparison.conformal.mean_set_size
