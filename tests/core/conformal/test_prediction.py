import numpy as np
import pytest

from ecpc_core.conformal.prediction import SetPrediction

LECTURE_EXAMPLE = SetPrediction(np.array([[0.8, 0.3, 0.2, 0.7, 0.9, 0.4, 0.6, 0.7, 0.8, 0.5]]))


def test_sets_match_lecture_example():
    sets = [set(np.flatnonzero(LECTURE_EXAMPLE.sets(alpha))) for alpha in (0.85, 0.75, 0.65, 0.55)]
    assert sets == [{4}, {0, 4, 8}, {0, 3, 4, 7, 8}, {0, 3, 4, 6, 7, 8}]


def test_credibility_is_largest_p_value():
    assert LECTURE_EXAMPLE.credibility[0] == pytest.approx(0.9)


def test_confidence_is_one_minus_second_largest_p_value():
    assert LECTURE_EXAMPLE.confidence[0] == pytest.approx(0.2)
