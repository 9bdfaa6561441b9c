"""Full conformal k-NN on user-defined points, and its comparison with split and cross-conformal prediction."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.cross import CrossClassifier
from ecpc_core.conformal.full import FullNeighbours
from ecpc_core.conformal.neighbours import NeighbourRatio
from ecpc_core.conformal.significance import compute_set_mask
from ecpc_core.conformal.split import SplitClassifier
from ecpc_core.demos.rate_estimate import RateEstimate, estimate_rate
from ecpc_core.demos.spiral import CLASSES, build_grid, sample_spiral
from ecpc_core.metrics import SetMetrics, set_metrics

GRID_SIZE = 64
FOLDS = 5
SAMPLES_BY_SIZE = {10: 60, 20: 80, 40: 30, 80: 15}  # larger samples have lower variance and higher cost
N_TEST = 50
METHODS = ("Full", "Cross", "Split")


@dataclass(frozen=True)
class PointPrediction:
    """The training points, and the scores and p-values under each candidate label of the new point."""

    points: np.ndarray
    labels: np.ndarray
    scores: np.ndarray  # (3, n + 1): per candidate label; the new point is last
    p_values: np.ndarray  # (3,)
    grid_p_values: np.ndarray  # (GRID_SIZE², 3)

    @property
    def rank_counts(self) -> np.ndarray:
        """(3,) counts of the n + 1 scores that are at least the new point's score, including its own."""
        return (self.scores >= self.scores[:, -1:]).sum(axis=1)


def predict_point(n: int, seed: int, user_points: np.ndarray, new: tuple[float, float], k: int) -> PointPrediction:
    """Predict ``new`` from ``n`` sampled points and ``user_points``, whose rows are (x, y, label)."""
    full, points, labels, grid_p_values = _fit_classifier(n, seed, user_points.astype(float).tobytes(), k)
    scores = np.array([full.hypothesis_scores(new, label) for label in range(len(CLASSES))])
    return PointPrediction(points, labels, scores, full.predict([new]).p_values[0], grid_p_values)


def compare_methods(n: int, alpha: float) -> dict[str, tuple[RateEstimate, SetMetrics]]:
    """Return each method's coverage and set metrics over samples of size ``n``, a key of ``SAMPLES_BY_SIZE``."""
    (p_values, labels), results = _compute_sample_p_values(n), {}
    for name, sets in zip(METHODS, compute_set_mask(p_values, alpha), strict=True):
        results[name] = estimate_rate(select_true_label(sets, labels).reshape(-1, N_TEST)), set_metrics(sets)
    return results


def count_fits(n_new: int) -> dict[str, int]:
    """Return the number of model fits that each method requires in general for ``n_new`` predictions."""
    return {"Full": n_new * len(CLASSES), "Cross": FOLDS, "Split": 1}


@lru_cache(maxsize=64)
def _fit_classifier(
    n: int, seed: int, user_points: bytes, k: int
) -> tuple[FullNeighbours, np.ndarray, np.ndarray, np.ndarray]:
    """Return the classifier, points, labels and grid p-values, none of which depend on α or the new point."""
    (points, labels), rows = sample_spiral(n, np.random.default_rng(seed)), np.frombuffer(user_points).reshape(-1, 3)
    points, labels = np.concatenate([points, rows[:, :2]]), np.append(labels, rows[:, 2].astype(np.intp))
    full = FullNeighbours(k).fit(points, labels, classes=np.arange(len(CLASSES)))
    return full, points, labels, full.predict(build_grid(GRID_SIZE)).p_values


@lru_cache(maxsize=len(SAMPLES_BY_SIZE))
def _compute_sample_p_values(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return (methods, test points, 3) p-values and the test points' true labels."""
    rng, classes, p_values, true_labels = np.random.default_rng(0), np.arange(len(CLASSES)), [], []
    for _ in range(SAMPLES_BY_SIZE[n]):
        (points, labels), (new, new_labels) = sample_spiral(n, rng), sample_spiral(N_TEST, rng)
        split = SplitClassifier(NeighbourRatio(k=1)).fit(points[: n // 2], labels[: n // 2])
        classifiers = (
            FullNeighbours(k=1).fit(points, labels, classes),
            CrossClassifier(NeighbourRatio(k=1), folds=FOLDS).fit(points, labels, classes),
            split.calibrate(points[n // 2 :], labels[n // 2 :], classes),
        )
        p_values.append([classifier.predict(new).p_values for classifier in classifiers])
        true_labels.append(new_labels)
    return np.concatenate(p_values, axis=1), np.concatenate(true_labels)
