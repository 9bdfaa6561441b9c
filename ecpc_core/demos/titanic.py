"""Predictions of the default Titanic model for its page: one passenger, and the test set under noise."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaln, xlogy

from ecpc_core.conformal.prediction import SetPrediction
from ecpc_core.evidential.opinion import Opinion
from ecpc_core.experiments.titanic_data import add_feature_noise
from ecpc_core.models.pretrained import load_pretrained
from ecpc_core.tables.titanic import split_titanic


def build_noisy_row(passenger: dict[str, Any], noise: float, seed: int) -> pd.DataFrame:
    """Return one passenger's seven features as a model input row, with noise added."""
    return add_feature_noise(pd.DataFrame([passenger]), _load_split()[0], noise, seed)


def compute_survival_density(opinion: Opinion) -> tuple[np.ndarray, np.ndarray]:
    """Return survival probabilities from 0 to 1 and their Beta density, for an ``opinion`` of shape (1, 2).

    >>> chances, density = compute_survival_density(Opinion(np.zeros((1, 2))))
    >>> float(density.min()), float(density.max())
    (1.0, 1.0)
    """
    died, survived = opinion.concentration[0]
    # High evidence gives a narrow peak, so half of the points sample the central 99.99% interval.
    low, high = (end[0, 1] for end in opinion.compute_interval(0.9999))
    probabilities = np.unique(np.concatenate([np.linspace(0, 1, 101), np.linspace(low, high, 101)]))
    log_density = xlogy(survived - 1, probabilities) + xlogy(died - 1, 1 - probabilities) - betaln(survived, died)
    return probabilities, np.exp(log_density)


@lru_cache(maxsize=64)
def predict_noisy_test_set(noise: float, seed: int) -> SetPrediction:
    """Predict the test passengers under noise. Their labels are the model's ``test_set.labels``."""
    train, _, test = _load_split()
    return load_pretrained("titanic").predict(add_feature_noise(test, train, noise, seed))


@cache
def _load_split() -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    return split_titanic(load_pretrained("titanic").spec.seed)
