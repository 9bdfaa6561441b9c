"""Evidence, from the backbone's features, that photos of one group or one run resemble each other.

Similarity is the cosine between features from which the class mean is subtracted, so unrelated photos average 0.
"""

import math
from dataclasses import dataclass

import numpy as np

MAX_RUN_LENGTH = 512
NOISE_SAMPLE_SIZE = 2000
MIN_Z_SCORE = 4


@dataclass(frozen=True)
class Similarity:
    """A mean similarity, and its distance from 0 in standard errors."""

    mean: float
    z_score: float

    def exceeds(self, threshold: float) -> bool:
        return self.mean >= threshold and self.z_score >= MIN_Z_SCORE


def center_features(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return (n, d) unit vectors: each row of ``features`` less the mean of its class."""
    means = sum_groups(features, labels) / np.bincount(labels).clip(min=1).astype(np.float32)[:, None]
    return normalize_rows(features - means[labels])


def sum_groups(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the (g, d) sums of (n, d) ``vectors`` by their (n,) group indices."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(groups), vectors.dtype), (groups, np.arange(len(groups))))) @ vectors


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(multiply_rows(vectors, vectors))[:, None], 1e-2)


def multiply_rows(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the (n,) dot products of the rows of two (n, d) arrays."""
    return np.einsum("ij,ij->i", first, second)


def measure_groups(vectors: np.ndarray, groups: np.ndarray) -> Similarity:
    """Return the mean similarity of a vector to the others in its group. Vectors without others do not count."""
    sizes, sums = np.bincount(groups), sum_groups(vectors, groups)
    if not (is_shared := sizes > 1).any():
        return Similarity(0.0, 0.0)
    pair_sums = multiply_rows(sums, sums) - np.bincount(groups, multiply_rows(vectors, vectors))
    sizes = sizes[is_shared]
    mean = float((pair_sums[is_shared] / (sizes - 1)).sum() / sizes.sum())
    variance_factor = float((2 * sizes / (sizes - 1)).sum() / sizes.sum() ** 2)
    return Similarity(mean, mean / (estimate_noise(vectors) * math.sqrt(variance_factor)))


def measure_pairs(similarities: np.ndarray, noise: float) -> Similarity:
    """Summarize the ``similarities`` of some pairs, given the standard deviation ``noise`` of an unrelated pair's."""
    mean = float(similarities.sum()) / max(len(similarities), 1)
    return Similarity(mean, mean * math.sqrt(len(similarities)) / noise)


def estimate_noise(vectors: np.ndarray) -> float:
    """Return the standard deviation of unrelated pairs' similarity, from the quartiles over random pairs."""
    rng = np.random.default_rng(0)
    first = rng.integers(len(vectors), size=NOISE_SAMPLE_SIZE)
    second = (first + rng.integers(1, max(len(vectors), 2), size=NOISE_SAMPLE_SIZE)) % len(vectors)
    lower, upper = np.quantile(multiply_rows(vectors[first], vectors[second]), [0.25, 0.75])
    return max(float(upper - lower) / 1.35, 0.02)


def segment_sequence(vectors: np.ndarray, threshold: float) -> np.ndarray:
    """Return each of the (n, d) consecutive ``vectors``' run index.

    The runs maximize the sum, over all pairs within a run, of similarity − ``threshold``, by dynamic programming.

    >>> segment_sequence(np.eye(2)[[0, 0, 0, 1, 1, 0]], 0.5).tolist()
    [0, 0, 0, 1, 1, 2]
    """
    count = len(vectors)
    best, starts = np.zeros(count + 1), np.zeros(count + 1, int)
    gains = np.zeros(count)  # of the run from each start to the current end
    for end in range(count):
        first = max(0, end + 1 - MAX_RUN_LENGTH)
        gains[first:end] += np.cumsum((vectors[first:end] @ vectors[end] - threshold)[::-1])[::-1]
        totals = best[first : end + 1] + gains[first : end + 1]
        best[end + 1], starts[end + 1] = totals.max(), first + totals.argmax()
    is_start, end = np.zeros(count, int), count
    while end:
        end = int(starts[end])
        is_start[end] = 1
    return is_start.cumsum() - 1
