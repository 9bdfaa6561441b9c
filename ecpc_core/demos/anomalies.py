"""Conformal anomaly detection: train on benign breast tumours, and test on benign and malignant ones."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.neighbours import compute_nearest_distances
from ecpc_core.conformal.significance import compute_set_mask
from ecpc_core.demos.rate_estimate import RateEstimate, estimate_rate

FEATURE_PAIRS = {
    "telling": ("worst radius", "worst concave points"),
    "vague": ("mean smoothness", "mean symmetry"),
}
N_TRAINING, MAX_CALIBRATION, MAX_NEIGHBORS = 100, 149, 30
SPLIT_COUNT = 40
GRID_SIZE = 56
ALPHAS = np.arange(51) / 100


@dataclass(frozen=True)
class DetectionResult:
    """One split for display, in the features' original units, and mean rates over all splits."""

    benign: np.ndarray  # (m, 2) new examples
    malignant: np.ndarray
    benign_alarms: np.ndarray
    malignant_alarms: np.ndarray
    axes: np.ndarray  # (2, GRID)
    grid_scores: np.ndarray  # (GRID, GRID), a row for each value of the second axis
    threshold: float
    shortfall: str | None
    false_alarm_rate: RateEstimate
    detection_rate: float
    false_alarm_curve: np.ndarray  # for each of ALPHAS
    detection_curve: np.ndarray


@dataclass(frozen=True)
class _Split:
    training: np.ndarray
    new_benign: np.ndarray
    scores: list[np.ndarray]  # of the calibration, new benign and malignant examples, with a column for each k


def simulate_detection(feature_pair: str, k: int, n: int, alpha: float, seed: int) -> DetectionResult:
    splits, split_index = _sample_splits(feature_pair), seed % SPLIT_COUNT
    calibrations = [Calibration(split.scores[0][:n, k - 1]) for split in splits]
    pairs = list(zip(calibrations, splits, strict=True))
    benign_p = np.array([calibration.p_values(split.scores[1][:, k - 1]) for calibration, split in pairs])
    malignant_p = np.array([calibration.p_values(split.scores[2][:, k - 1]) for calibration, split in pairs])
    benign_alarms, malignant_alarms = ~compute_set_mask(benign_p, alpha), ~compute_set_mask(malignant_p, alpha)
    axes, grid_scores = _compute_score_grid(feature_pair, split_index)
    shortfall = calibrations[split_index].format_shortfall(alpha)
    return DetectionResult(
        benign=splits[split_index].new_benign,
        malignant=_load_tumors(feature_pair)[1],
        benign_alarms=benign_alarms[split_index],
        malignant_alarms=malignant_alarms[split_index],
        axes=axes,
        grid_scores=grid_scores[:, k - 1].reshape(GRID_SIZE, GRID_SIZE),
        threshold=np.inf if shortfall else calibrations[split_index].threshold(alpha),
        shortfall=shortfall,
        false_alarm_rate=estimate_rate(benign_alarms),
        detection_rate=float(malignant_alarms.mean()),
        false_alarm_curve=_compute_alarm_rates(benign_p),
        detection_curve=_compute_alarm_rates(malignant_p),
    )


def _compute_alarm_rates(p_values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(p_values, axis=None), ALPHAS, side="right") / p_values.size


def _compute_scores(training: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the summed distances to the k nearest neighbours for every k, in training standard deviations."""
    std = training.std(axis=0)
    return compute_nearest_distances(training / std, MAX_NEIGHBORS, rows / std).cumsum(axis=1)


@cache
def _sample_splits(feature_pair: str) -> list[_Split]:
    (benign, malignant), rng, splits = _load_tumors(feature_pair), np.random.default_rng(0), []
    for _ in range(SPLIT_COUNT):
        training, held_out, new = np.split(rng.permutation(benign), [N_TRAINING, N_TRAINING + MAX_CALIBRATION])
        splits.append(_Split(training, new, [_compute_scores(training, rows) for rows in (held_out, new, malignant)]))
    return splits


@lru_cache(maxsize=8)
def _compute_score_grid(feature_pair: str, index: int) -> tuple[np.ndarray, np.ndarray]:
    all_points = np.concatenate(_load_tumors(feature_pair))
    margin = 0.08 * np.ptp(all_points, axis=0)
    axes = np.linspace(all_points.min(axis=0) - margin, all_points.max(axis=0) + margin, GRID_SIZE).T
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    return axes, _compute_scores(_sample_splits(feature_pair)[index].training, grid)


@cache
def _load_tumors(feature_pair: str) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.datasets import load_breast_cancer  # slow to import

    data = load_breast_cancer()
    values = data.data[:, [list(data.feature_names).index(name) for name in FEATURE_PAIRS[feature_pair]]]
    return values[data.target == 1], values[data.target == 0]
