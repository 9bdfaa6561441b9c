"""The Titanic dataset and its pretrained model."""

import numpy as np

from ecpc_core import load_predictor
from ecpc_core.tables.titanic import CLASSES, split_titanic, train_titanic


def test_split_has_paper_sizes():
    assert [len(part) for part in split_titanic(0)] == [455, 114, 143]


def test_pretrained_model_has_dataset_classes():
    assert load_predictor("titanic").classes == CLASSES


def test_pretrained_test_set_matches_split():
    pretrained, test = load_predictor("titanic"), split_titanic(0)[2]
    assert np.array_equal(pretrained.test_set.labels, test["Survived"])
    assert np.allclose(pretrained.logits(test), pretrained.test_set.logits, atol=1e-4)


def test_training_reproduces_pretrained_model():
    expected = load_predictor("titanic").test_prediction.probabilities
    # Rounding differs between processors, and training amplifies the difference.
    assert np.abs(train_titanic(0).predict(split_titanic(0)[2]).probabilities - expected).mean() < 0.03
