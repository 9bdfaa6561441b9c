import numpy as np
import pytest
from scipy import stats

from ecpc_core.evidential.opinion import Opinion

CONCENTRATION = np.array([5.0, 2.0, 1.5])
OPINION = Opinion(CONCENTRATION[None] - 1)


def test_probabilities_equal_dirichlet_mean():
    np.testing.assert_allclose(OPINION.probabilities[0], stats.dirichlet(CONCENTRATION).mean())


def test_beliefs_and_uncertainty_sum_to_one():
    assert OPINION.belief.sum() + OPINION.uncertainty[0] == pytest.approx(1)


def test_interval_matches_beta_marginal():
    low, high = OPINION.compute_interval(0.9)
    assert (low[0, 0], high[0, 0]) == pytest.approx(stats.beta(5, 3.5).interval(0.9))
