import numpy as np
import pytest
import torch

from ecpc_core.digits.losses import LABEL_SMOOTHING, compute_belief_loss
from ecpc_core.evidential.opinion import Opinion


def test_belief_loss_is_cross_entropy_over_beliefs_and_uncertainty():
    logits = np.random.default_rng(0).normal(0, 3, (20, 10))
    opinion, rows = Opinion(np.exp(logits)), np.arange(20)
    uncertainty = opinion.uncertainty
    expected = -np.log(opinion.belief[rows, rows % 10]) + LABEL_SMOOTHING * np.log((1 - uncertainty) / uncertainty)
    assert compute_belief_loss(torch.tensor(logits), torch.tensor(rows % 10)).numpy() == pytest.approx(expected)
