import pytest
import torch

from ecpc_core.digits.datasets import mnist_test
from ecpc_core.evidential.training import use_seed
from ecpc_core.experiments.networks import (
    PRIOR_STD,
    MonteCarlo,
    build_bayesian_lenet,
    build_dropout_lenet,
    compute_prior_kl,
)
from ecpc_core.experiments.pipeline import SEED


def test_prior_kl_matches_torch():
    with use_seed(SEED):
        network = build_bayesian_lenet(10).double()
        weights = dict(network.named_parameters())
        for values in weights.values():
            values.data += torch.randn_like(values) / 10
    prior = torch.distributions.Normal(0.0, PRIOR_STD)
    posteriors = [
        torch.distributions.Normal(mean, weights[name.replace("original", "0.log_spread")].exp())
        for name, mean in weights.items()
        if name.endswith("original")
    ]
    assert len(posteriors) == len(weights) / 2 == 8
    expected = sum(torch.distributions.kl_divergence(posterior, prior).sum() for posterior in posteriors)
    assert compute_prior_kl(network).item() == pytest.approx(expected.item())


@pytest.mark.parametrize("build", [build_dropout_lenet, build_bayesian_lenet])
def test_monte_carlo_averages_probabilities_of_distinct_passes(build):
    images, passes = torch.from_numpy(mnist_test()[:3].images[:, None]), []
    with use_seed(SEED), torch.no_grad():
        network = build(10).eval()
        network.register_forward_hook(lambda _, __, logits: passes.append(logits.softmax(dim=1).cpu()))
        averaged = MonteCarlo(network, 4)(images).exp()
    assert len(passes) == 4
    assert not torch.equal(passes[0], passes[1])
    assert torch.allclose(averaged, torch.stack(passes).mean(dim=0))
