"""Softmax sets against conformal sets for an overconfident network, at any temperature."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.coverage import compression_bound, coverage_range
from ecpc_core.digits.datasets import mnist_test

TEMPERATURES = (0.5, 1, 1.5, 2.2, 3.3, 5, 7, 10, 14, 20)
N_TRAINING, N_CALIBRATION, N_TEST = 1_000, 2_000, 2_000
HIDDEN_UNITS = 32
MAX_EXAMPLES = 8
USPS_SIZE = 7291
USPS_SUPPORT_VECTORS = (274, 1677)


@dataclass(frozen=True)
class ConfidentPredictions:
    """Counts of test predictions with probability at least 0.99, and the first ``MAX_EXAMPLES`` errors."""

    count: int
    error_count: int
    rows: np.ndarray  # of the MNIST test set
    true_labels: np.ndarray
    predicted_labels: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True)
class SetResult:
    """One method's metrics on the test digits."""

    misses: int
    mean_set_size: float


@dataclass(frozen=True)
class Comparison:
    softmax: SetResult  # the most probable labels, until their probabilities sum to 1 − α
    conformal: SetResult


@dataclass(frozen=True)
class _Outputs:
    """(n, 10) values for every label of every held-out digit."""

    tail: np.ndarray  # the label's probability plus that of all less probable labels
    scores: np.ndarray


def find_confident_predictions(temperature: float, seed: int) -> ConfidentPredictions:
    (rows, logits, labels), test = _compute_held_out_logits(), _split_indices(seed)[1]
    probabilities = np.exp(-_compute_outputs(temperature).scores[test].min(axis=1))
    rows, true_labels, predicted_labels = rows[test], labels[test], logits[test].argmax(axis=1)
    is_confident = probabilities >= 0.99
    errors = np.flatnonzero(is_confident & (predicted_labels != true_labels))
    examples = (values[errors[:MAX_EXAMPLES]] for values in (rows, true_labels, predicted_labels, probabilities))
    return ConfidentPredictions(int(is_confident.sum()), len(errors), *examples)


@lru_cache(maxsize=512)
def compare_sets(temperature: float, alpha: float, seed: int) -> Comparison:
    """Evaluate softmax and conformal sets on one random split, with the logits divided by ``temperature``."""
    outputs, labels = _compute_outputs(temperature), _compute_held_out_logits()[2]
    held_out, test = _split_indices(seed)
    calibration = Calibration(outputs.scores[held_out, labels[held_out]])
    threshold = np.inf if calibration.format_shortfall(alpha) else calibration.threshold(alpha)

    def evaluate_sets(sets: np.ndarray) -> SetResult:
        covered = np.count_nonzero(sets[np.arange(N_TEST), labels[test]])
        return SetResult(int(N_TEST - covered), np.count_nonzero(sets) / N_TEST)

    tail, scores = outputs.tail.take(test, axis=0), outputs.scores.take(test, axis=0)
    return Comparison(evaluate_sets(tail > alpha), evaluate_sets(scores <= threshold))


def compute_miss_range(alpha: float) -> tuple[int, int]:
    """Return the central 95% range of the number of conformal misses."""
    low, high = coverage_range(N_CALIBRATION, N_TEST, alpha)
    return round(N_TEST * (1 - high)), round(N_TEST * (1 - low))


def compute_usps_bounds(support_vectors: Iterable[int]) -> list[float]:
    """Return the compression bound on the USPS error rate for each number of support vectors."""
    return [compression_bound(USPS_SIZE, count, delta=None) for count in support_vectors]


@lru_cache(maxsize=16)
def _split_indices(seed: int) -> tuple[np.ndarray, np.ndarray]:
    order = np.random.default_rng([seed, 1]).permutation(len(_compute_held_out_logits()[0]))
    return order[:N_CALIBRATION], order[-N_TEST:]


@lru_cache(maxsize=len(TEMPERATURES) + 8)
def _compute_outputs(temperature: float) -> _Outputs:
    sorted_logits, flat_indices = _sort_logits()
    gaps = (sorted_logits - sorted_logits[:, -1:]) / temperature
    odds = np.exp(gaps)
    other_odds = odds[:, :-1].sum(axis=1, keepdims=True)
    # −log probability orders labels as 1 − probability does, but avoids rounding ties at probabilities near 1.
    tail, scores = odds.cumsum(axis=1) / (1 + other_odds), np.log1p(other_odds) - gaps
    return _Outputs(tail.take(flat_indices), scores.take(flat_indices))


@cache
def _sort_logits() -> tuple[np.ndarray, np.ndarray]:
    """Return the logits sorted within rows, and each original logit's flat index in the sorted array."""
    logits = _compute_held_out_logits()[1]
    return np.sort(logits), logits.argsort().argsort() + logits.shape[1] * np.arange(len(logits))[:, None]


@cache
def _compute_held_out_logits() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Overfit a small network to ``N_TRAINING`` digits. Return the rows, logits and labels of the remaining digits."""
    from sklearn.neural_network import MLPClassifier  # slow to import

    digits = mnist_test()
    pixels = digits.pixels.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(len(digits), -1) / 255
    training, held_out = np.split(np.random.default_rng(0).permutation(len(digits)), [N_TRAINING])
    network = MLPClassifier([HIDDEN_UNITS], solver="lbfgs", random_state=0)
    network.fit(pixels[training], digits.labels[training])
    (hidden, output), (hidden_bias, output_bias) = network.coefs_, network.intercepts_
    logits = np.maximum(pixels[held_out] @ hidden + hidden_bias, 0) @ output + output_bias
    return held_out, logits, digits.labels[held_out]
