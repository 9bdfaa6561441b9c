import itertools
from dataclasses import replace

import numpy as np
import pytest

from ecpc_core import InputError, load_predictor
from ecpc_core.digits.datasets import mnist_test
from ecpc_core.evidential.head import SOFTMAX, Head
from ecpc_core.models.pretrained import load_pretrained

HEADS = [replace(head, score=score) for head in (Head(), SOFTMAX) for score in head.score_names]


@pytest.mark.parametrize("head", HEADS, ids=lambda head: f"{head.activation}-{head.score}")
def test_scores_are_equivariant_to_class_permutation(head):
    rng = np.random.default_rng(0)
    logits, order = rng.normal(scale=15, size=(500, 10)), rng.permutation(10)
    assert np.array_equal(head.decode(logits)[2][:, order], head.decode(logits[:, order])[2])


def test_equal_clipped_evidence_gives_equal_p_values():
    assert load_pretrained("mnist-paper").predict(mnist_test()[[0, 61, 9]].images).credibility.tolist() == [1, 1, 1]


def test_class_conditional_p_values_match_brute_force():
    model = load_predictor("mnist-logistic", by_class=True)
    calibration_scores, labels = model.from_logits(model.calibration_set.logits).scores, model.calibration_set.labels
    prediction = model.from_logits(model.test_set.logits[:20])
    for row, column in itertools.product(range(20), range(10)):
        class_scores = calibration_scores[labels == column, column]
        assert prediction.p_values[row, column] == (1 + (class_scores >= prediction.scores[row, column]).sum()) / (
            len(class_scores) + 1
        )


def test_class_conditional_sets_match_p_values():
    model = load_predictor("mnist-logistic", by_class=True)
    prediction = model.from_logits(model.test_set.logits[:20])
    assert np.array_equal(prediction.sets(0.1), prediction.p_values > 0.1)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.zeros((28, 28)), "shape"),
        (np.full((1, 28, 28), np.nan), "NaN"),
        (np.full((1, 28, 28), 255), "Divide by 255"),
    ],
)
def test_predict_rejects_invalid_images(images, message):
    with pytest.raises(InputError, match=message):
        load_pretrained("mnist-logistic").predict(images)
