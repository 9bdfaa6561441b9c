"""Synthetic data for the tests of the conformal methods."""

import numpy as np

CLASS_NAMES = np.array(["emu", "cat", "dog"])


def make_blobs(n, seed=0):
    rng = np.random.default_rng(seed)
    columns = rng.integers(3, size=n)
    return rng.normal(size=(n, 2)) + 2 * np.eye(3, 2)[columns], CLASS_NAMES[columns]


def make_heteroscedastic_data(n, seed=0):
    """Return a linear target whose noise is proportional to the single feature."""
    rng = np.random.default_rng(seed)
    rows = rng.uniform(0.1, 3, (n, 1))
    return rows, 2 * rows[:, 0] + rows[:, 0] * rng.normal(size=n)


def make_linear_data(n, seed=0, feature_count=3):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n, feature_count))
    return rows, 5 + rows.sum(axis=1) + rng.standard_t(3, n)


def make_random_schedule(rng, length):
    """Return a ``known_from`` schedule whose labels arrive late, out of order, or never."""
    return np.arange(length) + rng.choice([1, 1, 2, 7, np.inf], length)
