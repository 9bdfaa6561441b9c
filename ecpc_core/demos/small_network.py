"""A small evidential network for 2-D points, which trains on demand and stores the weights of every epoch."""

import threading
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch

from ecpc_core.evidential.inference import compute_evidence
from ecpc_core.evidential.losses import compute_kl_to_uniform, compute_kl_weight, evidential_loss
from ecpc_core.evidential.opinion import Opinion

WIDTHS = (2, 24, 24, 3)
LEARNING_RATE, MOMENTUM, SECOND_MOMENT_DECAY = 0.012, 0.9, 0.99
INPUT_SCALE = 2.0
OUTLIER_WEIGHT = 0.5


@dataclass(frozen=True)
class LossConfig:
    """``loss`` and ``activation`` are keys of ``LOSSES`` and ``ACTIVATIONS``. ``annealing`` is in epochs."""

    loss: str
    activation: str
    kl_weight: float
    annealing: int

    def compute_kl_weight(self, epoch: int) -> float:
        return self.kl_weight * compute_kl_weight(epoch, self.annealing)


class IncrementalTrainer:
    """Full-batch Adam on (n, 2) labelled points, with a penalty on evidence at (m, 2) outliers.

    The trajectory depends only on the constructor's arguments, not on the sequence of calls, so threads can share it.
    """

    def __init__(
        self, points: np.ndarray, labels: np.ndarray, outliers: np.ndarray, loss_config: LossConfig, seed: int
    ) -> None:
        self.loss_config, self._labels = loss_config, torch.tensor(labels, dtype=torch.int64)
        self._inputs = _scale_inputs(np.concatenate([points, outliers]))
        self._next_weights = _initialize_weights(loss_config.activation, np.random.default_rng(seed))
        self._mean_gradient, self._mean_square = np.zeros((2, len(self._next_weights)), np.float32)
        self._weights: list[np.ndarray] = []
        self._lock = threading.Lock()
        self.losses: list[float] = []  # after 0, 1, 2, ... epochs

    def train_until(self, epoch: int, max_epochs: int) -> int:
        """Train towards ``epoch`` for at most ``max_epochs`` more epochs, and return the nearest available epoch."""
        with self._lock:
            for _ in range(min(epoch + 1 - len(self.losses), max_epochs)):
                self._train_epoch()
            return min(epoch, len(self.losses) - 1)

    def predict_opinion(self, points: np.ndarray, epoch: int) -> Opinion:
        """Return the opinion on (m, 2) points, using the weights of an ``epoch`` that is already trained."""
        evidence = self._compute_evidence(torch.from_numpy(self._weights[epoch]), _scale_inputs(points))
        return Opinion(evidence.double().numpy())

    def _compute_evidence(self, weights: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
        parts = weights.split([size for fan_in, fan_out in pairwise(WIDTHS) for size in (fan_in * fan_out, fan_out)])
        for layer, (matrix, bias) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
            inputs = torch.addmm(bias, inputs.relu() if layer else inputs, matrix.view(-1, len(bias)))
        return compute_evidence(inputs, self.loss_config.activation)

    def _train_epoch(self) -> None:
        epoch, n, weights = len(self.losses), len(self._labels), torch.from_numpy(self._next_weights).requires_grad_()
        evidence = self._compute_evidence(weights, self._inputs)
        kl_weight = self.loss_config.compute_kl_weight(epoch)
        loss = evidential_loss(evidence[:n], self._labels, self.loss_config.loss, kl_weight).mean()
        if len(evidence) > n:
            loss = loss + OUTLIER_WEIGHT * compute_kl_to_uniform(evidence[n:] + 1).mean()
        gradient = torch.autograd.grad(loss, weights)[0].numpy()
        self._weights.append(self._next_weights)
        self.losses.append(loss.item())
        # Adam is inlined because torch.optim imports the compiler, which would block all sessions for seconds.
        self._mean_gradient += (1 - MOMENTUM) * (gradient - self._mean_gradient)
        self._mean_square += (1 - SECOND_MOMENT_DECAY) * (gradient**2 - self._mean_square)
        direction = self._mean_gradient / (1 - MOMENTUM ** (epoch + 1))
        size = np.sqrt(self._mean_square / (1 - SECOND_MOMENT_DECAY ** (epoch + 1))) + 1e-8
        self._next_weights = self._next_weights - LEARNING_RATE * direction / size


def _initialize_weights(activation: str, rng: np.random.Generator) -> np.ndarray:
    """Return all weights and biases as one vector. Each label's initial evidence is about 0.2."""
    parts = []
    for fan_in, fan_out in pairwise(WIDTHS[:-1]):
        parts += [rng.normal(0, fan_in**-0.5, fan_in * fan_out), rng.normal(0, 0.3, fan_out)]
    parts += [rng.normal(0, 0.01, WIDTHS[-2] * WIDTHS[-1]), np.full(WIDTHS[-1], 0.2 if activation == "relu" else -1.5)]
    return np.concatenate(parts).astype(np.float32)


def _scale_inputs(points: np.ndarray) -> torch.Tensor:
    return torch.from_numpy((points / INPUT_SCALE).astype(np.float32))
