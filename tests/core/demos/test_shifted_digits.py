import numpy as np
import pytest

from ecpc_core.conformal.scores import hinge
from ecpc_core.demos import shifted_digits
from ecpc_core.models.pretrained import load_pretrained


@pytest.mark.parametrize("shift", [(0, 0), (30, 0), (0, 0.6), (15, 0.2)])
def test_scores_from_rotated_weights_match_direct_inference(shift):
    rows = np.arange(0, shifted_digits.POPULATION_SIZE, 97)
    expected = hinge(
        load_pretrained(shifted_digits.MODEL).predict(shifted_digits.load_images(rows, *shift)).probabilities
    )
    assert shifted_digits.compute_scores(*shift)[rows] == pytest.approx(expected, abs=2e-4)
