"""Batched random augmentations on any device. Each takes and returns (n, 1, 28, 28) tensors.

torchvision's random transforms sample their parameters once per batch; these sample them per image.
"""

import math

import torch
from torch.nn import functional
from torchvision.transforms.v2 import functional as transforms

NOISE_RATE = 0.3
OOD_NOISE_FACTOR = 1.6  # noise of this multiple of the maximum training noise is labeled out-of-distribution
MAX_NOISE_STD = 6.0


def distort_handwriting(images: torch.Tensor) -> torch.Tensor:
    """Apply a random warp, thin or thicken the strokes, and occasionally reduce their intensity."""
    strength = _sample_uniform(images, 0.2, 1)
    warped = warp_images(images, _sample_uniform(images, -15, 15) * strength, strength)
    thicker, thinner = functional.max_pool2d(warped, 3, 1, 1), warped * functional.avg_pool2d(warped, 3, 1, 1)
    change = _sample_uniform(images, -1, 1) * _sample_bernoulli(images, 0.5)
    inked = warped + 0.7 * change.relu() * (thicker - warped) + (-change).relu() * (thinner - warped)
    inked = (inked * (1 + _sample_uniform(images, 0, 0.6) * _sample_bernoulli(images, 0.5))).clamp(0, 1)
    return inked * (1 - _sample_uniform(images, 0, 0.4) * _sample_bernoulli(images, 0.15))


def distort_garments(images: torch.Tensor) -> torch.Tensor:
    """Apply a random horizontal flip, a small translation or warp, and a gamma change."""
    mirrored = torch.where(_sample_bernoulli(images, 0.5), transforms.horizontal_flip(images), images)
    strength = _sample_uniform(images, 0.1, 0.6)
    warped = warp_images(mirrored, _sample_uniform(images, -15, 15) * strength, strength)
    # Resampling blurs the texture that distinguishes a shirt from a pullover, so most images are only translated.
    transformed = torch.where(_sample_bernoulli(images, 0.35), warped, _translate(mirrored))
    return transformed ** (_sample_uniform(images, -0.5, 0.5) * _sample_bernoulli(images, 0.4)).exp()


def add_random_noise(images: torch.Tensor, max_std: float) -> torch.Tensor:
    """Add Gaussian noise with a standard deviation up to ``max_std`` to a fraction ``NOISE_RATE`` of the images.

    For half of those, the noise has a positive mean of up to one standard deviation.
    """
    std = _sample_uniform(images, 0, max_std) * _sample_bernoulli(images, NOISE_RATE)
    return images + std * (torch.randn_like(images) + _sample_uniform(images, 0, 1) * _sample_bernoulli(images, 0.5))


def warp_images(images: torch.Tensor, degrees: torch.Tensor, strength: torch.Tensor) -> torch.Tensor:
    """Rotate by ``degrees``, and apply a random affine and elastic warp scaled by ``strength`` in [0, 1]."""

    def sample_offset(limit: float) -> torch.Tensor:
        return _sample_uniform(images, -limit, limit) * strength

    radians = degrees * math.pi / 180
    cos, sin, zoom = radians.cos(), radians.sin(), (sample_offset(0.13) + 0.01).exp()
    zoom_x, shear = zoom * sample_offset(0.25).exp(), sample_offset(0.25)
    entries = [zoom_x * cos, zoom_x * (shear - sin), sample_offset(0.15), zoom * sin, zoom * cos, sample_offset(0.15)]
    grid = functional.affine_grid(torch.cat(entries, dim=1).view(-1, 2, 3), list(images.shape), align_corners=False)
    knots = torch.randn(len(images), 2, 5, 5, device=images.device) * 0.055 * strength
    displacement = functional.interpolate(knots, images.shape[2:], mode="bilinear", align_corners=True)
    return functional.grid_sample(images, grid + displacement.permute(0, 2, 3, 1), align_corners=False)


def overlay_images(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Overlay pairs of images, each rotated by a random angle."""
    first, second = (warp_images(x, _sample_uniform(x, 0, 360), _sample_uniform(x, 0, 1)) for x in (first, second))
    return torch.maximum(first, second)


def add_ood_noise(images: torch.Tensor, max_training_std: float) -> torch.Tensor:
    """Add Gaussian noise much stronger than ``max_training_std``, and clip half of the images to [0, 1]."""
    min_std = OOD_NOISE_FACTOR * max(max_training_std, 0.5)
    std = _sample_uniform(images, math.log(min_std), math.log(MAX_NOISE_STD)).exp()
    noisy = images + std * (torch.randn_like(images) + _sample_uniform(images, -0.3, 1))
    return torch.where(_sample_bernoulli(images, 0.5), noisy.clamp(0, 1), noisy)


def _translate(images: torch.Tensor) -> torch.Tensor:
    """Translate each image by a binomially distributed offset of -2 to 2 pixels on each axis."""
    steps = torch.randint(2, (len(images), 2, 4), device=images.device).sum(dim=2)
    windows = functional.pad(images, (2, 2, 2, 2)).unfold(2, images.shape[2], 1).unfold(3, images.shape[3], 1)
    return windows[torch.arange(len(images), device=images.device), :, steps[:, 0], steps[:, 1]]


def _sample_uniform(images: torch.Tensor, low: float, high: float) -> torch.Tensor:
    return torch.empty(len(images), 1, 1, 1, device=images.device).uniform_(low, high)


def _sample_bernoulli(images: torch.Tensor, probability: float) -> torch.Tensor:
    return _sample_uniform(images, 0, 1) < probability
