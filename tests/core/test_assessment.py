import numpy as np
import pytest
from scipy import stats

from ecpc_core import Assessment, load_predictor
from ecpc_core.conformal import coverage_range


@pytest.mark.parametrize("score", ["hinge", "margin", "aps", "raps"])
def test_recalibration_with_probability_score_keeps_coverage(score):
    assert Assessment.of_predictor(load_predictor("mnist-logistic", score=score)).measure(0.1).coverage > 0.89


def test_caseload_mixes_in_ood_rows_for_table_model():
    assessment = Assessment.of_predictor(load_predictor("titanic"))
    in_distribution, mixed = (assessment.caseload(fraction).outcomes(0.1) for fraction in (0, 0.1))
    assert mixed.wrong == pytest.approx(0.9 * in_distribution.wrong)


def test_class_conditional_coverage_range_matches_sum_of_beta_binomials():
    pmf = np.convolve(stats.betabinom(300, 180, 20).pmf(range(301)), stats.betabinom(40, 18, 2).pmf(range(41)))
    assert coverage_range([199, 19], [300, 40], 0.1) == tuple(np.searchsorted(pmf.cumsum(), [0.025, 0.975]) / 340)
