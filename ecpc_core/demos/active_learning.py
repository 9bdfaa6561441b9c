"""Active learning with a nearest-neighbour classifier on three spiral sectors: p-value queries against random ones."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy.spatial.distance import cdist

from ecpc_core.conformal.active import compute_error_changes, stopping_point

MAX_QUERIES = 100
N_CALIBRATION, N_STREAM = 199, 4_000
RANDOM_RUNS = 30
BATCH_SIZE = 48  # stream points scored per iteration
TWIST = 1.6
INITIAL_POINTS = np.array([[0.5, 0.0], [-0.25, 0.43], [-0.25, -0.43]])
AXIS = np.linspace(-1, 1, 40)
GRID = np.stack(np.meshgrid(AXIS, AXIS), axis=-1).reshape(-1, 2)


@dataclass(frozen=True)
class ActiveLearningRun:
    """Labelled points in query order, after the three initial points. ``test_errors[0]`` precedes the first query."""

    points: np.ndarray
    labels: np.ndarray
    gaps: list[float]
    examples_seen: list[int]
    calibration_errors: list[float]  # after each query; the stopping rule's only input
    test_errors: np.ndarray

    def find_stopping_point(self, tolerance: float, window: int) -> tuple[int, float] | None:
        """Return the query count and error change at which the stopping rule triggers; None if it never does."""
        count = stopping_point(self.calibration_errors, tolerance, window)
        changes = compute_error_changes(self.calibration_errors, window)
        return None if count is None else (count, float(changes[count - 1]))


def compute_true_labels(points: np.ndarray) -> np.ndarray:
    angle = np.arctan2(points[:, 1], points[:, 0]) + TWIST * np.hypot(*points.T)
    return (3 * angle / (2 * np.pi) % 3).astype(int)


def compute_boundaries() -> list[np.ndarray]:
    """Return the three true class boundaries, each as (n, 2) points from the origin outwards."""
    radius = np.linspace(0, np.sqrt(2), 40)
    angles = (2 * np.pi * arm / 3 - TWIST * radius for arm in range(3))
    return [np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]) for angle in angles]


def sample_calibration_and_stream(seed: int) -> list[np.ndarray]:
    return np.split(_sample_points(N_CALIBRATION + N_STREAM, seed), [N_CALIBRATION])


@lru_cache(maxsize=128)
def simulate_active_learning(threshold: float, seed: int) -> ActiveLearningRun:
    """Reproduce ``query_stream(NeighbourRatio(), ...)`` at interactive speed, updating distances incrementally."""
    held_out, stream = sample_calibration_and_stream(seed)
    points = np.concatenate([held_out, stream])
    labels, (x, y) = compute_true_labels(points), points.T.copy()
    true_labels, columns = labels[:N_CALIBRATION], np.arange(N_CALIBRATION)
    # (3, points) distances to each label's nearest labelled example
    nearest = cdist(INITIAL_POINTS, points)[np.argsort(compute_true_labels(INITIAL_POINTS))]
    queried: list[int] = []
    gaps, errors, position = [], [], N_CALIBRATION
    calibration = np.sort(_compute_scores(nearest[:, :N_CALIBRATION])[true_labels, columns])
    while position < len(points) and len(queried) < MAX_QUERIES:
        below = np.sort(calibration.searchsorted(_compute_scores(nearest[:, position : position + BATCH_SIZE])), axis=0)
        batch_gaps = (below[1] - below[0]) / (N_CALIBRATION + 1)
        first = int((batch_gaps < threshold).argmax())
        if batch_gaps[first] >= threshold:
            position += BATCH_SIZE
            continue
        position += first
        distances = np.sqrt((x - x[position]) ** 2 + (y - y[position]) ** 2)
        np.minimum(nearest[labels[position]], distances, out=nearest[labels[position]])
        scores = _compute_scores(nearest[:, :N_CALIBRATION])
        calibration = np.sort(scores[true_labels, columns])
        queried.append(position)
        gaps.append(float(batch_gaps[first]))
        errors.append(float(np.mean(scores.argmin(axis=0) != true_labels)))
        position += 1
    labeled = np.concatenate([INITIAL_POINTS, points[queried]])
    seen = [position + 1 - N_CALIBRATION for position in queried]
    return ActiveLearningRun(labeled, compute_true_labels(labeled), gaps, seen, errors, _compute_test_errors(labeled))


@cache
def compute_random_baseline() -> np.ndarray:
    """Return the (3, MAX_QUERIES + 1) 10th percentile, mean and 90th percentile of test error under random queries."""
    runs = [np.concatenate([INITIAL_POINTS, _sample_points(MAX_QUERIES, seed)]) for seed in range(RANDOM_RUNS)]
    errors = np.array([_compute_test_errors(points) for points in runs])
    low, high = np.percentile(errors, [10, 90], axis=0)
    return np.array([low, errors.mean(axis=0), high])


def _compute_scores(nearest: np.ndarray) -> np.ndarray:
    """Return each label's distance divided by the smaller distance of the other two labels."""
    return nearest / np.minimum(nearest[[1, 2, 0]], nearest[[2, 0, 1]])


def _sample_points(n: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).uniform(-1, 1, (n, 2))


def _compute_test_errors(points: np.ndarray) -> np.ndarray:
    """Return the 1-NN error rate on ``GRID`` after each point is added."""
    distances = cdist(points, GRID, "sqeuclidean")
    is_running_min = distances == np.minimum.accumulate(distances)
    nearest = np.maximum.accumulate(is_running_min * np.arange(len(points))[:, None])
    return (compute_true_labels(points)[nearest] != compute_true_labels(GRID)).mean(axis=1)[len(INITIAL_POINTS) - 1 :]
