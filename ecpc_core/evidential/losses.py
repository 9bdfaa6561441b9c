"""The three evidential losses and their KL regularizer. Each takes (n, K) tensors and returns (n,) values."""

import math
from collections.abc import Callable

import torch
from torch.nn import functional


def compute_squared_loss(concentration: torch.Tensor, one_hot: torch.Tensor) -> torch.Tensor:
    """Return the expected squared error under the Dirichlet."""
    strength = concentration.sum(dim=1, keepdim=True)
    mean = concentration / strength
    return ((one_hot - mean) ** 2 + mean * (1 - mean) / (strength + 1)).sum(dim=1)


def compute_digamma_loss(concentration: torch.Tensor, one_hot: torch.Tensor) -> torch.Tensor:
    """Return the expected cross-entropy under the Dirichlet."""
    return concentration.sum(dim=1).digamma() - (one_hot * concentration.digamma()).sum(dim=1)


def compute_log_loss(concentration: torch.Tensor, one_hot: torch.Tensor) -> torch.Tensor:
    """Return the cross-entropy of the Dirichlet's mean."""
    return concentration.sum(dim=1).log() - (one_hot * concentration.log()).sum(dim=1)


LOSSES: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "squared": compute_squared_loss,
    "digamma": compute_digamma_loss,
    "log": compute_log_loss,
}


def compute_kl_to_uniform(concentration: torch.Tensor) -> torch.Tensor:
    """Return the KL divergence from Dirichlet(``concentration``) to the uniform Dirichlet, which has no evidence."""
    strength = concentration.sum(dim=1, keepdim=True)
    normalizer = strength[:, 0].lgamma() - math.lgamma(concentration.shape[1]) - concentration.lgamma().sum(dim=1)
    return normalizer + ((concentration - 1) * (concentration.digamma() - strength.digamma())).sum(dim=1)


def compute_kl_weight(epoch: float, annealing_epochs: float = 10) -> float:
    """Return the regularizer's weight, which rises linearly from 0 to 1 so that early errors are not penalized."""
    return min(1.0, epoch / annealing_epochs)


def evidential_loss(evidence: torch.Tensor, labels: torch.Tensor, loss: str, kl_weight: float) -> torch.Tensor:
    """Compute an evidential loss plus a KL penalty on the evidence for wrong labels.

    Args:
        evidence: (n, K) non-negative evidence.
        labels: (n,) int64 class indices.
        loss: "squared", "digamma" or "log".
        kl_weight: The weight of the penalty.

    Returns:
        (n,) losses.

    Raises:
        KeyError: ``loss`` is unknown.
    """
    one_hot = functional.one_hot(labels, evidence.shape[1]).to(evidence.dtype)
    return LOSSES[loss](evidence + 1, one_hot) + kl_weight * compute_kl_to_uniform(evidence * (1 - one_hot) + 1)
