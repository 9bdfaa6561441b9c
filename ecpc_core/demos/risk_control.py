"""Conformal risk control of the false negative rate, on multi-label images of two to four noisy digits."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ecpc_core.conformal.risk import RiskControl, false_negative_rates
from ecpc_core.demos import shifted_digits
from ecpc_core.digits.datasets import IMAGE_SIZE

N_IMAGES, QUADRANT_COUNT, NOISE = 3_000, 4, 0.2
THRESHOLDS = np.arange(201) / 200
REPEAT_COUNT = 100


@dataclass(frozen=True)
class MultiDigitImages:
    """The population from which calibration images are sampled with replacement."""

    rows: np.ndarray  # (N_IMAGES, 4) the digit's population row for each quadrant
    filled: np.ndarray  # (N_IMAGES, 4) whether each quadrant contains its digit
    present: np.ndarray  # (N_IMAGES, 10) the true labels
    scores: np.ndarray  # (N_IMAGES, 10) one minus each digit's highest probability in any filled quadrant

    def load_image(self, index: int) -> np.ndarray:
        """Return the (56, 56) image at ``index``."""
        quadrants = shifted_digits.load_images(self.rows[index], noise=NOISE).clip(0, 1)
        quadrants *= self.filled[index, :, None, None]
        return quadrants.reshape(2, 2, IMAGE_SIZE, IMAGE_SIZE).swapaxes(1, 2).reshape(2 * IMAGE_SIZE, 2 * IMAGE_SIZE)

    def compute_mean_false_positives(self, threshold: float) -> float:
        """Return the mean number of labels per set that are absent from the image."""
        return np.count_nonzero((self.scores <= threshold) & ~self.present) / N_IMAGES


@cache
def generate_images() -> MultiDigitImages:
    rng = np.random.default_rng(0)
    rows = rng.integers(shifted_digits.POPULATION_SIZE, size=(N_IMAGES, QUADRANT_COUNT))
    filled = rng.permuted(np.arange(QUADRANT_COUNT) < rng.integers(2, QUADRANT_COUNT + 1, (N_IMAGES, 1)), axis=1)
    present = ((shifted_digits.load_labels()[rows, None] == np.arange(10)) & filled[:, :, None]).any(axis=1)
    scores = shifted_digits.compute_scores(0, NOISE)[rows].min(axis=1, where=filled[:, :, None], initial=1)
    return MultiDigitImages(rows, filled, present, scores)


@cache
def compute_losses(loss: str) -> np.ndarray:
    """Return (N_IMAGES, thresholds) losses: the false negative rate for "share", and its 0/1 indicator for "any"."""
    missed = false_negative_rates(generate_images().scores, generate_images().present, THRESHOLDS)
    return missed if loss == "share" else np.ceil(missed)


@cache
def compute_true_risk(loss: str) -> np.ndarray:
    """Return the population's mean loss at each threshold."""
    return compute_losses(loss).mean(axis=0)


def find_threshold_index(threshold: float) -> int:
    """Return the index of the nearest of ``THRESHOLDS``."""
    return round(min(threshold, 1) * (len(THRESHOLDS) - 1))


def interpolate_risk(loss: str, threshold: float | np.ndarray) -> np.ndarray:
    """Return the true risk at values from ``THRESHOLDS``, or at ∞."""
    return np.interp(threshold, THRESHOLDS, compute_true_risk(loss))


def calibrate_risk(loss: str, n: int, seed: int | tuple[int, int]) -> RiskControl:
    """Calibrate on ``n`` sampled images. A smaller sample is a prefix of a larger one."""
    indices = (np.random.default_rng(seed).random(n) * N_IMAGES).astype(np.intp)
    return RiskControl(compute_losses(loss)[indices], THRESHOLDS)


def simulate_risks(loss: str, n: int, alpha: float, seed: int) -> np.ndarray:
    """Return the (REPEAT_COUNT,) true risks of independent calibrations."""
    thresholds = [control.threshold(alpha) for control in _repeat_calibration(loss, n, seed)]
    return interpolate_risk(loss, np.array(thresholds))


@lru_cache(maxsize=16)
def _repeat_calibration(loss: str, n: int, seed: int) -> list[RiskControl]:
    return [calibrate_risk(loss, n, (seed, repeat)) for repeat in range(REPEAT_COUNT)]
