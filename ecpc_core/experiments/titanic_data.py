"""Inputs of the Titanic experiments: encoded passengers, feature noise and out-of-distribution rows.

The paper's out-of-distribution data is UCI Forest Fires (Cortez and Morais, 2007), which the project may not bundle.
"""

from http.client import HTTPException
from urllib.request import urlopen

import numpy as np
import pandas as pd

from ecpc_core.errors import InputError
from ecpc_core.tables.formats.decoding import Source
from ecpc_core.tables.formats.numbers import build_cell_error, parse_numbers_strictly
from ecpc_core.tables.reading import find_column, read_cells

FEATURES = ["Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"]
CATEGORIES: dict[str, list] = {"Pclass": [1, 2, 3], "Sex": ["female", "male"], "Embarked": ["C", "Q", "S"]}
NOISY_FEATURES = ["Age", "SibSp", "Fare"]
# In standard deviations of each feature.
TABLE_NOISE = 1.0


def standardize_features(passengers: pd.DataFrame, train: pd.DataFrame) -> np.ndarray:
    """Return (n, 7) float32 features, with ordinal-encoded categories, standardized by the statistics of ``train``."""
    values, reference = _encode_features(passengers), _encode_features(train)
    return ((values - reference.mean(axis=0)) / reference.std(axis=0)).astype(np.float32)


def add_feature_noise(passengers: pd.DataFrame, train: pd.DataFrame, std: float, seed: int = 0) -> pd.DataFrame:
    """Add unclipped Gaussian noise to ``NOISY_FEATURES``, with ``std`` in training standard deviations.

    The noise pattern depends only on ``seed``, so changing ``std`` only rescales it.
    """
    pattern = np.random.default_rng(seed).standard_normal((len(passengers), len(NOISY_FEATURES)))
    values = passengers[NOISY_FEATURES] + std * pattern * train[NOISY_FEATURES].std().to_numpy()
    return passengers.assign(**values)


def _encode_features(passengers: pd.DataFrame) -> np.ndarray:
    codes = {name: pd.Index(categories).get_indexer(passengers[name]) for name, categories in CATEGORIES.items()}
    return passengers.assign(**codes)[FEATURES].to_numpy(float)


FOREST_FIRES_URL = "https://archive.ics.uci.edu/static/public/162/data.csv"
MAX_DOWNLOAD_BYTES = 10**6  # the table is 25 kB
FOREST_FIRES_COLUMNS = ("FFMC", "DMC", "DC", "ISI", "temp", "RH", "wind")


def read_forest_fires(source: Source) -> pd.DataFrame:
    """Read the seven ``FOREST_FIRES_COLUMNS`` from a CSV file, given as a path or bytes."""
    try:
        table = read_cells(source)
        fires = parse_numbers_strictly(table[[find_column(table, name) for name in FOREST_FIRES_COLUMNS]])
        for _, values in fires.items():
            if values.isna().any():
                raise build_cell_error(values, values.isna(), "needs a number")
    except InputError as error:
        raise InputError(f"Forest Fires: {error}") from error
    return fires.set_axis(FOREST_FIRES_COLUMNS, axis="columns")


def download_forest_fires() -> pd.DataFrame:
    """Download and parse the table from UCI, without writing to disk."""
    advice = "Save the table yourself and give it with --forest-fires FILE."
    try:
        with urlopen(FOREST_FIRES_URL, timeout=30) as response:
            content, unread = response.read(MAX_DOWNLOAD_BYTES + 1), response.length
    except (OSError, HTTPException) as error:
        raise InputError(f"Cannot download {FOREST_FIRES_URL}: {error}. {advice}") from error
    if unread or len(content) > MAX_DOWNLOAD_BYTES:
        raise InputError(f"{FOREST_FIRES_URL} sent too little or far too much to be the table. {advice}")
    return read_forest_fires(content)


def convert_to_passengers(fires: pd.DataFrame) -> pd.DataFrame:
    """Map fire columns to passenger columns in file order, so that the pairing is independent of the results.

    Numeric columns keep their units. Categorical columns are binned by rank into known categories, so that a model
    cannot detect a fire from an unknown category alone.
    """
    passengers = fires.set_axis(FEATURES, axis="columns")
    for name, categories in CATEGORIES.items():
        ranks = passengers[name].rank(method="min").to_numpy(int) - 1
        passengers[name] = np.array(categories)[ranks * len(categories) // len(fires)]
    return passengers
