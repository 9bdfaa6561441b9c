"""Three test martingales on a shuffled digit stream that changes to rotated digits or to Fashion-MNIST images."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ecpc_core.conformal.martingales import mixture_martingale, plug_in_martingale, power_martingale
from ecpc_core.conformal.online import online_p_values
from ecpc_core.digits.datasets import fashion_test, mnist_test
from ecpc_core.digits.shifts import rotated
from ecpc_core.digits.splits import get_held_out_logits
from ecpc_core.models.pretrained import load_pretrained

CHANGES = {"turn": "Rotation", "clothes": "Clothes", "none": "None"}
LENGTH = 800
MAX_ROTATION, ROTATION_STEPS = 90, 200
CLEAN_STREAM_COUNT = 200
BATCH_SIZE = 50  # changed images are scored lazily, in batches


@dataclass(frozen=True)
class MonitoredStream:
    """Arrays with one entry per stream step."""

    images: np.ndarray
    changed: np.ndarray
    p_values: np.ndarray
    log_capital: dict[str, np.ndarray]


def simulate_stream(change: str, start: int, fraction: float, kappa: float, seed: int) -> MonitoredStream:
    """Simulate ``start`` clean digits, after which each image is changed with probability ``fraction``."""
    rows, uniforms = _sample_clean_rows(seed), np.random.default_rng([seed, 2]).random(LENGTH)
    images, scores = mnist_test()[rows].images, _compute_clean_scores()[rows]
    changed = (np.arange(LENGTH) >= start) & (uniforms < fraction) & (change != "none")
    if changed.any():
        offsets = np.flatnonzero(changed) - start
        images[changed], scores[changed] = (part[offsets] for part in _load_changed_images(change, LENGTH - start))
    p_values = online_p_values(scores, seed=seed)
    return MonitoredStream(images, changed, p_values, _compute_log_capital(p_values, kappa))


def compute_false_alarm_rates(kappa: float, false_alarm_rate: float) -> dict[str, float]:
    """Return the fraction of unchanged streams on which each martingale raises an alarm."""
    peaks = {"Power": _compute_clean_power_peaks(kappa)} | _compute_clean_peaks()
    return {
        name: float(np.mean(np.greater_equal(log_peaks, -np.log(false_alarm_rate))))
        for name, log_peaks in peaks.items()
    }


def _compute_log_capital(p_values: np.ndarray, kappa: float) -> dict[str, np.ndarray]:
    return {
        "Power": power_martingale(p_values, kappa),
        "Mixture": mixture_martingale(p_values),
        "Plug-in": plug_in_martingale(p_values),
    }


@cache
def _compute_clean_peaks() -> dict[str, list[float]]:
    martingales = {"Mixture": mixture_martingale, "Plug-in": plug_in_martingale}
    return {name: [martingale(p).max() for p in _compute_clean_p_values()] for name, martingale in martingales.items()}


@lru_cache(maxsize=128)
def _compute_clean_power_peaks(kappa: float) -> list[float]:
    return [power_martingale(p, kappa).max() for p in _compute_clean_p_values()]


@cache
def _compute_clean_p_values() -> list[np.ndarray]:
    scores = _compute_clean_scores()
    return [online_p_values(scores[_sample_clean_rows(seed)], seed=seed) for seed in range(CLEAN_STREAM_COUNT)]


def _sample_clean_rows(seed: int) -> np.ndarray:
    return np.random.default_rng([seed, 1]).choice(_shuffle_test_rows()[LENGTH:], LENGTH, replace=False)


@cache
def _shuffle_test_rows() -> np.ndarray:
    """Return the shuffled test indices. The first ``LENGTH`` are reserved for rotation."""
    return np.random.default_rng(0).permutation(len(mnist_test()))


@cache
def _compute_clean_scores() -> np.ndarray:
    """Return each digit's minimum score over labels, so that monitoring requires no true labels."""
    model = load_pretrained("mnist")
    return model.from_logits(get_held_out_logits(model).logits[: len(mnist_test())]).scores.min(axis=1)


def _load_changed_images(change: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the images and scores of at least the first ``count`` steps after the change point."""
    images, scores = zip(*(_load_changed_batch(change, first) for first in range(0, count, BATCH_SIZE)), strict=True)
    return np.concatenate(images), np.concatenate(scores)


@cache
def _load_changed_batch(change: str, first: int) -> tuple[np.ndarray, np.ndarray]:
    indices = np.arange(first, first + BATCH_SIZE)
    if change == "clothes":
        images = fashion_test()[_shuffle_test_rows()[indices]].images
    else:
        upright = mnist_test()[_shuffle_test_rows()[indices]].images
        angles = MAX_ROTATION * np.minimum((indices + 1) / ROTATION_STEPS, 1)
        images = np.concatenate([rotated(image[None], angle) for image, angle in zip(upright, angles, strict=True)])
    return images, load_pretrained("mnist").predict(images).scores.min(axis=1)
