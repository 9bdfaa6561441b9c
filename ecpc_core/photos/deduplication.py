"""Detection of duplicates and near-duplicates, which would leak between the training and test sets.

Thumbnails are robust to resizing, recompression, brightness changes, mirroring and 90° rotations; backbone features
are robust to slight cropping, translation and rotation. The criterion therefore multiplies the two distances. Each is
relative to the median within-class distance, so one threshold suits both diverse and fixed-camera datasets.
"""

from functools import reduce

import numpy as np
from PIL import Image

from ecpc_core.photos.similarity import normalize_rows

THUMBNAIL_SIZE = 12
DUPLICATE_THRESHOLD = 0.05  # on (feature distance)² × (thumbnail distance)
COSINE_TOLERANCE = 1e-5
CHUNK_SIZE = 256
MAX_SAMPLED_PAIRS = 2000


def make_thumbnail(photo: np.ndarray) -> np.ndarray:
    """Return a 12x12 grayscale thumbnail of a prepared photo."""
    return np.asarray(
        Image.fromarray(photo).convert("F").resize((THUMBNAIL_SIZE, THUMBNAIL_SIZE), Image.Resampling.BOX)
    )


def find_representatives(features: np.ndarray, thumbnails: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the index of each photo's representative. No two representatives are near-duplicates."""
    count, matcher = len(labels), _DuplicateMatcher(features, thumbnails, labels)
    duplicate_counts = np.zeros(count, int)
    for start in range(0, count, CHUNK_SIZE):
        matches = np.triu(matcher.match(slice(start, start + CHUNK_SIZE), slice(start, None)), k=1)
        duplicate_counts[start : start + CHUNK_SIZE] += matches.sum(axis=1)
        duplicate_counts[start:] += matches.sum(axis=0)

    # Start with the photo that has the most duplicates: two crops of it may match it but not each other.
    candidates = np.argsort(-duplicate_counts, kind="stable")[: np.count_nonzero(duplicate_counts)]
    representatives, assigned = np.arange(count), np.zeros(count, bool)
    for rows in np.split(candidates, range(CHUNK_SIZE, len(candidates), CHUNK_SIZE)):
        rows = rows[~assigned[rows]]
        for row, matches in zip(rows, matcher.match(rows, slice(None)), strict=True):
            if not assigned[row]:
                representatives[matches & ~assigned] = row
                assigned |= matches
                assigned[row] = True
    return representatives


class _DuplicateMatcher:
    def __init__(self, features: np.ndarray, thumbnails: np.ndarray, labels: np.ndarray) -> None:
        self.features = normalize_rows(features)
        # Subtract the mean for invariance to brightness.
        centered = thumbnails - thumbnails.mean(axis=(1, 2), keepdims=True)
        self.thumbnails = normalize_rows(centered.reshape(len(labels), -1))
        # For unit vectors, 1 − cosine is proportional to the squared distance.
        medians = [_estimate_median_distance(vectors, labels) for vectors in (self.features, self.thumbnails)]
        self.threshold = DUPLICATE_THRESHOLD**2 * medians[0] ** 2 * medians[1]

    def match(self, rows: slice | np.ndarray, columns: slice) -> np.ndarray:
        squares, others = self.thumbnails[rows].reshape(-1, THUMBNAIL_SIZE, THUMBNAIL_SIZE), self.thumbnails[columns]
        variants = (np.rot90(flipped, k, axes=(1, 2)) for flipped in (squares, squares[:, ::-1]) for k in range(4))
        similarity = reduce(np.maximum, (variant.reshape(-1, THUMBNAIL_SIZE**2) @ others.T for variant in variants))
        distances = (1 - COSINE_TOLERANCE - self.features[rows] @ self.features[columns].T).clip(min=0)
        return distances * distances * (1 + COSINE_TOLERANCE - similarity) <= self.threshold


def _estimate_median_distance(vectors: np.ndarray, labels: np.ndarray) -> float:
    """Return the median cosine distance over sampled pairs of photos of the same class."""
    rng = np.random.default_rng(0)
    order = np.lexsort((rng.random(len(labels)), labels))
    pair_starts = rng.permutation(np.flatnonzero(np.diff(labels[order]) == 0))[:MAX_SAMPLED_PAIRS]
    return max(1 - float(np.median((vectors[order[pair_starts]] * vectors[order[pair_starts + 1]]).sum(axis=1))), 0.0)
