"""Class- and group-conditional coverage under pooled and Mondrian calibration."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.coverage import detect_undercoverage
from ecpc_core.conformal.significance import compute_threshold_rank, examples_needed
from ecpc_core.demos.pool import CLOTHES_MODEL, load_pool
from ecpc_core.locations import DATA

SPLIT_COUNT, N_TEST = 60, 250
TITANIC_TRAINING = 241
MAX_CALIBRATION = 400
IMAGE_MODELS = {"clothes": CLOTHES_MODEL, "digits": "mnist-logistic"}


@dataclass(frozen=True)
class Population:
    """Held-out examples: (n, K) scores, (n,) labels, and the category of each candidate label."""

    scores: np.ndarray
    labels: np.ndarray
    categories: np.ndarray  # (n, K) indices into names
    names: tuple[str, ...]


@dataclass(frozen=True)
class CategoryMetrics:
    """Totals over all splits' test examples, with one value for each category."""

    counts: np.ndarray
    covered: np.ndarray
    set_sizes: np.ndarray
    is_undercovered: np.ndarray  # coverage is significantly below 1 − α
    empty_rate: float

    @property
    def coverages(self) -> np.ndarray:
        return self.covered / self.counts

    @property
    def coverage(self) -> float:
        return float(self.covered.sum() / self.counts.sum())

    @property
    def set_size(self) -> float:
        return float(np.average(self.set_sizes, weights=self.counts))


@dataclass(frozen=True)
class GroupComparison:
    names: tuple[str, ...]
    pooled: CategoryMetrics
    mondrian: CategoryMetrics
    undersized_count: int  # categories whose expected calibration size is too small for alpha


def compare_groups(name: str, n: int, alpha: float) -> GroupComparison:
    """Evaluate random splits with ``n`` calibration examples of "clothes", "digits", "passengers" or "fates"."""
    population, splits = load_population(name), sample_splits(name)
    held_out, test = splits[:, :n], splits[:, -N_TEST:].ravel()
    scores = select_true_label(population.scores, population.labels)
    category = select_true_label(population.categories, population.labels)
    counts = np.bincount(category[test])
    expected_sizes = n * counts / counts.sum()

    def evaluate_thresholds(thresholds: np.ndarray) -> CategoryMetrics:
        sets = population.scores[test] <= thresholds
        sizes = np.count_nonzero(sets, axis=1)
        covered = np.bincount(category[test][select_true_label(sets, population.labels[test])], minlength=len(counts))
        # Each split has its own calibration set, so calibration variance also averages out.
        undercovered_mask = detect_undercoverage(covered, counts, SPLIT_COUNT * expected_sizes, alpha)
        mean_sizes = np.bincount(category[test], sizes) / counts
        return CategoryMetrics(counts, covered, mean_sizes, undercovered_mask, float(np.mean(sizes == 0)))

    pooled_thresholds = _compute_thresholds(scores[held_out], np.ones(held_out.shape, bool)[None], alpha)
    members = category[held_out] == np.arange(len(counts))[:, None, None]
    category_thresholds = _compute_thresholds(scores[held_out], members, alpha)
    split_indices = np.repeat(np.arange(SPLIT_COUNT), N_TEST)[:, None]
    undersized_count = int(np.sum(expected_sizes < examples_needed(alpha)))
    pooled = evaluate_thresholds(pooled_thresholds[0, split_indices])
    mondrian = evaluate_thresholds(category_thresholds[population.categories[test], split_indices])
    return GroupComparison(population.names, pooled, mondrian, undersized_count)


@cache
def sample_splits(name: str) -> np.ndarray:
    """Return one row of indices per split: calibration examples first, test examples last."""
    rng, size = np.random.default_rng(0), len(load_population(name).labels)
    return np.array([rng.choice(size, MAX_CALIBRATION + N_TEST, replace=False) for _ in range(SPLIT_COUNT)])


@cache
def load_population(name: str) -> Population:
    if name in IMAGE_MODELS:
        pool = load_pool(IMAGE_MODELS[name])
        return Population(pool.scores, pool.labels, np.tile(np.arange(10), (len(pool.labels), 1)), pool.data.classes)
    scores, survived, group = _compute_titanic_scores()
    if name == "fates":
        return Population(scores, survived, np.broadcast_to([0, 1], scores.shape), ("died", "survived"))
    names = tuple(f"{sex}, {cabin}" for sex in ("men", "women") for cabin in ("1st", "2nd", "3rd"))
    return Population(scores, survived, np.column_stack([group, group]), names)


def _compute_thresholds(scores: np.ndarray, members: np.ndarray, alpha: float) -> np.ndarray:
    """Return (categories, splits) thresholds from (splits, n) scores and (categories, splits, n) membership masks."""
    sizes, size_indices = np.unique(members.sum(axis=-1), return_inverse=True)
    ranks = np.array([compute_threshold_rank(size, alpha) for size in sizes.tolist()])[size_indices]
    sorted_scores = np.pad(np.sort(np.where(members, scores, np.inf)), ((0, 0), (0, 0), (0, 1)), constant_values=np.inf)
    return np.take_along_axis(sorted_scores, ranks[..., None] - 1, axis=-1)[..., 0]


def _compute_titanic_scores() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return scores, labels and groups. A label's score is its signed residual under least squares on survival."""
    table = np.genfromtxt(DATA / "titanic.csv", delimiter=",", names=True, dtype=None, encoding="utf-8")
    table = table[np.random.default_rng(0).permutation(len(table))]
    is_female, age = table["Sex"] == "female", np.nan_to_num(table["Age"], nan=30.0)
    features = np.column_stack([np.ones(len(table)), is_female, table["Pclass"], age, table["SibSp"], table["Fare"]])
    train, rest = slice(TITANIC_TRAINING), slice(TITANIC_TRAINING, None)
    predicted = features[rest] @ np.linalg.lstsq(features[train], table["Survived"][train])[0]
    groups = 3 * is_female + table["Pclass"] - 1
    return np.column_stack([predicted, 1 - predicted]), table["Survived"][rest], groups[rest]
