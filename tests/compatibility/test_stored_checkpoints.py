"""Stored checkpoints give their recorded predictions. Never regenerate stored/: add a file per format and type."""

import json
from pathlib import Path

import numpy as np
import pytest

from ecpc_core import load_predictor, save_predictor
from ecpc_core.digits.datasets import fashion_test, mnist_test
from ecpc_core.locations import ASSETS, DATA
from ecpc_core.tables.reading import read_table
from tests.support.photos import read_photo

CHECKPOINT_PATHS = sorted((Path(__file__).parent / "stored").glob("*.zip"))
INPUTS = {
    "table": lambda: read_table(DATA / "titanic.csv")[200:206],
    "digits": lambda: mnist_test()[200:206].images,
    "clothes": lambda: fashion_test()[200:206].images,
    "predictions": lambda: read_table(ASSETS / "examples" / "clothing-predictions.csv")[200:206],
    "photos": lambda: [
        read_photo(label, 100) for label in ("cardboard", "glass", "metal", "paper", "plastic", "trash")
    ],
    "texts": lambda: ["My new card has not come", "How do I change my PIN?", "What's the weather?"],
    "embeddings": lambda: np.vstack([6 * np.eye(3, 8), np.full(8, -9.0)]),
}

pytestmark = pytest.mark.parametrize("path", CHECKPOINT_PATHS, ids=lambda path: path.stem)


def assert_recorded_predictions(predictor, path):
    prediction = predictor.predict(INPUTS[predictor.spec.type_name]())
    for field, expected in json.loads(path.with_suffix(".json").read_text()).items():
        np.testing.assert_allclose(getattr(prediction, field), expected, atol=1e-4)


def test_stored_checkpoint_gives_recorded_predictions(path):
    assert_recorded_predictions(load_predictor(path), path)


def test_resaved_checkpoint_gives_recorded_predictions(path, tmp_path):
    save_predictor(load_predictor(path), tmp_path)
    assert_recorded_predictions(load_predictor(tmp_path), path)
