from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecpc_core.conformal.calibration import Calibration
from ecpc_core.conformal.weighted import WeightedCalibration, compute_effective_sample_size
from ecpc_core.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")
ALPHAS = st.integers(1, 99).map(lambda hundredths: hundredths / 100)
TIED_SCORES = st.lists(st.integers(0, 8), min_size=1, max_size=40)
limit_examples = settings(max_examples=60)


@limit_examples
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), max_size=30), st.integers(0, 20), ALPHAS)
def test_p_values_and_sets_match_brute_force(examples, test_weight, alpha):
    examples = [(4, 8), *examples]
    calibration, candidates = WeightedCalibration(*np.transpose(examples)), np.arange(-1, 10, 0.5)
    total = test_weight + sum(weight for _, weight in examples)
    exact = [
        Fraction(test_weight + sum(w for score, w in examples if score >= candidate), total) for candidate in candidates
    ]
    assert calibration.p_values([candidates], [test_weight])[0].tolist() == [float(p) for p in exact]
    assert calibration.sets([candidates], [test_weight], alpha)[0].tolist() == [p > Fraction(str(alpha)) for p in exact]


@limit_examples
@given(TIED_SCORES, st.sampled_from([0.1, 1e-200, 7e200]), ALPHAS)
def test_equal_weights_match_unweighted_calibration(scores, weight, alpha):
    calibration = WeightedCalibration(scores, np.full(len(scores), weight))
    assert calibration.thresholds([weight], alpha)[0] == Calibration(scores).threshold(alpha)
    assert calibration.effective_size == len(scores)


def measure_shifted_coverage(tilt):
    """Shift N(0, 1) inputs to N(1, 1), and weight by exp(tilt·x). The true density ratio has ``tilt=1``."""
    rng, coverages = np.random.default_rng(0), []
    for _ in range(100):
        source, target = rng.normal(0, 1, 500), rng.normal(1, 1, 200)
        scores, test_scores = (np.exp(inputs) * np.abs(rng.normal(size=len(inputs))) for inputs in (source, target))
        calibration = WeightedCalibration(scores, np.exp(tilt * source))
        coverages.append(calibration.sets(test_scores, np.exp(tilt * target), 0.1).mean())
    return np.mean(coverages)


def test_true_weights_restore_coverage_under_shift():
    assert 0.89 < measure_shifted_coverage(tilt=1) < 0.93


def test_uniform_weights_undercover_under_shift():
    assert measure_shifted_coverage(tilt=0) < 0.75


def test_effective_sample_size_of_lognormal_weights():
    # Weights exp(x) of a standard normal x have (Ew)² / Ew² = 1/e.
    weights = np.exp(np.random.default_rng(0).normal(size=10**6))
    assert compute_effective_sample_size(weights) == pytest.approx(10**6 / np.e, rel=0.03)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: WeightedCalibration([1, 2], [1, -1]), "negative"),
        (lambda: WeightedCalibration([1, 2], [0, 0]), "positive weight"),
        (lambda: WeightedCalibration([1, 2], [1, 1]).sets([[1, 2]], [1, 1], 0.5), "1 examples but 2 weights"),
    ],
)
def test_invalid_weights_raise_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
