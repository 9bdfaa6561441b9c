import math

import pytest
import torch

from ecpc_core.digits.networks import PRIOR_ODDS, FactorizedEvidence
from ecpc_core.evidential.opinion import Opinion


@pytest.mark.parametrize(("is_training", "prior_odds"), [(True, 1), (False, PRIOR_ODDS)])
def test_uncertainty_equals_ood_probability(is_training, prior_odds):
    layer = FactorizedEvidence(3, 10).requires_grad_(False).train(is_training)
    layer.weight[0], layer.bias[0] = 0, math.log(3)
    assert Opinion(layer(torch.ones(1, 3)).exp().numpy()).uncertainty == pytest.approx([1 / (1 + 3 * prior_odds)])
