"""Networks for 28x28 images. Each maps an (n, 1, 28, 28) batch to (n, K) logits.

Stored checkpoints depend on their names, options and state-dict keys: add new networks, never alter existing ones.
"""

import math
from collections.abc import Callable

import torch
from torch import nn

from ecpc_core.digits.datasets import IMAGE_SIZE
from ecpc_core.evidential.inference import PreciseLinear

# (channels, kernel, stride) of each convolution
CONVOLUTIONS = ((32, 5, 2), (64, 3, 1), (96, 3, 2), (96, 3, 1), (96, 3, 1), (128, 3, 2), (128, 3, 1))
HIDDEN_SIZE = 128
# About 20% of training images are out-of-distribution, and far fewer at inference. This factor corrects the odds.
PRIOR_ODDS = 50


class ConvNet(nn.Sequential):
    """A sequential network whose output for an image does not depend on the batch size."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if len(images) != 1 or self.training:
            return super().forward(images)
        # For a batch of one, torch replaces oneDNN's convolution with an algorithm that rounds differently.
        if not (images.is_cpu and torch.backends.mkldnn.is_available()):
            return super().forward(torch.cat([images, images]))[:1]
        for layer in self:
            images = _convolve_with_onednn(layer, images) if isinstance(layer, nn.Conv2d) else layer(images)
        return images


def _convolve_with_onednn(layer: nn.Conv2d, images: torch.Tensor) -> torch.Tensor:
    geometry = (layer.padding, layer.stride, layer.dilation, layer.groups)
    return torch.ops.aten.mkldnn_convolution(images, layer.weight, layer.bias, *geometry)


class FactorizedEvidence(PreciseLinear):
    """An output layer that factorizes log evidence into a total and a distribution over classes.

    The first output, the in-distribution log-odds f, sets the total evidence to K·exp(f). A softmax of the other K
    distributes it. The Dirichlet's uncertainty, K / (K + total), is then the out-of-distribution probability.
    """

    def __init__(self, features: int, class_count: int) -> None:
        super().__init__(features, class_count + 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        with torch.autocast(features.device.type, enabled=False):
            outputs = super().forward(features.float())
        familiarity, class_logits = outputs[:, :1], outputs[:, 1:]
        prior = 1 if self.training else PRIOR_ODDS
        return familiarity + math.log(prior * class_logits.shape[1]) + class_logits.log_softmax(dim=1)


def build_digit_net(class_count: int) -> nn.Module:
    """Build seven batch-normalized convolutions, which downsample to 4x4, followed by one hidden layer."""
    layers: list[nn.Module] = []
    in_channels = 1
    for channels, kernel, stride in CONVOLUTIONS:
        convolution = nn.Conv2d(in_channels, channels, kernel, stride, kernel // 2, bias=False)
        layers += [convolution, nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
        in_channels = channels
    layers += [nn.Flatten(), PreciseLinear(in_channels * 4 * 4, HIDDEN_SIZE, bias=False)]
    layers += [nn.BatchNorm1d(HIDDEN_SIZE), nn.ReLU(inplace=True)]
    return ConvNet(*layers, FactorizedEvidence(HIDDEN_SIZE, class_count))


def build_lenet(class_count: int, dropout: float = 0.5) -> nn.Module:
    """Build the LeNet of Sensoy et al.: 20 and 50 filters of 5x5, then 500 hidden units."""
    return ConvNet(
        nn.Conv2d(1, 20, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(20, 50, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        PreciseLinear(50 * 4 * 4, 500),
        nn.ReLU(),
        nn.Dropout(dropout),
        PreciseLinear(500, class_count),
    )


def build_logistic(class_count: int, features: int = IMAGE_SIZE * IMAGE_SIZE) -> nn.Module:
    """Build a multinomial logistic regression."""
    return nn.Sequential(nn.Flatten(), PreciseLinear(features, class_count))


NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "lenet": build_lenet,
    "logistic": build_logistic,
    "digit-net": build_digit_net,
}
