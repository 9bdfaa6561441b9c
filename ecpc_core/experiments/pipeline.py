"""Steps shared by the experiments: training, calibration, the metrics of Tables II and III, and settings.

Settings are JSON values that a stored result depends on besides its checkpoint. Any change makes the result stale.
"""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ecpc_core.assessment import compute_metrics
from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.digits.losses import compute_recipe_losses
from ecpc_core.digits.recipes import RECIPES
from ecpc_core.evidential.head import Head
from ecpc_core.evidential.training import Objective, Schedule, fit_classifier, use_seed
from ecpc_core.experiments.networks import compute_prior_kl
from ecpc_core.models.predictor import Predictor
from ecpc_core.models.spec import HeldOutSet, ModelSpec
from ecpc_core.progress import Progress

SEED = 0
DECIMALS = 3  # coarse enough to be platform-independent
PAPER_RECIPE = RECIPES["mnist-paper"]
PAPER_HEAD = Head(PAPER_RECIPE.activation, PAPER_RECIPE.clip, PAPER_RECIPE.score)

# The pretrained LeNet's evidential loss, so that the rows of Table II differ only in network and data.
paper_objective: Objective = partial(compute_recipe_losses, PAPER_RECIPE)


def compute_cross_entropy(logits: torch.Tensor, labels: torch.Tensor, _epoch: float) -> torch.Tensor:
    return functional.cross_entropy(logits, labels)


def create_elbo_objective(network: nn.Module, example_count: int) -> Objective:
    """Return the per-example negative ELBO objective, with the prior at full weight."""
    return lambda *batch: compute_cross_entropy(*batch) + compute_prior_kl(network) / example_count


def train_network(
    network: nn.Module,
    objective: Objective,
    inputs: np.ndarray,
    labels: np.ndarray,
    schedule: Schedule,
    progress: Progress,
) -> None:
    """Fit a network to encoded float32 inputs, on a GPU if one is available."""
    examples = torch.tensor(inputs), torch.tensor(labels)
    fit_classifier(network, objective, lambda: examples, schedule, SEED, progress)


def build_predictor(network: nn.Module, head: Head, classes: tuple[str, ...], *held_out: HeldOutSet) -> Predictor:
    """Build a predictor for evaluation only; it cannot be saved. ``held_out`` is the calibration set and test set."""
    return Predictor(ModelSpec("experiment", classes, "unsaved", head, SEED), network, *held_out)


def compute_paper_metrics(
    predictor: Predictor, logits: np.ndarray, labels: np.ndarray | None, alpha: float
) -> dict[str, Any]:
    """Return the standard metrics for (n, K) logits, and the histograms of the paper's Figures 2 and 3.

    The paper does not say which label's p-value it plots, so both the true label's and the largest are included.
    """
    prediction = predictor.from_logits(logits)
    metrics = compute_metrics(prediction, labels, alpha)
    metrics["largest_p_histogram"] = compute_histogram(prediction.credibility)
    if labels is None:
        return metrics
    smoothed = select_true_label(predictor.calibration.p_values(prediction.scores, smoothed=True, seed=0), labels)
    return metrics | {
        "true_p_histogram": compute_histogram(select_true_label(prediction.p_values, labels)),
        "mean_smoothed_p": float(smoothed.mean()),
        "smoothed_p_histogram": compute_histogram(smoothed),
    }


def compute_histogram(p_values: np.ndarray) -> list[int]:
    return np.histogram(p_values, bins=10, range=(0, 1))[0].tolist()


def compute_scoring_settings(head: Head, alpha: float) -> dict[str, Any]:
    """Return the metrics of ``head`` on fixed logits, many of them clipped, to detect any change to scoring."""
    logits, labels = _generate_probe_logits()
    examples = HeldOutSet(logits, labels)
    model = build_predictor(nn.Identity(), head, tuple(map(str, range(logits.shape[1]))), examples, examples)
    metrics = compute_metrics(model.test_prediction, labels, alpha)
    names = ("alpha", "coverage", "mean_set_size", "brier", "entropy", "mean_true_label_p_value")
    return {name: round(metrics[name], DECIMALS) for name in names}


def compute_training_settings(
    build: Callable[[], nn.Module], objective: Objective, schedule: Schedule
) -> dict[str, Any]:
    """Return a network's layers, its schedule, and its loss on fixed logits at an early and a late epoch."""
    with use_seed(SEED):
        network = build()
    logits, labels = map(torch.from_numpy, _generate_probe_logits())
    return {
        # Layer class names are part of the stored fingerprints: renaming a layer class makes results stale.
        "layers": [[type(layer).__name__, getattr(layer, "p", None)] for layer in network.modules()],
        "weights": [list(weights.shape) for weights in network.parameters()],
        "losses": [round(float(objective(logits, labels, epoch).mean()), DECIMALS) for epoch in (1, 50)],
        "schedule": asdict(schedule),
        "seed": SEED,
    }


def _generate_probe_logits() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.RandomState(0)
    labels = rng.randint(10, size=400)
    return rng.normal(-12, 4, (400, 10)) + 22 * np.eye(10)[labels], labels
