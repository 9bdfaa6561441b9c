"""The evidential head on frozen features, which factorizes evidence into a total and a distribution over classes.

A kernel classifier gives the distribution. The total is constant for typical inputs and decreases with the distance
from the training data. Stored checkpoints depend on the option and buffer names: never alter them.
"""

import math
from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from ecpc_core.evidential.distance_gate import NO_EVIDENCE, DistanceGate
from ecpc_core.evidential.head import Head

HEAD = Head(activation="exp", clip=-NO_EVIDENCE, score="share")


class EmbeddingHead(nn.Module):
    """Maps (n, d) features to (n, K) log evidence.

    Args:
        widths: The widths of the encoder's layers that are concatenated in a feature vector; they sum to d. The kernel
            weights all layers equally, and the distance gate uses only the last. For a plain embedding, pass ``[d]``.
        class_count: K.
        landmarks: The number of training feature vectors that the kernel is evaluated against.
        foreign: The number of stored out-of-distribution outputs, which are then available without the encoder.
        sharpness: γ in the kernel exp(γ (cosine − 1)).
        evidence: A typical input's total evidence, divided by K.
        nearness: Keyword arguments of ``DistanceGate``.
    """

    centre: torch.Tensor
    landmarks: torch.Tensor
    weights: torch.Tensor
    bias: torch.Tensor
    foreign_logits: torch.Tensor

    def __init__(
        self,
        widths: Sequence[int],
        class_count: int,
        landmarks: int,
        foreign: int,
        sharpness: float,
        evidence: float,
        nearness: dict,
    ) -> None:
        super().__init__()
        self.widths, self.sharpness, self.log_total = list(widths), float(sharpness), math.log(evidence * class_count)
        self.nearness = DistanceGate(widths[-1], **nearness)
        self.register_buffer("centre", torch.zeros(sum(widths)))
        self.register_buffer("landmarks", torch.zeros(landmarks, sum(widths), dtype=torch.float16))
        self.register_buffer("weights", torch.zeros(landmarks, class_count))
        self.register_buffer("bias", torch.zeros(class_count))
        self.register_buffer("foreign_logits", torch.zeros(foreign, class_count))

    def normalize(self, features: torch.Tensor) -> torch.Tensor:
        """Return the centered (n, d) features as unit vectors in which all layers have equal norm."""
        layers = (features - self.centre).split(self.widths, dim=1)
        return torch.cat([functional.normalize(layer) for layer in layers], dim=1) / len(layers) ** 0.5

    def normalize_last_layer(self, features: torch.Tensor) -> torch.Tensor:
        """Return the last layer as unit vectors. The distance gate uses it because it is the most semantic."""
        return functional.normalize(features[:, -self.widths[-1] :])

    def compute_kernel(self, directions: torch.Tensor) -> torch.Tensor:
        """Return the (n, landmarks) kernel values, in [0, 1], for the (n, d) output of ``normalize``."""
        return (directions @ self.landmarks.float().T).sub_(1).mul_(self.sharpness).exp_()

    def compute_log_probabilities(self, features: torch.Tensor) -> torch.Tensor:
        """Return the (n, K) log of each class's fraction of the evidence."""
        return (self.compute_kernel(self.normalize(features)) @ self.weights + self.bias).log_softmax(dim=1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        log_evidence = self.compute_log_probabilities(features) + self.log_total
        return self.nearness(log_evidence, self.normalize_last_layer(features))
