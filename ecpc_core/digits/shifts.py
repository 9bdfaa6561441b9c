"""The two distribution shifts that the paper applies to test digits: rotation and Gaussian noise."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

PAPER_NOISE = (2.0, 4.0)  # (mean, standard deviation)


@dataclass(frozen=True)
class Shift:
    """A rotation in degrees, followed by Gaussian noise with standard deviation ``noise`` and mean ``noise_mean``."""

    rotation: float = 0
    noise: float = 0
    noise_mean: float = 0
    seed: int = 0

    def apply(self, images: np.ndarray) -> np.ndarray:
        return add_noise(rotated(images, self.rotation), self.noise_mean, self.noise, self.seed)


def rotated(images: np.ndarray, degrees: float) -> np.ndarray:
    """Rotate images clockwise about their center, with bilinear interpolation.

    Args:
        images: (n, 28, 28) array.
        degrees: The rotation angle.

    Returns:
        A new (n, 28, 28) float32 array, or ``images`` itself if ``degrees`` is a multiple of 360.
    """
    if degrees % 360 == 0:
        return images
    result = np.empty(images.shape, np.float32)
    for index, image in enumerate(images.astype(np.float32, copy=False)):
        result[index] = np.asarray(Image.fromarray(image).rotate(-degrees, Image.Resampling.BILINEAR))
    return result


def add_noise(images: np.ndarray, mean: float, std: float, seed: int = 0) -> np.ndarray:
    """Add Gaussian noise without clipping, which reproduces the paper's table.

    The noise pattern depends only on ``seed``, so the result is continuous in ``mean`` and ``std``.
    """
    if mean == 0 and std == 0:
        return images
    pattern = np.random.default_rng(seed).standard_normal(images.shape, dtype=np.float32)
    return images + np.float32(mean) + np.float32(std) * pattern
