"""Venn-Abers calibration of a weak, miscalibrated classifier of odd and even digits."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit, logit

from ecpc_core.conformal.binary import Reliability, reliability
from ecpc_core.conformal.venn_abers import ProbabilityPair, VennAbers
from ecpc_core.digits.datasets import mnist_test

N_TRAINING, MAX_CALIBRATION, N_TEST = 1_000, 4_000, 5_000
RAW_PROBABILITIES = np.linspace(0.0025, 0.9975, 200)


@dataclass(frozen=True)
class CalibrationResult:
    raw: Reliability
    calibrated: Reliability
    curve: ProbabilityPair  # for each of RAW_PROBABILITIES
    probe: ProbabilityPair  # for one raw probability
    mean_width: float
    one_outcome_only: bool


def simulate_calibration(
    n: int, temperature: float, bias: float, raw_probability: float, seed: int
) -> CalibrationResult:
    """Divide the model's log-odds by ``temperature``, add ``bias``, and calibrate on ``n`` digits."""
    log_odds, odd = _compute_held_out_log_odds()
    outputs, order = log_odds / temperature + bias, np.random.default_rng(seed).permutation(len(odd))
    held_out, test = order[:n], order[-N_TEST:]
    calibrator = VennAbers(outputs[held_out], odd[held_out])
    pairs = calibrator.predict(outputs[test])
    return CalibrationResult(
        raw=reliability(expit(outputs[test]), odd[test]),
        calibrated=reliability(pairs.merged(), odd[test]),
        curve=calibrator.predict(logit(RAW_PROBABILITIES)),
        probe=calibrator.predict(logit(raw_probability)),
        mean_width=float(np.mean(pairs.high - pairs.low)),
        one_outcome_only=len(set(odd[held_out])) < 2,
    )


@cache
def _compute_held_out_log_odds() -> tuple[np.ndarray, np.ndarray]:
    """Return linear discriminant log-odds of "odd" and the true outcomes. Pooling to 4x4 pixels weakens the model."""
    digits = mnist_test()[np.random.default_rng(0).permutation(len(mnist_test()))]
    pooled, odd = digits.pixels.reshape(-1, 4, 7, 4, 7).mean(axis=(2, 4)).reshape(-1, 16), digits.labels % 2
    training, training_odd = pooled[:N_TRAINING], odd[:N_TRAINING]
    means = np.array([training[training_odd == outcome].mean(axis=0) for outcome in (0, 1)])
    weights = np.linalg.lstsq(np.cov((training - means[training_odd]).T), means[1] - means[0])[0]
    return (pooled[N_TRAINING:] - means.mean(axis=0)) @ weights, odd[N_TRAINING:]
