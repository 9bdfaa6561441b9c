import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from ecpc_core.conformal.binary import reliability


def test_reliability_matches_scikit_learn():

    rng = np.random.default_rng(2)
    probabilities = rng.beta(5, 2, 300)
    outcomes = rng.random(300) < probabilities
    observed, predicted = calibration_curve(outcomes, probabilities, n_bins=10, strategy="uniform")
    diagram = reliability(probabilities, outcomes)
    assert diagram.observed == pytest.approx(observed)
    assert diagram.predicted == pytest.approx(predicted)
    assert diagram.counts.sum() == 300
