import tracemalloc

import numpy as np
import pytest
import torch

from ecpc_core.digits.recipes import RECIPES
from ecpc_core.digits.splits import pictures_of
from ecpc_core.evidential.inference import BATCH_SIZE, compute_evidence
from ecpc_core.models.pretrained import load_pretrained


@pytest.mark.parametrize(
    ("activation", "expected"),
    [
        ("exp", pytest.approx([np.exp(-10), 1, np.exp(10)])),
        ("relu", [0, 0, 20]),
        ("softplus", pytest.approx([0, np.log(2), 20], abs=1e-6)),
    ],
)
def test_activation_converts_logits_to_evidence(activation, expected):
    assert compute_evidence(torch.tensor([-20.0, 0.0, 20.0]), activation).tolist() == expected


@pytest.mark.parametrize("name", RECIPES)
def test_prediction_is_independent_of_batch(name):
    # Calibration images tie with their own scores, so a change in the last bit would change their p-values.
    model = load_pretrained(name)
    images = pictures_of(model).calibration[: BATCH_SIZE + 1].images
    expected = model.predict(images)
    for rows in (*([row] for row in range(20)), [BATCH_SIZE], [5, 3], [7, 7, 7], range(40, 9, -1)):
        actual = model.predict(images[rows])
        assert np.array_equal(actual.scores, expected.scores[rows])
        assert np.array_equal(actual.p_values, expected.p_values[rows])


def test_large_batch_is_not_copied():
    model, images = load_pretrained("mnist-logistic"), np.zeros((20_000, 28, 28), np.float32)
    model.logits(images[:1])
    tracemalloc.start()
    model.logits(images)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.1 * images.nbytes
