"""Drift detection from a model's outputs, since a checkpoint stores no inputs."""

from dataclasses import dataclass

import numpy as np

from ecpc_core.conformal.batch_shift import batch_p_value
from ecpc_core.conformal.units import sample_one_per_unit
from ecpc_core.models.predictor import Prediction, Predictor

FALSE_ALARM_RATE = 0.01
MAX_SAMPLE_SIZE = 20_000
# Quantiles, denser in the tails, where out-of-distribution input concentrates.
BIN_EDGES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)


@dataclass(frozen=True)
class Drift:
    """The result of ``check_drift``.

    Attributes:
        n: Number of examples in the batch.
        p_value: The smallest Bonferroni-corrected p-value of the tested features.
        changes: Descriptions of the features that differ from the held-out examples. Empty if none does.
        false_alarm_rate: The significance level of the test.
        is_exact: Whether that level holds. It does not if examples depend on each other in an unknown way.
    """

    n: int
    p_value: float
    changes: tuple[str, ...]
    false_alarm_rate: float = FALSE_ALARM_RATE
    is_exact: bool = True

    @property
    def detected(self) -> bool:
        """Whether any feature differs significantly."""
        return bool(self.changes)


def check_drift(predictor: Predictor, logits: np.ndarray, units: np.ndarray | None = None) -> Drift:
    """Test whether an unlabelled batch differs from the model's calibration and test examples.

    Without drift, at most ``FALSE_ALARM_RATE`` of batches raise an alarm. A shift that leaves the model's outputs
    unchanged is undetectable, and a small batch reveals only large shifts.

    Args:
        predictor: A calibrated model.
        logits: (n, K) outputs for the batch, from ``predictor.logits``. Above 20,000 rows, a sample is tested.
        units: (n,) unit indices of the batch. One example of each unit is tested, as it is of the held-out units.

    Returns:
        The p-value and the features that changed.
    """
    parts, split = (predictor.calibration_set, predictor.test_set), predictor.spec.split_info
    held_out = np.concatenate([part.logits[sample_one_per_unit(part.units, len(part.logits))] for part in parts])
    reference = _subsample_logits(held_out)
    batch = _subsample_logits(logits if units is None else logits[sample_one_per_unit(units, len(logits))])
    features = _extract_features(predictor.from_logits(np.concatenate([reference, batch])))
    # Bonferroni correction over the features.
    p_values = {
        name: min(1.0, len(features) * batch_p_value(bins[: len(reference)], bins[len(reference) :], seed=0))
        for name, bins in features.items()
    }
    changes = tuple(name for name, p in p_values.items() if p <= FALSE_ALARM_RATE)
    return Drift(len(logits), min(p_values.values()), changes, is_exact=split.supports_inference(units))


def _extract_features(prediction: Prediction) -> dict[str, np.ndarray]:
    top_error_probability = 1 - prediction.probabilities.max(axis=1)
    features = {
        "the mix of predicted classes": prediction.best_columns,
        "the model's confidence": _bin_values(top_error_probability),
    }
    return (
        features
        if prediction.uncertainty is None
        else features | {"the model's uncertainty": _bin_values(prediction.uncertainty)}
    )


def _bin_values(values: np.ndarray) -> np.ndarray:
    # Round so that equal inputs share a bin despite floating-point differences between machines.
    rounded = np.log(values + 1e-9).round(2)
    return np.searchsorted(np.quantile(rounded, BIN_EDGES, method="lower"), rounded)


def _subsample_logits(logits: np.ndarray) -> np.ndarray:
    if len(logits) <= MAX_SAMPLE_SIZE:
        return logits
    return logits[np.random.default_rng(0).choice(len(logits), MAX_SAMPLE_SIZE, replace=False)]
