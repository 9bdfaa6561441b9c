import numpy as np
import pytest
from scipy.special import softmax

from ecpc_core.conformal.arrays import compute_softmax

LOGITS = np.random.default_rng(0).normal(scale=5, size=(50, 12))


@pytest.mark.parametrize("offset", [0, 1000, -1000])
def test_softmax_matches_scipy(offset):
    assert compute_softmax(LOGITS + offset) == pytest.approx(softmax(LOGITS, axis=1))


def test_softmax_is_independent_of_column_order():
    assert (compute_softmax(LOGITS[:, ::-1]) == compute_softmax(LOGITS)[:, ::-1]).all()


def test_softmax_is_independent_of_batch_and_memory_layout():
    expected = np.vstack([compute_softmax(row[None]) for row in LOGITS])
    assert (compute_softmax(np.asfortranarray(LOGITS)) == expected).all()
