"""Empirical coverage on 1,000 random splits of real images, against its exact beta-binomial distribution."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.coverage import coverage_law, coverage_range
from ecpc_core.conformal.significance import compute_threshold_rank, examples_needed
from ecpc_core.demos.pool import CLOTHES_MODEL, load_pool
from ecpc_core.digits.datasets import HELD_OUT_SIZE

SPLIT_COUNT = 1_000
MAX_CALIBRATION, MAX_TEST = 2_000, 1_000
RANDOM_MODEL = "useless"
MAX_BINS = 70


@dataclass(frozen=True)
class CoverageTrials:
    coverages: np.ndarray  # (SPLIT_COUNT,)
    rank: int
    expected: float
    central_range: tuple[float, float]  # central 95% of the exact distribution
    undercoverage_rate: float
    mean_set_size: float
    empty_rate: float
    bin_centers: np.ndarray  # of equally wide bins of coverage
    bin_width: float
    observed: np.ndarray  # splits in each bin
    predicted: np.ndarray  # expected splits in each bin


@dataclass(frozen=True)
class _RankedPool:
    """Ranks replace true-label scores: they have the same order, have no ties, and use a quarter of the memory."""

    ranks: np.ndarray  # of each image in the pool
    set_sizes: np.ndarray  # the pool's mean set size with each rank's score as the threshold
    empty_rates: np.ndarray


def simulate_coverage(model: str, n: int, m: int, alpha: float, seed: int) -> CoverageTrials:
    """Calibrate on ``n`` images and test on ``m`` others, for each of ``SPLIT_COUNT`` splits."""
    ranked, rank, (held_out, test) = _rank_pool(model), compute_threshold_rank(n, alpha), _sample_split_indices()
    ranks = ranked.ranks[shuffle_pool(seed)]
    if rank > n:
        thresholds = np.full(SPLIT_COUNT, len(ranked.set_sizes) - 1, np.int16)
    else:
        thresholds = np.partition(ranks.take(held_out[:, :n]), rank - 1, axis=1)[:, rank - 1]
    covered = (ranks.take(test[:, :m]) <= thresholds[:, None]).sum(axis=1)

    # Keep the axis range of a small calibration set, so that the histogram visibly narrows as n grows.
    bounds = [coverage_range(size, m, alpha, level=0.999) for size in (n, 4 * examples_needed(alpha))]
    low, high = min(round(m * np.min(bounds)), covered.min()), max(round(m * np.max(bounds)), covered.max())
    # Give each bin the same number of integer counts, to avoid aliasing.
    step = (high - low) // MAX_BINS + 1
    starts = np.arange(m % step + 1 - step, m + 1, step)
    bin_indices = np.searchsorted(starts, np.arange(m + 1), side="right") - 1
    visible_bins = slice(bin_indices[low], bin_indices[high] + 1)
    return CoverageTrials(
        coverages=covered / m,
        rank=rank,
        expected=rank / (n + 1),
        central_range=coverage_range(n, m, alpha),
        undercoverage_rate=float(np.mean((m - covered) / m > alpha)),
        mean_set_size=float(ranked.set_sizes[thresholds].mean()),
        empty_rate=float(ranked.empty_rates[thresholds].mean()),
        bin_centers=(starts[visible_bins] + (step - 1) / 2) / m,
        bin_width=step / m,
        observed=np.bincount(bin_indices[covered], minlength=len(starts))[visible_bins],
        predicted=SPLIT_COUNT * np.bincount(bin_indices, weights=coverage_law(n, m, alpha))[visible_bins],
    )


@lru_cache(maxsize=8)
def compute_coverage_funnel(m: int, alpha: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return calibration sizes, and the lower and upper bounds of the central 95% of coverage for each."""
    sizes = np.unique(np.geomspace(1, MAX_CALIBRATION, 70).round().astype(int))
    low, high = np.array([coverage_range(int(n), m, alpha) for n in sizes]).T
    return sizes, low, high


def shuffle_pool(seed: int) -> np.ndarray:
    """Permute the pool's rows. With fixed split indices, one permutation yields ``SPLIT_COUNT`` new splits."""
    return np.random.default_rng([seed, 2]).permutation(HELD_OUT_SIZE)


@cache
def _sample_split_indices() -> tuple[np.ndarray, np.ndarray]:
    """Return each split's calibration indices and test indices into the shuffled pool."""
    rng, size = np.random.default_rng(0), MAX_CALIBRATION + MAX_TEST
    indices = np.array([rng.choice(HELD_OUT_SIZE, size, replace=False) for _ in range(SPLIT_COUNT)])
    return indices[:, :MAX_CALIBRATION].copy(), indices[:, MAX_CALIBRATION:].copy()


@cache
def _rank_pool(model: str) -> _RankedPool:
    rng, pool = np.random.default_rng(1), load_pool(CLOTHES_MODEL if model == RANDOM_MODEL else model)
    scores = rng.random(pool.scores.shape) if model == RANDOM_MODEL else pool.scores
    true_scores = select_true_label(scores, pool.labels)
    order = np.lexsort((rng.random(HELD_OUT_SIZE), true_scores))
    thresholds = np.append(true_scores[order], np.inf)
    set_sizes = np.searchsorted(np.sort(scores, axis=None), thresholds, side="right") / HELD_OUT_SIZE
    empty_rates = 1 - np.searchsorted(np.sort(scores.min(axis=1)), thresholds, side="right") / HELD_OUT_SIZE
    return _RankedPool(np.argsort(order).astype(np.int16), set_sizes, empty_rates)
