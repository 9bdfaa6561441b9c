from ecpc_core.demos import venn_abers


def test_calibration_corrects_any_increasing_distortion():
    overconfident, biased = (
        venn_abers.simulate_calibration(1000, 0.25, 0, 0.9, 0),
        venn_abers.simulate_calibration(1000, 2, 2, 0.9, 0),
    )
    assert overconfident.calibrated.gap == biased.calibrated.gap < min(overconfident.raw.gap, biased.raw.gap) / 2


def test_small_calibration_set_widens_probability_intervals():
    assert (
        venn_abers.simulate_calibration(10, 0.25, 0, 0.9, 0).mean_width
        > 5 * venn_abers.simulate_calibration(1000, 0.25, 0, 0.9, 0).mean_width
    )


def test_single_outcome_calibration_is_flagged():
    assert venn_abers.simulate_calibration(1, 0.25, 0, 0.9, 0).one_outcome_only
