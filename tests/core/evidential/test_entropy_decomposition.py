import numpy as np
import pytest
from scipy import integrate, stats

from ecpc_core.evidential.decomposition import entropy_parts
from ecpc_core.evidential.opinion import Opinion


@pytest.mark.parametrize("evidence", [(0, 0), (3, 0.5), (40, 40), (200, 1)])
def test_entropy_decomposition_matches_quadrature(evidence):
    beta = stats.beta(*np.add(evidence, 1))
    expected, _ = integrate.quad(lambda p: beta.pdf(p) * stats.entropy([p, 1 - p]), 0, 1, points=[beta.mean()])
    parts = entropy_parts(Opinion(np.array(evidence, float)))
    assert parts.aleatoric == pytest.approx(expected, abs=1e-7)
    assert parts.epistemic == pytest.approx(stats.entropy([beta.mean(), 1 - beta.mean()]) - expected, abs=1e-7)


def test_entropy_decomposition_matches_monte_carlo_estimate():
    rng = np.random.default_rng(0)
    opinion = Opinion(rng.gamma(0.5, 6, (4, 5)))
    parts = entropy_parts(opinion)
    for row, mean in enumerate(opinion.probabilities):
        samples = rng.dirichlet(opinion.concentration[row], 50_000)
        assert parts.epistemic[row] == pytest.approx(stats.entropy(samples, mean, axis=1).mean(), abs=0.003)
        assert parts.aleatoric[row] == pytest.approx(stats.entropy(samples, axis=1).mean(), abs=0.005)
