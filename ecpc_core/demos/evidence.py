"""A three-class Dirichlet distribution on the probability simplex, and its conformal prediction set."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy.special import gammaincinv

from ecpc_core.conformal.arrays import select_true_label
from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.scores import hinge
from ecpc_core.conformal.significance import compute_set_mask, format_shortfall
from ecpc_core.evidential.opinion import Opinion

CORNERS = np.array([[0.0, 0.0], [1.0, 0.0], [0.5, np.sqrt(3) / 2]])
N_CALIBRATION = 1_999
N_SAMPLES = 300


@dataclass(frozen=True)
class SimplexResult:
    opinion: Opinion
    samples: np.ndarray  # (N_SAMPLES, 2) Dirichlet samples in simplex coordinates
    mean: np.ndarray  # (2,)
    min_probability: float  # a label is in the set if its probability is at least this
    set_mask: np.ndarray  # (3,)
    regions: list[np.ndarray]  # outlines of where the set has at least 0, 1, 2 and 3 labels


def compute_simplex(evidence: tuple[float, float, float], alpha: float) -> SimplexResult:
    opinion, calibration = Opinion(np.array(evidence, dtype=float)), simulate_calibration()
    scores = hinge(opinion.probabilities[None])[0]
    min_probability = 0.0 if format_shortfall(N_CALIBRATION, alpha) else 1 - calibration.threshold(alpha)
    return SimplexResult(
        opinion=opinion,
        samples=_sample_dirichlet(opinion.concentration) @ CORNERS,
        mean=opinion.probabilities @ CORNERS,
        min_probability=min_probability,
        set_mask=compute_set_mask(calibration.p_values(scores), alpha),
        regions=[_compute_region(size, min_probability) for size in range(4)],
    )


@cache
def simulate_calibration() -> Calibration:
    """Calibrate a synthetic model with typically high evidence for the true class and low evidence for the others."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, N_CALIBRATION)
    evidence = rng.gamma(0.4, 3.0, (N_CALIBRATION, 3)) + np.eye(3)[labels] * rng.gamma(1.5, 16.0, (N_CALIBRATION, 1))
    return Calibration(select_true_label(hinge(Opinion(evidence).probabilities), labels))


def _compute_region(size: int, min_probability: float) -> np.ndarray:
    """Return where ``size`` labels reach ``min_probability``: one triangle per label subset, separated by NaN rows."""
    slack = 1 - size * min_probability
    if slack < 0:
        return np.empty((0, 2))
    outline = np.vstack([slack * CORNERS[[0, 1, 2, 0]], [np.nan, np.nan]])
    offsets = (min_probability * CORNERS[list(labels)].sum(axis=0) for labels in combinations(range(3), size))
    return np.vstack([outline + offset for offset in offsets])


def _sample_dirichlet(concentration: np.ndarray) -> np.ndarray:
    """Sample by inverse transform from fixed uniforms, so that samples vary continuously with ``concentration``."""
    gammas = gammaincinv(concentration, np.random.default_rng(0).random((N_SAMPLES, 3)))
    return gammas / gammas.sum(axis=1, keepdims=True)
