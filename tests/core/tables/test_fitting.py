"""The training objective of the table network."""

import pytest
import torch

from ecpc_core.evidential.losses import evidential_loss
from ecpc_core.tables import fitting


def test_fast_loss_equals_evidential_loss():
    generator = torch.Generator().manual_seed(0)
    evidence, labels = torch.rand(2, 16, 7, generator=generator) * 9, torch.randint(7, (2, 16), generator=generator)
    expected = evidential_loss(evidence.flatten(0, 1), labels.flatten(), "digamma", fitting.KL_WEIGHT / 6 * 0.5).mean()
    assert fitting._compute_evidential_loss(evidence + 1, labels, 0.5).item() == pytest.approx(
        expected.item(), rel=1e-5
    )
