"""Networks for the paper's experiments. Each maps a batch of inputs to (n, K) logits.

The paper names these architectures without specifying them. Both sampling baselines are LeNets, so that only the
treatment of uncertainty differs.
"""

import math

import torch
from torch import nn
from torch.nn.utils import parametrize

from ecpc_core.digits.networks import build_lenet
from ecpc_core.evidential.training import select_device


def build_convnet(class_count: int) -> nn.Module:
    """Build three blocks of 3x3 convolution and pooling (deeper than LeNet), for (n, 1, 28, 28) inputs."""
    layers: list[nn.Module] = []
    for inputs, outputs in ((1, 32), (32, 64), (64, 128)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()]
    return nn.Sequential(*layers, *_build_classifier_layers(128 * 3 * 3, 128, class_count))


def build_row_lenet(class_count: int, feature_count: int) -> nn.Module:
    """Build a 1-D convolutional network with LeNet's widths, for (n, feature_count) inputs."""
    return _build_conv1d_network((20, 50), 5, 500, class_count, feature_count)


def build_row_convnet(class_count: int, feature_count: int) -> nn.Module:
    """Build a 1-D convolutional network with the ConvNet's widths, for (n, feature_count) inputs."""
    return _build_conv1d_network((32, 64, 128), 3, 128, class_count, feature_count)


def _build_conv1d_network(
    widths: tuple[int, ...], kernel: int, hidden: int, class_count: int, feature_count: int
) -> nn.Module:
    # Seven features are too few for pooling.
    layers: list[nn.Module] = [nn.Unflatten(1, (1, feature_count))]
    for inputs, outputs in zip((1, *widths), widths, strict=False):
        layers += [nn.Conv1d(inputs, outputs, kernel, padding="same"), nn.ReLU()]
    return nn.Sequential(*layers, *_build_classifier_layers(widths[-1] * feature_count, hidden, class_count))


def _build_classifier_layers(inputs: int, hidden: int, class_count: int) -> list[nn.Module]:
    return [nn.Flatten(), nn.Linear(inputs, hidden), nn.ReLU(), nn.Dropout(0.5), nn.Linear(hidden, class_count)]


MC_SAMPLE_COUNT = 20
PRIOR_STD = 0.1


def build_dropout_lenet(class_count: int) -> nn.Module:
    """Build LeNet with dropout after every hidden layer (Gal and Ghahramani, 2016)."""
    layers: list[nn.Module] = []
    for layer in build_lenet(class_count, dropout=0.5).children():
        layers += [layer, nn.Dropout(0.25)] if isinstance(layer, nn.MaxPool2d) else [layer]
    return nn.Sequential(*layers)


def build_bayesian_lenet(class_count: int) -> nn.Module:
    """Build LeNet with an independent Gaussian per weight and bias: Bayes by Backprop (Blundell et al., 2015)."""
    network = build_lenet(class_count, dropout=0.0)
    for layer in network.children():
        for name, mean in list(layer.named_parameters()):
            parametrize.register_parametrization(layer, name, GaussianWeights(mean.shape))
    return network


class GaussianWeights(nn.Module):
    """A parametrization that treats weights as Gaussian means and samples them in every forward pass."""

    def __init__(self, shape: torch.Size, std: float = 0.005) -> None:
        super().__init__()
        self.log_spread = nn.Parameter(torch.full(shape, math.log(std)))

    def forward(self, mean: torch.Tensor) -> torch.Tensor:
        return mean + self.log_spread.exp() * torch.randn_like(mean)


def compute_prior_kl(network: nn.Module) -> torch.Tensor:
    """Return the KL divergence of all Gaussian weights from the prior N(0, ``PRIOR_STD``²)."""
    parametrizations = [module for module in network.modules() if isinstance(module, parametrize.ParametrizationList)]
    mean = torch.cat([weights.get_parameter("original").flatten() for weights in parametrizations])
    log_spread = torch.cat([weights.get_parameter("0.log_spread").flatten() for weights in parametrizations])
    second_moment = (mean**2 + (2 * log_spread).exp()) / PRIOR_STD**2
    return (math.log(PRIOR_STD) - log_spread + (second_moment - 1) / 2).sum()


class MonteCarlo(nn.Module):
    """Average a stochastic network's probabilities over several passes, and return their logarithm as logits."""

    def __init__(self, network: nn.Module, sample_count: int = MC_SAMPLE_COUNT) -> None:
        super().__init__()
        self.network, self.sample_count = network.to(select_device()), sample_count

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        self.network.train()  # keeps dropout active
        batch = inputs.to(select_device())
        passes = torch.stack([self.network(batch).log_softmax(dim=1) for _ in range(self.sample_count)])
        return (passes.logsumexp(dim=0) - math.log(self.sample_count)).cpu()
