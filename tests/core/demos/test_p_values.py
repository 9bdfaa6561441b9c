import pytest

from ecpc_core.demos import p_values


@pytest.mark.parametrize(("decimals", "smoothed"), [(None, False), (1, True)])
def test_p_values_are_uniform_without_ties_or_with_smoothing(decimals, smoothed):
    missed, covered = p_values.compute_histogram(0.5, decimals, smoothed)
    assert (missed + covered) / p_values.N_TEST == pytest.approx(0.05, abs=0.012)
    assert missed.sum() / p_values.N_TEST == pytest.approx(0.5, abs=0.025)


def test_ties_make_p_values_conservative():
    missed, covered = p_values.compute_histogram(0.5, 1, False)
    assert covered[-1] > p_values.N_TEST / 2
    assert missed.sum() < 0.3 * p_values.N_TEST


def test_histogram_splits_the_bin_that_contains_alpha():
    missed, covered = p_values.compute_histogram(0.02, None, False)
    assert missed[0] == missed.sum() == pytest.approx(200, abs=60)
    assert covered[0] == pytest.approx(300, abs=80)


def test_most_uncertain_image_gets_the_empty_set():
    assert not p_values.rank_labels(1, None, False).prediction.sets(0.1).any()
