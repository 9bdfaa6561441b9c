"""Hinge, APS and RAPS sets for Fashion-MNIST, evaluated by image difficulty."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.scores import aps, raps
from ecpc_core.demos.pool import CLOTHES_MODEL, load_pool, sample_split
from ecpc_core.digits.splits import get_held_out_logits
from ecpc_core.metrics import SetMetrics, StratifiedCoverage, coverage_by_size, set_metrics
from ecpc_core.models.pretrained import load_pretrained

METHODS = ("hinge", "aps", "raps")
N_CALIBRATION, N_TEST = 9_999, 10_000
# Difficulty depends on the model's top probability only, so it requires no label.
DIFFICULTIES = {"easy": 0.99, "fair": 0.9, "hard": 0.6, "hardest": 0.0}  # minimum top probability
SIZE_BANDS = (0, 2, 3)


@dataclass(frozen=True)
class MethodResult:
    """One method's test metrics. Arrays have one entry for each of ``DIFFICULTIES``."""

    threshold: float
    overall: SetMetrics
    by_size: StratifiedCoverage
    counts: np.ndarray
    covered: np.ndarray
    mean_sizes: np.ndarray
    max_set_size: int

    @property
    def coverages(self) -> np.ndarray:
        return self.covered / self.counts


@cache
def load_probabilities() -> np.ndarray:
    """Return (22000, 10) probabilities, ordered by image index."""
    model = load_pretrained(CLOTHES_MODEL)
    return model.from_logits(get_held_out_logits(model).logits).probabilities


@cache
def compute_difficulty() -> np.ndarray:
    """Return (22000,) indices into ``DIFFICULTIES``."""
    return (load_probabilities().max(axis=1)[:, None] < list(DIFFICULTIES.values())).sum(axis=1)


def compute_scores(method: str, randomized: bool, penalty: float) -> np.ndarray:
    """Return (22000, 10) scores. ``penalty`` applies to RAPS only, and hinge ignores ``randomized``."""
    if method == "hinge":
        return load_pool(CLOTHES_MODEL).scores
    return _compute_adaptive_scores(randomized, penalty if method == "raps" else 0)


@lru_cache(maxsize=256)
def evaluate_method(method: str, randomized: bool, penalty: float, alpha: float, seed: int) -> MethodResult:
    all_scores, labels = compute_scores(method, randomized, penalty), load_pool(CLOTHES_MODEL).labels
    held_out, test = _split_indices(seed)
    threshold = Calibration(all_scores[held_out, labels[held_out]]).threshold(alpha)
    sets, true_labels, level = (all_scores <= threshold).take(test, axis=0), labels[test], compute_difficulty()[test]
    sizes, counts = np.einsum("ij->i", sets, dtype=np.intp), np.bincount(level)
    return MethodResult(
        threshold=threshold,
        overall=set_metrics(sets, true_labels, range(10)),
        by_size=coverage_by_size(sets, true_labels, range(10), SIZE_BANDS),
        counts=counts,
        covered=np.bincount(level, select_true_label(sets, true_labels)).astype(int),
        mean_sizes=np.bincount(level, sizes) / counts,
        max_set_size=int(sizes.max()),
    )


def select_examples(seed: int, counts: tuple[int, ...]) -> np.ndarray:
    """Return the indices of the first ``counts[level]`` test images of each difficulty level."""
    test = _split_indices(seed)[1]
    return np.concatenate([test[compute_difficulty()[test] == level][:count] for level, count in enumerate(counts)])


@lru_cache(maxsize=16)
def _split_indices(seed: int) -> tuple[np.ndarray, np.ndarray]:
    return sample_split(N_CALIBRATION, N_TEST, seed)


@lru_cache(maxsize=6)
def _compute_adaptive_scores(randomized: bool, penalty: float) -> np.ndarray:
    rng = np.random.default_rng(0) if randomized else None
    return raps(load_probabilities(), rng, penalty=penalty) if penalty else aps(load_probabilities(), rng)
