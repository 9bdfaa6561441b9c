"""Covariate shift: digits come from a clean and a faulty (rotating or noisy) scanner, and the mixture changes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.weighted import WeightedCalibration, compute_effective_sample_size
from ecpc_core.demos import shifted_digits

N_CALIBRATION = 3_000
CORRUPTIONS = {"turned": (30, 0.0), "noisy": (0, 0.6)}  # (degrees, noise standard deviation)


@dataclass(frozen=True)
class PopulationMetrics:
    """A calibration's metrics on the whole population. Arrays hold the clean scanner, then the faulty one."""

    thresholds: np.ndarray
    coverages: np.ndarray
    coverage: float
    mean_set_size: float


@dataclass(frozen=True)
class ShiftScenario:
    """The faulty scanner's fraction is ``source_fraction`` at calibration and ``target_fraction`` at test time.

    Each digit's scanner is observed.
    """

    corruption: str
    source_fraction: float
    target_fraction: float
    alpha: float
    seed: int

    @cached_property
    def scores(self) -> np.ndarray:
        """(2, POPULATION_SIZE, 10) scores of every digit from each scanner."""
        return np.stack([shifted_digits.compute_scores(), shifted_digits.compute_scores(*CORRUPTIONS[self.corruption])])

    def evaluate_unshifted(self) -> PopulationMetrics:
        """Evaluate split conformal prediction on the source distribution."""
        return self._evaluate_split_conformal(self._source_examples[0], self.source_fraction)

    def evaluate_uncorrected(self) -> PopulationMetrics:
        return self._evaluate_split_conformal(self._source_examples[0], self.target_fraction)

    def evaluate_recalibrated(self, n: int) -> PopulationMetrics:
        """Evaluate a new calibration on ``n`` labelled digits from the target distribution."""
        scores, _ = self._sample_scores(n, self.target_fraction, stream=1)
        return self._evaluate_split_conformal(scores, self.target_fraction)

    def compute_weights(self, assumed_fraction: float) -> np.ndarray:
        """Return each scanner's likelihood ratio if the target fraction is ``assumed_fraction``. It can be ∞."""
        faulty_weight = assumed_fraction / self.source_fraction if self.source_fraction else np.inf
        return np.array([(1 - assumed_fraction) / (1 - self.source_fraction), faulty_weight])

    def compute_effective_size(self, assumed_fraction: float) -> float:
        return compute_effective_sample_size(self.compute_weights(assumed_fraction)[self._source_examples[1]])

    def evaluate_weighted(self, assumed_fraction: float) -> PopulationMetrics:
        """Evaluate weighted calibration on the source examples. ``assumed_fraction`` must be in (0, 1)."""
        (scores, scanners), weights = self._source_examples, self.compute_weights(assumed_fraction)
        # An infinite test weight gives an infinite threshold, and thus the full label set.
        thresholds, finite = np.full(2, np.inf), np.isfinite(weights)
        thresholds[finite] = WeightedCalibration(scores, weights[scanners]).thresholds(weights[finite], self.alpha)
        return self._evaluate_thresholds(thresholds, self.target_fraction)

    def sample_images(self, n: int) -> list[tuple[np.ndarray, int, int]]:
        """Return (image, scanner, population row) for ``n`` digits from the target distribution."""
        rows, scanners = self._sample_rows(n, self.target_fraction, stream=2)
        shifts = (0, 0), CORRUPTIONS[self.corruption]
        return [
            (shifted_digits.load_images(np.array([row]), *shifts[scanner])[0], scanner, row)
            for row, scanner in zip(rows.tolist(), scanners.tolist(), strict=True)
        ]

    @cached_property
    def _true_scores(self) -> np.ndarray:
        return np.stack([select_true_label(scores, shifted_digits.load_labels()) for scores in self.scores])

    @cached_property
    def _source_examples(self) -> tuple[np.ndarray, np.ndarray]:
        return self._sample_scores(N_CALIBRATION, self.source_fraction, stream=0)

    def _sample_scores(self, n: int, fraction: float, stream: int) -> tuple[np.ndarray, np.ndarray]:
        rows, scanners = self._sample_rows(n, fraction, stream)
        return self._true_scores[scanners, rows], scanners

    def _sample_rows(self, n: int, fraction: float, stream: int) -> tuple[np.ndarray, np.ndarray]:
        # One row of uniforms per digit, so that a smaller sample is a prefix of a larger one.
        rows, scanners = np.random.default_rng([self.seed, stream]).random((n, 2)).T
        return (rows * shifted_digits.POPULATION_SIZE).astype(np.intp), (scanners < fraction).astype(np.intp)

    def _evaluate_split_conformal(self, scores: np.ndarray, fraction: float) -> PopulationMetrics:
        return self._evaluate_thresholds(np.full(2, Calibration(scores).threshold(self.alpha)), fraction)

    def _evaluate_thresholds(self, thresholds: np.ndarray, fraction: float) -> PopulationMetrics:
        mix, coverages = np.array([1 - fraction, fraction]), (self._true_scores <= thresholds[:, None]).mean(axis=1)
        label_counts = [np.count_nonzero(self.scores[scanner] <= thresholds[scanner]) for scanner in (0, 1)]
        mean_set_size = mix @ label_counts / shifted_digits.POPULATION_SIZE
        return PopulationMetrics(thresholds, coverages, float(mix @ coverages), float(mean_set_size))
