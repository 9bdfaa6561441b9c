"""Synthetic tables, and fixtures built on them. Import a fixture into a test module or a conftest.py to use it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from ecpc_core.tables import fitting
from ecpc_core.tables.training import train_table


def make_customers(row_count, seed):
    """Build a table whose "plan" is a function of age and region, with noisy, incomplete and unusable columns."""
    rng = np.random.default_rng(seed)
    age, region = rng.uniform(18, 80, row_count).round(1), rng.choice(["north", "south", "none"], row_count)
    return pd.DataFrame(
        {
            "customer_id": np.arange(row_count) * 7 + seed * 10**6,
            "name": [f"Customer {seed}-{row}" for row in range(row_count)],
            "joined": (pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 40, row_count), "D")).astype(str),
            "age": age,
            "income": np.where(rng.random(row_count) < 0.1, np.nan, rng.lognormal(10, 0.7, row_count).round()),
            "region": region,
            "plan": np.where(age > 55, "Rentière", np.where(region == "north", "none", "=basic")),
        }
    )


def make_predictions(row_count=400, classes=("cat", "dog", "emu"), seed=0):
    """Build the predictions table of a perfectly calibrated model, with true labels in "label"."""
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.full(len(classes), 0.6), row_count)
    labels = (probabilities.cumsum(axis=1)[:, :-1] < rng.random((row_count, 1))).sum(axis=1)
    return pd.DataFrame(probabilities, columns=list(classes)).assign(label=np.take(classes, labels))


def encode_csv(table, **options):
    return table.to_csv(**{"index": False} | options).encode()


@cache
def train_customer_model():
    return train_table(make_customers(600, seed=0), "plan")


@pytest.fixture(scope="session")
def customer_model():
    return train_customer_model()


@pytest.fixture
def brief_training(monkeypatch):
    """Minimize the training steps, for tests that do not depend on accuracy."""
    monkeypatch.setattr(fitting, "STEPS", 1)
