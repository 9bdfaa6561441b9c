import numpy as np
import pytest
import torch

from ecpc_core.demos import small_network
from ecpc_core.demos.small_network import IncrementalTrainer, LossConfig
from ecpc_core.evidential.losses import compute_kl_to_uniform, evidential_loss


def test_training_matches_torch_adam():
    rng = np.random.default_rng(0)
    points, labels = rng.normal(size=(30, 2)), rng.integers(3, size=20)
    trainer = IncrementalTrainer(points[:20], labels, points[20:], LossConfig("squared", "softplus", 0.5, 4), seed=0)
    trainer.train_until(9, 10)

    start = torch.from_numpy(small_network._initialize_weights("softplus", np.random.default_rng(0)))
    weights = [part.clone().requires_grad_() for part in start.split([48, 24, 576, 24, 72, 3])]
    adam = torch.optim.Adam(
        weights, small_network.LEARNING_RATE, (small_network.MOMENTUM, small_network.SECOND_MOMENT_DECAY)
    )
    for epoch in range(10):
        first = (torch.tensor(points).float() / 2 @ weights[0].view(2, 24) + weights[1]).relu()
        second = (first @ weights[2].view(24, 24) + weights[3]).relu()
        evidence = torch.nn.functional.softplus(second @ weights[4].view(24, 3) + weights[5])
        loss = evidential_loss(evidence[:20], torch.tensor(labels), "squared", 0.5 * min(1, epoch / 4)).mean()
        loss = loss + small_network.OUTLIER_WEIGHT * compute_kl_to_uniform(evidence[20:] + 1).mean()
        assert trainer.losses[epoch] == pytest.approx(loss.item(), rel=1e-4)
        adam.zero_grad()
        loss.backward()
        adam.step()
