"""A population of held-out digits, rotated or noisy, scored by the pretrained logistic regression.

Lessons sample it with replacement, so their examples are independent and population means are exact.
The model is linear, so a new angle requires rotating 784 basis images instead of every digit.
"""

from functools import cache, lru_cache

import numpy as np

from ecpc_core.conformal.scores import hinge
from ecpc_core.digits.datasets import IMAGE_SIZE, mnist_test
from ecpc_core.digits.shifts import add_noise, rotated
from ecpc_core.models.pretrained import load_pretrained

MODEL = "mnist-logistic"
POPULATION_SIZE = 6_000


def load_labels() -> np.ndarray:
    """Return (POPULATION_SIZE,) true labels."""
    return mnist_test().labels[:POPULATION_SIZE]


def load_images(rows: np.ndarray, degrees: float = 0, noise: float = 0) -> np.ndarray:
    """Return (n, 28, 28) digits, rotated clockwise, plus Gaussian noise with standard deviation ``noise``."""
    clean, pattern = _load_images_and_noise()
    return rotated(clean[rows], degrees) + np.float32(noise) * pattern[rows]


@lru_cache(maxsize=16)
def compute_scores(degrees: float = 0, noise: float = 0) -> np.ndarray:
    """Return the (POPULATION_SIZE, 10) hinge scores of the images from ``load_images``."""
    clean, pattern = (array.reshape(POPULATION_SIZE, -1) for array in _load_images_and_noise())
    noise_logits = noise * (pattern @ _compute_weights(0)) if noise else 0
    logits = _compute_bias() + clean @ _compute_weights(degrees) + noise_logits
    return hinge(load_pretrained(MODEL).from_logits(logits).probabilities)


@cache
def _load_images_and_noise() -> tuple[np.ndarray, np.ndarray]:
    clean = mnist_test()[:POPULATION_SIZE].images
    return clean, add_noise(np.zeros_like(clean), mean=0, std=1)


@cache
def _compute_bias() -> np.ndarray:
    return load_pretrained(MODEL).logits(np.zeros((1, IMAGE_SIZE, IMAGE_SIZE), np.float32))


@lru_cache(maxsize=48)
def _compute_weights(degrees: float) -> np.ndarray:
    """Return each pixel's (784, 10) contribution to the logits after rotation by ``degrees``."""
    basis_images = np.eye(IMAGE_SIZE**2, dtype=np.float32).reshape(-1, IMAGE_SIZE, IMAGE_SIZE)
    return load_pretrained(MODEL).logits(rotated(basis_images, degrees)) - _compute_bias()
