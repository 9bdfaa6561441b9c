"""Training losses for the recipes."""

import math

import torch
from torch.nn import functional

from ecpc_core.digits.datasets import OOD_LABEL
from ecpc_core.digits.recipes import Recipe
from ecpc_core.evidential.inference import compute_evidence
from ecpc_core.evidential.losses import compute_kl_weight, evidential_loss

LABEL_SMOOTHING = 0.002  # target uncertainty of an in-distribution image; keeps its evidence finite


def compute_recipe_losses(recipe: Recipe, logits: torch.Tensor, labels: torch.Tensor, epoch: float) -> torch.Tensor:
    """Return (n,) losses for (n, K) logits. For ``OOD_LABEL`` rows the loss is −log u, which drives evidence to 0."""
    if recipe.activation == "softmax":
        return functional.cross_entropy(logits, labels, reduction="none")
    evidence, columns = compute_evidence(logits, recipe.activation, recipe.clip), labels.clamp(min=0)
    if recipe.loss == "belief":
        in_distribution_loss = compute_belief_loss(logits, columns)
    else:
        kl_weight = recipe.kl_weight * compute_kl_weight(epoch, recipe.kl_epochs)
        in_distribution_loss = evidential_loss(evidence, columns, recipe.loss, kl_weight)
    return torch.where(labels == OOD_LABEL, evidence.mean(dim=1).log1p(), in_distribution_loss)


def compute_belief_loss(log_evidence: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Return the (n,) cross-entropy over an opinion's K + 1 masses: the K beliefs and the uncertainty."""
    log_odds_familiar = log_evidence.logsumexp(dim=1) - math.log(log_evidence.shape[1])
    targets = torch.full_like(log_odds_familiar, 1 - LABEL_SMOOTHING)
    familiarity_loss = functional.binary_cross_entropy_with_logits(log_odds_familiar, targets, reduction="none")
    return familiarity_loss + functional.cross_entropy(log_evidence, labels, reduction="none")
