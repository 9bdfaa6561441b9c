import numpy as np
import pytest

from ecpc_core.conformal.calibration import Calibration, ClassCalibration, compute_leave_one_out_p_values


@pytest.mark.parametrize("by_class", [False, True])
def test_leave_one_out_p_values_match_recalibration(by_class):
    rng = np.random.default_rng(0)
    scores, labels = rng.integers(6, size=(25, 3)).astype(float), np.r_[rng.integers(2, size=24), 2]

    def calibrate(rows):
        true_scores = scores[rows, labels[rows]]
        return ClassCalibration(true_scores, labels[rows], "abc") if by_class else Calibration(true_scores)

    rows = np.arange(25)
    expected = [calibrate(rows[rows != row]).p_values(scores[[row]])[0] for row in rows]
    assert np.array_equal(compute_leave_one_out_p_values(calibrate(rows), scores, labels), expected)
