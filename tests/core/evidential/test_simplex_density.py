"""The normalizing constant of plotted Dirichlet densities."""

import numpy as np
import pytest
from scipy.stats import dirichlet

from ecpc_core.evidential import simplex


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("seed", range(5))
def test_log_normalizer_gives_scipy_dirichlet_density(class_count, seed):
    rng, uniform = np.random.default_rng(seed), np.ones(class_count)
    evidence, points = rng.gamma(0.7, 15, class_count), rng.dirichlet(uniform, 20)
    expected = dirichlet.pdf(points.T, evidence + 1) / dirichlet.pdf(points.T, uniform)
    np.testing.assert_allclose(np.exp(simplex.compute_log_normalizer(evidence) + np.log(points) @ evidence), expected)
