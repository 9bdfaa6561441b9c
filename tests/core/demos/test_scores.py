import pytest

from ecpc_core.conformal.coverage import coverage_range
from ecpc_core.demos import scores


@pytest.mark.parametrize("name", scores.SCORES)
def test_every_score_has_valid_coverage(name):
    low, high = coverage_range(scores.N_CALIBRATION, scores.N_TEST, 0.05, level=0.999)
    assert low <= scores.evaluate_score(name, 0.05).coverage <= high


def test_scores_with_equal_ranking_have_equal_p_values():
    assert (scores.compute_score_map("Neural").p_values == scores.compute_score_map("Hinge").p_values).all()


@pytest.mark.parametrize("name", ["APS", "Logistic"])
def test_sets_are_larger_than_hinge_sets(name):
    assert scores.evaluate_score(name, 0.05).mean_set_size > scores.evaluate_score("Hinge", 0.05).mean_set_size + 0.05
