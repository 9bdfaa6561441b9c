"""A digit stream with a drifting rotation angle, under a fixed threshold and under adaptive conformal inference."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ecpc_core.conformal.adaptive import AdaptiveRun, adaptive_conformal
from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.demos import shifted_digits

LENGTH, N_CALIBRATION, WINDOW = 3_000, 299, 150
DEGREES = np.array([0, 5, 10, 15, 20, 25, 30, 90])  # angles are quantized to these values
# The angle is interpolated linearly between (step, degrees) knots.
DRIFTS = {
    "gradual": ((300, 0), (1500, 30), (2000, 30), (2800, 10)),
    "sudden": ((999, 0), (1000, 30), (1999, 30), (2000, 0)),
    "sideways": ((999, 0), (1000, 90)),
    "none": ((0, 0),),
}


@dataclass(frozen=True)
class Stream:
    rows: np.ndarray  # (LENGTH,) indices into the digit population
    degrees: np.ndarray
    scores: np.ndarray  # (LENGTH, 10)
    labels: np.ndarray
    calibration: np.ndarray  # scores of upright digits' true labels

    def load_image(self, step: int) -> np.ndarray:
        return shifted_digits.load_images(self.rows[[step]], self.degrees[step])[0]


@dataclass(frozen=True)
class StreamResult:
    run: AdaptiveRun
    sets: np.ndarray  # (LENGTH, 10)

    @property
    def recent_coverage(self) -> np.ndarray:
        return compute_moving_average(~self.run.missed)

    @property
    def recent_size(self) -> np.ndarray:
        return compute_moving_average(self.sets.sum(axis=1))


@lru_cache(maxsize=16)
def sample_stream(drift: str, seed: int) -> Stream:
    rng, angles = np.random.default_rng(seed), np.interp(np.arange(LENGTH), *np.transpose(DRIFTS[drift]))
    rows, calibration_rows = (rng.integers(shifted_digits.POPULATION_SIZE, size=n) for n in (LENGTH, N_CALIBRATION))
    nearest = np.abs(angles[:, None] - DEGREES).argmin(axis=1)
    scores, labels = _compute_scores_by_angle(), shifted_digits.load_labels()
    calibration = select_true_label(scores[0, calibration_rows], labels[calibration_rows])
    return Stream(rows, DEGREES[nearest], scores[nearest, rows], labels[rows], calibration)


@lru_cache(maxsize=64)
def simulate_stream(drift: str, seed: int, alpha: float, gamma: float = 0, sliding: bool = False) -> StreamResult:
    """Run adaptive conformal inference. The default ``gamma`` and ``sliding`` give split conformal prediction."""
    digits = sample_stream(drift, seed)
    true_scores = select_true_label(digits.scores, digits.labels)
    run = adaptive_conformal(true_scores, digits.calibration, alpha, gamma, sliding=sliding)
    return StreamResult(run, digits.scores <= run.thresholds[:, None])


def compute_moving_average(values: np.ndarray) -> np.ndarray:
    """Return the moving average over ``WINDOW`` steps; the first window ends at step ``WINDOW``."""
    totals = np.concatenate([[0], np.cumsum(values)])
    return (totals[WINDOW:] - totals[:-WINDOW]) / WINDOW


@cache
def _compute_scores_by_angle() -> np.ndarray:
    return np.stack([shifted_digits.compute_scores(degrees) for degrees in DEGREES.tolist()])
