import numpy as np
import pytest

from ecpc_core.demos import known_shift

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")


@pytest.fixture(scope="module", params=known_shift.CORRUPTIONS)
def scenarios(request):
    return [known_shift.ShiftScenario(request.param, 0.1, 0.8, 0.1, seed) for seed in range(30)]


def test_coverage_is_nominal_without_shift(scenarios):
    for scenario in scenarios:
        assert scenario.evaluate_unshifted().coverage == pytest.approx(0.9, abs=0.02)


def test_recalibration_restores_coverage(scenarios):
    assert np.mean([scenario.evaluate_recalibrated(500).coverage for scenario in scenarios]) == pytest.approx(
        0.9, abs=0.012
    )


def test_correct_weights_restore_coverage(scenarios):
    assert np.mean([scenario.evaluate_weighted(0.8).coverage for scenario in scenarios]) == pytest.approx(
        0.9, abs=0.012
    )


def test_underestimated_weights_restore_coverage_partially(scenarios):
    for scenario in scenarios:
        assert scenario.evaluate_uncorrected().coverage < scenario.evaluate_weighted(0.3).coverage < 0.86


def test_shift_does_not_change_uncorrected_set_size(scenarios):
    for scenario in scenarios:
        assert scenario.evaluate_uncorrected().mean_set_size == pytest.approx(
            scenario.evaluate_unshifted().mean_set_size, abs=0.15
        )


def test_set_size_grows_with_the_assumed_shift(scenarios):
    for scenario in scenarios:
        size = scenario.evaluate_weighted(0.8).mean_set_size
        assert 2 * scenario.evaluate_uncorrected().mean_set_size < size < scenario.evaluate_weighted(0.99).mean_set_size


def test_unit_weights_match_unweighted_calibration(scenarios):
    for scenario in scenarios:
        assert (
            scenario.evaluate_weighted(0.1).thresholds.tolist() == scenario.evaluate_uncorrected().thresholds.tolist()
        )


def test_scanner_absent_from_calibration_gets_the_full_set():
    clean_threshold, faulty_threshold = (
        known_shift.ShiftScenario("turned", 0, 0.8, 0.1, 0).evaluate_weighted(0.8).thresholds
    )
    assert clean_threshold < 1 < faulty_threshold
