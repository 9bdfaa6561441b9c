import numpy as np
import pytest
import torch
from torch.distributions import Dirichlet, kl_divergence

from ecpc_core.evidential.losses import LOSSES, compute_kl_to_uniform, compute_kl_weight, evidential_loss

CONCENTRATION = torch.tensor([[5.0, 2.0, 1.5]], dtype=torch.float64)
ONE_HOT = torch.tensor([[0.0, 1.0, 0.0]], dtype=torch.float64)


def test_losses_match_monte_carlo_expectations():
    samples = np.random.default_rng(0).dirichlet(CONCENTRATION[0], 400_000)
    expected = {
        "squared": ((samples - ONE_HOT.numpy()) ** 2).sum(axis=1).mean(),
        "digamma": -np.log(samples[:, 1]).mean(),
        "log": -np.log(samples[:, 1].mean()),
    }
    assert {name: loss(CONCENTRATION, ONE_HOT).item() for name, loss in LOSSES.items()} == pytest.approx(expected, 5e-3)


def test_kl_matches_torch():
    expected = kl_divergence(Dirichlet(CONCENTRATION), Dirichlet(torch.ones_like(CONCENTRATION)))
    assert compute_kl_to_uniform(CONCENTRATION).item() == pytest.approx(expected.item())


def test_kl_penalizes_only_evidence_for_wrong_labels():
    evidence, labels = torch.tensor([[9.0, 0, 0], [9.0, 0, 0]]), torch.tensor([0, 1])
    penalty = evidential_loss(evidence, labels, "log", 1) - evidential_loss(evidence, labels, "log", 0)
    assert penalty[0] == pytest.approx(0, abs=1e-6)
    assert penalty[1] > 1


def test_kl_weight_rises_linearly_to_one():
    assert [compute_kl_weight(epoch) for epoch in (0, 5, 10, 50)] == [0, 0.5, 1, 1]
