import numpy as np
import pytest
from scipy import stats

from ecpc_core.demos.titanic import compute_survival_density
from ecpc_core.evidential.opinion import Opinion


@pytest.mark.parametrize("evidence", [(0, 0), (0, 3.5), (12, 2), (22_000, 0), (22_000, 22_000)])
def test_survival_density_is_the_beta_density(evidence):
    probabilities, density = compute_survival_density(Opinion(np.array([evidence], dtype=float)))
    assert density == pytest.approx(stats.beta.pdf(probabilities, evidence[1] + 1, evidence[0] + 1))
    assert np.trapezoid(density, probabilities) == pytest.approx(1, abs=0.03)
