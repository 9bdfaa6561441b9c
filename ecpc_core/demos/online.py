"""Online conformal nearest-neighbour classification of digits, from an empty training set, with a weak teacher."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy.stats import binom

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.online import order_label_arrivals, teacher
from ecpc_core.conformal.online_neighbours import online_neighbours
from ecpc_core.conformal.prediction import SetPrediction
from ecpc_core.digits.datasets import mnist_test

LENGTH = 600
COMPONENTS = 24
N_FOR_COMPONENTS = 1000
WINDOW = 40
BAND_STEPS = np.arange(0, LENGTH + 1, 10)


@dataclass(frozen=True)
class TeacherConfig:
    """Labels arrive ``delay`` steps late, for one digit in ``every``, and only for steps before ``stop_step``."""

    delay: int = 0
    every: int = 1
    stop_step: int = LENGTH

    @property
    def schedule(self) -> np.ndarray:
        return np.where(np.arange(LENGTH) < self.stop_step, teacher(LENGTH, delay=self.delay, every=self.every), np.inf)


@dataclass(frozen=True)
class OnlineRun:
    """Arrays with one entry per stream step."""

    rows: np.ndarray  # of the MNIST test set
    sets: np.ndarray
    missed: np.ndarray
    label_counts: np.ndarray  # labels received before the step
    set_sizes: np.ndarray  # moving average over WINDOW steps


def simulate_online(config: TeacherConfig, alpha: float, seed: int) -> OnlineRun:
    rows, prediction = _predict_stream(config, seed)
    sets = prediction.sets(alpha)
    missed = ~select_true_label(sets, prediction.columns(mnist_test().labels[rows]))
    sizes = np.convolve(sets.sum(axis=1), np.ones(WINDOW))[:LENGTH] / np.minimum(np.arange(LENGTH) + 1, WINDOW)
    return OnlineRun(rows, sets, missed, order_label_arrivals(config.schedule, LENGTH)[1], sizes)


def compute_error_band(alpha: float) -> np.ndarray:
    """Return the (2, steps) central 95% of the binomial error count at each of ``BAND_STEPS``."""
    return binom.ppf([[0.025], [0.975]], BAND_STEPS, alpha)


@lru_cache(maxsize=64)
def _predict_stream(config: TeacherConfig, seed: int) -> tuple[np.ndarray, SetPrediction]:
    labels = mnist_test().labels
    rows = np.random.default_rng([seed, 1]).choice(np.arange(N_FOR_COMPONENTS, len(labels)), LENGTH, replace=False)
    return rows, online_neighbours(_compute_features()[rows], labels[rows], known_from=config.schedule, seed=seed)


@cache
def _compute_features() -> np.ndarray:
    """Project the test digits onto principal components, fitted without labels on digits that no stream uses."""
    pixels = mnist_test().pixels.astype(np.float32)
    pixels = pixels[:, ::2] + pixels[:, 1::2]
    pixels = (pixels[:, :, ::2] + pixels[:, :, 1::2]).reshape(len(pixels), -1)
    directions = np.linalg.eigh(np.cov(pixels[:N_FOR_COMPONENTS].T))[1][:, -COMPONENTS:]
    return pixels @ directions
