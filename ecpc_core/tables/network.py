"""The evidential network for tables: a linear and a deep ensemble, gated to zero evidence out of distribution.

Checkpoints depend on the option names and state-dict keys: add new ones, but never change existing ones.
"""

from itertools import pairwise

import torch
from torch import nn

from ecpc_core.evidential.distance_gate import NO_EVIDENCE, DistanceGate, group_rows

# Limits on a checkpoint's network options. Some sizes are not bounded by the size of its weights file.
MAX_SIZES = {"numbers": 10_000, "flags": 10_000, "bins": 64, "members": 16, "width": 1024, "prototypes": 1024}
# Normalized distances, chosen so that about 1% of cross-validated rows lose evidence. Checkpoints depend on them.
FADE_START, FADE_END = 1.0, 2.5


class Ensemble(nn.Module):
    """MLPs of identical shape, evaluated as one batched product: (members, n, inputs) -> (members, n, K) logits."""

    def __init__(self, members: int, widths: list[int]) -> None:
        super().__init__()
        # A learned scale per input lets a member disable an irrelevant column through a single parameter.
        self.relevance = nn.Parameter(torch.empty(members, widths[0], 1))
        self.weights = nn.ParameterList(torch.empty(members, *shape) for shape in pairwise(widths))
        self.biases = nn.ParameterList(torch.empty(members, 1, width) for width in widths[1:])

    @torch.no_grad()
    def initialize_weights(self, varies: torch.Tensor, generator: torch.Generator) -> None:
        """Initialize the weights. Constant inputs get zero relevance, and every class starts with logit 1."""
        self.relevance.copy_(varies[:, None])
        for weight, bias in zip(self.weights, self.biases, strict=True):
            weight.normal_(std=weight.shape[1] ** -0.5, generator=generator)
            bias.zero_()
        self.weights[-1].zero_()
        self.biases[-1].fill_(1.0)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        for layer, parameters in enumerate(zip(self.weights, self.biases, strict=True)):
            weight, bias = (parameter.to(inputs.dtype) for parameter in parameters)
            inputs = bias.baddbmm(inputs.relu(), weight) if layer else bias.baddbmm(inputs, weight * self.relevance)
        return inputs

    def average_logits(self, inputs: torch.Tensor) -> torch.Tensor:
        """Map (n, inputs) to the (n, K) mean logits of the members."""
        return self(inputs.expand(len(self.relevance), -1, -1)).mean(dim=0)


class TableNet(nn.Module):
    """Maps ``TableEncoder`` output to (n, K) logits. A row's logits do not depend on its batch.

    If ``prototypes`` is positive, evidence also decays with the distance of a row's numbers from the training rows.
    """

    whitening: torch.Tensor
    deep_share: torch.Tensor

    def __init__(
        self, class_count: int, numbers: int, flags: int, bins: int, members: int, width: int, prototypes: int = 0
    ) -> None:
        super().__init__()
        self.split_sizes, self.bins = [numbers, numbers, flags, 1], bins
        self.linear = Ensemble(members, [numbers + flags, class_count])
        self.deep = Ensemble(members, [numbers + flags + numbers * bins, width, width, class_count])
        self.register_buffer("whitening", torch.empty(numbers, numbers))
        self.register_buffer("deep_share", torch.empty(()))
        self.nearness = DistanceGate(numbers, prototypes, 1, FADE_START, FADE_END) if prototypes else None

    def build_inputs(self, encoded: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Build the linear and deep inputs. The latter add piecewise-linear rank encodings (Gorishniy et al., 2022)."""
        values, ranks, flags, _ = encoded.split(self.split_sizes, dim=1)
        ramps = (ranks[:, :, None] * self.bins - torch.arange(self.bins)).clamp(0, 1) - 0.5
        return torch.cat([values, flags], dim=1), torch.cat([values, flags, ramps.flatten(1)], dim=1)

    def get_source_indices(self) -> torch.Tensor:
        """For each input of the deep ensemble, return the index of the linear input that it derives from."""
        numbers, _, flags, _ = self.split_sizes
        return torch.cat([torch.arange(numbers + flags), torch.arange(numbers).repeat_interleave(self.bins)])

    def fit_distances(self, encoded: torch.Tensor, seed: int, units: torch.Tensor | None = None) -> None:
        """Fit the distance gate and the whitening, scaled to a maximum held-out Mahalanobis distance of 1.

        A row's distance is measured without its unit, or without itself if the (n,) ``units`` are None.
        """
        values = encoded.split(self.split_sizes, dim=1)[0].double()
        if not values.numel():
            return
        if self.nearness is not None:
            self.nearness.fit(values.float(), seed, units)
        scatter = values.T @ values + 0.02 * len(values) * torch.eye(values.shape[1])
        whitening = torch.linalg.inv(torch.linalg.cholesky(scatter)).T
        leverage = _compute_max_leverage(values @ whitening, units).clamp(1 / len(values), 0.999)
        self.whitening.copy_(whitening / (leverage / (1 - leverage)).sqrt())

    @torch.no_grad()
    def set_constant_logits(self, logits: torch.Tensor) -> None:
        """Make the network return the (K,) ``logits`` for every row that is in distribution."""
        for ensemble in (self.linear, self.deep):
            ensemble.weights[-1].zero_()
            ensemble.biases[-1].copy_(logits)

    def compute_novelty(self, encoded: torch.Tensor) -> torch.Tensor:
        """Return (n, 1) novelty: 0 in distribution, and at least 1 for an outlying cell or combination of numbers."""
        values, _, _, cell_novelty = encoded.split(self.split_sizes, dim=1)
        return torch.maximum(cell_novelty, (values @ self.whitening.to(values.dtype)).norm(dim=1, keepdim=True).log2())

    def forward(self, encoded: torch.Tensor) -> torch.Tensor:
        # Matrix products round according to a row's batch index. In float64, that error vanishes on the float32 cast.
        encoded = encoded.double()
        linear_inputs, deep_inputs = self.build_inputs(encoded)
        linear, deep = self.linear.average_logits(linear_inputs), self.deep.average_logits(deep_inputs)
        logits = torch.lerp(linear, deep, self.deep_share.double())
        # Evidence starts to decay at novelty 1/2 and is zero at 1.
        familiarity = (2 - 2 * self.compute_novelty(encoded)).clamp(0, 1)
        logits = (logits + 4 * familiarity.log()).clamp(min=NO_EVIDENCE).float()
        return logits if self.nearness is None else self.nearness(logits, encoded[:, : self.split_sizes[0]])


def _compute_max_leverage(whitened: torch.Tensor, units: torch.Tensor | None) -> torch.Tensor:
    """Return the largest h, such that h / (1 − h) is a row's squared Mahalanobis distance from the other units."""
    if units is None:
        return whitened.square().sum(dim=1).max()
    maximum = whitened.new_zeros(())
    for rows in group_rows(units):
        _, singular_values, directions = torch.linalg.svd(whitened[rows], full_matrices=False)
        squares = (whitened[rows] @ directions.T).square() / (1 - singular_values.square()).clamp(min=1e-6)
        maximum = maximum.maximum(squares.sum(dim=1).max())
    return maximum / (1 + maximum)


def build_table_net(class_count: int, **options: int) -> TableNet:
    """Build an uninitialized network; ``fit_network`` or a checkpoint supplies the weights."""
    if not all(0 <= size <= MAX_SIZES[name] for name, size in options.items()):
        raise ValueError(f"network_options must lie between 0 and {MAX_SIZES}; got {options}.")
    return TableNet(class_count, **options)
