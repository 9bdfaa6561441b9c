import numpy as np
import pytest

from ecpc_core.demos import risk_control, shifted_digits

for_each_seed = pytest.mark.parametrize("seed", range(4))


@for_each_seed
def test_risk_is_controlled_in_expectation_only(seed):
    risks = risk_control.simulate_risks("share", 100, 0.1, seed)
    assert 0.08 < risks.mean() < 0.1
    assert np.mean(risks > 0.1) > 0.15


@for_each_seed
def test_larger_calibration_set_reduces_risk_variance(seed):
    small_std, large_std = (risk_control.simulate_risks("share", n, 0.1, seed).std() for n in (100, 300))
    assert large_std < small_std


@for_each_seed
def test_stricter_loss_increases_false_positives(seed):
    lenient, strict = (risk_control.calibrate_risk(loss, 100, seed).threshold(0.1) for loss in ("share", "any"))
    assert risk_control.generate_images().compute_mean_false_positives(
        strict
    ) > risk_control.generate_images().compute_mean_false_positives(lenient)


def test_losses_match_brute_force():
    population, column = risk_control.generate_images(), risk_control.find_threshold_index(0.5)
    for index in range(100):
        rows = population.rows[index, population.filled[index]]
        digits = set(shifted_digits.load_labels()[rows].tolist())
        predicted = set(np.nonzero(shifted_digits.compute_scores(0, risk_control.NOISE)[rows] <= 0.5)[1].tolist())
        assert risk_control.compute_losses("share")[index, column] == pytest.approx(
            len(digits - predicted) / len(digits)
        )
        assert risk_control.compute_losses("any")[index, column] == bool(digits - predicted)
