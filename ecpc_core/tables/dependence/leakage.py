"""Detection of rows that were derived from other rows, by interpolation as in SMOTE or by small perturbations."""

import math

import numpy as np
import pandas as pd

MAX_COLUMNS, MAX_CLASSES, MAX_ROWS, QUERY_COUNT = 32, 10, 50_000, 200
MIN_CLASS_SIZE, MIN_DISTINCT_VALUES, MAX_MODE_FRACTION = 30, 20, 0.25
NEIGHBOUR_COUNT, LINE_NEIGHBOUR_COUNT = 48, 14
LINE_ANGLES = (0.002, 0.05)  # radians from a straight line, for exact and for rounded values
MAX_DIMENSION_RATIO = 0.8  # apparent dimension among the nearest neighbours over that among the farther ones
MIN_INTERPOLATED_FRACTION, MIN_NEAR_FRACTION = 0.04, 0.2


def find_leakage(features: pd.DataFrame, labels: np.ndarray) -> str:
    """Return a clause that says how rows lie implausibly close to others of their class, or "" if they do not."""
    columns = [name for name in sorted(features) if _is_continuous(features[name])][:MAX_COLUMNS]
    if len(columns) < 2:
        return ""
    numbers, counts = features[columns], np.bincount(labels)
    interpolated_count = near_count = examined_count = 0.0
    for label in np.argsort(-counts)[:MAX_CLASSES]:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(labels == label))[:MAX_ROWS]
        points = numbers.iloc[rows].fillna(numbers.iloc[rows].median()).fillna(0).drop_duplicates()
        examined_count += counts[label]
        if len(points) >= MIN_CLASS_SIZE:
            neighbours, distances = _find_neighbours(points.rank(pct=True).to_numpy())
            interpolated_count += counts[label] * _estimate_interpolated_fraction(points.to_numpy(), neighbours)
            near_count += counts[label] * _estimate_near_fraction(distances) * (len(columns) >= 3)
    if interpolated_count >= MIN_INTERPOLATED_FRACTION * examined_count:
        return (
            "many rows lie on a line between two others, as they do after oversampling with SMOTE, so test rows are "
            "blends of training rows; train on the original rows instead"
        )
    if near_count >= MIN_NEAR_FRACTION * examined_count:
        return (
            "many rows are almost copies of others, so test rows have near-duplicates among the training rows; train "
            "on the original rows, or split by a column that says which rows belong together"
        )
    return ""


def _is_continuous(cells: pd.Series) -> bool:
    if cells.dtype != float:
        return False
    fractions = cells.iloc[:: len(cells) // 2000 + 1].value_counts(normalize=True, dropna=False)
    return len(fractions) >= MIN_DISTINCT_VALUES and fractions.iloc[0] <= MAX_MODE_FRACTION


def _find_neighbours(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (q, k) indices and distances of the nearest other points of the first q points, nearest first."""
    queries, count = points[:QUERY_COUNT], min(NEIGHBOUR_COUNT, len(points) // 2)
    squares = (points**2).sum(axis=1) - 2 * queries @ points.T
    np.fill_diagonal(squares, np.inf)
    neighbours = squares.argpartition(count, axis=1)[:, :count]
    distances = np.linalg.norm(points[neighbours] - queries[:, None], axis=2)
    return np.take_along_axis(neighbours, distances.argsort(axis=1), axis=1), np.sort(distances, axis=1)


def _estimate_near_fraction(distances: np.ndarray) -> float:
    """Return the fraction of points whose nearest neighbour is closer than independent sampling explains.

    For independent points in d dimensions, ln(rⱼ₊₁ / rⱼ) is exponential with mean 1 / (j d). Near-copies make the first
    of these steps too large for the dimension that the outer ones give.
    """
    count, steps = distances.shape[1], np.diff(np.log(distances), axis=1)
    inner, outer = (
        part.sum(axis=1) / (1 / ranks).sum()
        for part, ranks in zip(np.hsplit(steps, [count // 3]), np.split(np.arange(1, count), [count // 3]), strict=True)
    )
    if MAX_DIMENSION_RATIO * (inner.mean() - 2 * inner.std() / math.sqrt(len(inner))) < outer.mean():
        return 0.0
    return float(np.mean(MAX_DIMENSION_RATIO * inner > outer.mean()))


def _estimate_interpolated_fraction(points: np.ndarray, neighbours: np.ndarray) -> float:
    """Return the fraction of points that lie between two neighbours, or 0 if chance explains it.

    By chance, an angle within θ of a straight line is no more frequent than one between 2θ and 3θ.
    """
    steps = points[neighbours[:, :LINE_NEIGHBOUR_COUNT]] - points[: len(neighbours), None]
    # Small steps on a grid of rounded values are often collinear.
    resolutions = np.array([np.diff(np.unique(column)).min(initial=np.inf) for column in points.T])
    is_large = (np.abs(steps) > 4.5 * resolutions).sum(axis=2) >= 2
    steps /= np.maximum(points.std(axis=0), 1e-100)
    directions = steps / np.maximum(np.linalg.norm(steps, axis=2, keepdims=True), 1e-100) * is_large[:, :, None]
    angles = np.arccos(np.clip(-directions @ directions.transpose(0, 2, 1), -1, 1))
    if (angles < LINE_ANGLES[-1]).any(axis=(1, 2)).mean() > 0.97 and (angles < 0.5).mean() > 0.3:
        return 0.0  # all points lie on one curve
    for angle in reversed(LINE_ANGLES):
        inner_count, outer_count = (angles < angle).sum() / 2, ((2 * angle <= angles) & (angles < 3 * angle)).sum() / 2
        if inner_count > 2.5 * outer_count + 12:
            return float((angles < angle).any(axis=(1, 2)).mean())
    return 0.0
