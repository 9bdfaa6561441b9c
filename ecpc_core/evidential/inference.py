"""Batch-invariant inference, and the activations that convert logits to evidence in training and prediction."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ecpc_core.errors import InputError

BATCH_SIZE = 256


class PreciseLinear(nn.Linear):
    """A linear layer whose output for a row does not depend on the batch, in evaluation mode.

    The summation order of a matrix product depends on the batch size. In float64 the resulting error is far below
    float32 precision, so the cast back to float32 removes it.
    """

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if self.training:
            return super().forward(features)
        bias = None if self.bias is None else self.bias.double()
        return functional.linear(features.double(), self.weight.double(), bias).to(features.dtype)


def compute_logits(network: nn.Module, encoded: np.ndarray) -> np.ndarray:
    """Return (n, K) logits for n encoded inputs, from a network in evaluation mode.

    Batches are small enough for the CPU cache, and the input is never copied as a whole.

    Raises:
        InputError: A logit is not finite.
    """
    with torch.inference_mode():
        batches = (
            torch.from_numpy(encoded[start : start + BATCH_SIZE].copy())
            for start in range(0, len(encoded) or 1, BATCH_SIZE)
        )
        first = network(next(batches)).numpy()
        # Preallocate: many small result arrays would fragment the heap and prevent reuse of the large buffers.
        logits = np.empty((len(encoded), *first.shape[1:]), first.dtype)
        logits[:BATCH_SIZE] = first
        for index, batch in enumerate(batches, 1):
            logits[index * BATCH_SIZE : (index + 1) * BATCH_SIZE] = network(batch).numpy()
    if not np.isfinite(logits).all():
        raise InputError("The network's output is not finite for this input.")
    return logits


ACTIVATIONS: dict[str, Callable[[torch.Tensor, float], torch.Tensor]] = {
    "exp": lambda logits, clip: logits.clamp(-clip, clip).exp(),
    "relu": lambda logits, _: functional.relu(logits),
    "softplus": lambda logits, _: functional.softplus(logits),
}


def compute_evidence(logits: torch.Tensor, activation: str = "exp", clip: float = 10.0) -> torch.Tensor:
    """Convert logits to non-negative evidence. Only the "exp" activation uses ``clip``, to bound the logits."""
    return ACTIVATIONS[activation](logits, clip)
