import math
from fractions import Fraction

import numpy as np
import pytest
from crepes import ConformalClassifier
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ecpc_core.conformal.calibration import Calibration, MondrianCalibration
from ecpc_core.conformal.prediction import SetPrediction
from ecpc_core.errors import InputError, SmallCalibrationWarning

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")
TIED_SCORES = st.lists(st.integers(0, 8), max_size=40)
ALPHAS = st.integers(1, 999).map(lambda thousandths: thousandths / 1000)


@pytest.mark.parametrize(
    ("n", "alpha", "rank"), [(1000, 0.1, 901), (149, 0.18, 123), (74, 0.32, 51), (99, 0.29, 71), (114, 0.1, 104)]
)
def test_threshold_is_exact_despite_rounding(n, alpha, rank):
    assert Calibration(np.arange(1, n + 1)).threshold(alpha) == rank


def test_small_calibration_set_warns_with_required_size():
    with pytest.warns(SmallCalibrationWarning, match="9 calibration examples are needed"):
        assert Calibration(range(5)).threshold(0.1) == np.inf


def test_small_calibration_set_includes_every_candidate():
    assert Calibration(range(5)).sets([[0, 1e300, np.inf]], 0.1).all()


@pytest.mark.parametrize("alpha", [0.1, 1 - 0.9, np.float32(0.1), Fraction(1, 10)])
def test_p_value_equal_to_alpha_is_excluded(alpha):
    calibration = Calibration(range(9))
    assert calibration.p_values([100.0]) == 0.1
    assert not calibration.sets([100.0], alpha).any()
    assert not SetPrediction(np.array([[0.1]])).sets(alpha).any()


@given(TIED_SCORES, ALPHAS)
def test_p_values_and_sets_match_brute_force(scores, alpha):
    candidates = np.arange(-1, 10, 0.5)
    exact = [Fraction(1 + sum(score >= candidate for score in scores), len(scores) + 1) for candidate in candidates]
    calibration = Calibration(scores)
    assert calibration.p_values(candidates).tolist() == [float(p) for p in exact]
    assert calibration.sets(candidates, alpha).tolist() == [p > Fraction(str(alpha)) for p in exact]


@given(st.integers(1, 3000), st.floats(1e-12, 1, exclude_max=True))
def test_threshold_rule_matches_p_value_rule(n, alpha):
    calibration, candidates = Calibration(range(n)), np.arange(n + 1.0)[None]
    assert (calibration.sets(candidates, alpha) == SetPrediction(calibration.p_values(candidates)).sets(alpha)).all()


@given(TIED_SCORES, ALPHAS, ALPHAS)
def test_sets_are_nested_for_any_score_order(scores, first_alpha, second_alpha):
    candidates = np.arange(10.0)
    assert (
        Calibration(scores).sets(candidates, min(first_alpha, second_alpha))
        >= Calibration(scores[::-1]).sets(candidates, max(first_alpha, second_alpha))
    ).all()


def test_p_values_match_crepes():
    rng = np.random.default_rng(0)
    scores, candidates = rng.integers(0, 50, 300) / 50, rng.integers(0, 50, (40, 3)) / 50
    expected = ConformalClassifier().fit(scores).predict_p(candidates, smoothing=False)
    np.testing.assert_allclose(Calibration(scores).p_values(candidates), expected)


def test_smoothed_p_values_are_uniform_with_ties():
    draws = np.random.default_rng(0).integers(0, 3, (3000, 8))
    p_values = [Calibration(row[1:]).p_values(row[:1], smoothed=True, seed=seed)[0] for seed, row in enumerate(draws)]
    assert 0 < min(p_values) <= max(p_values) <= 1
    assert stats.kstest(p_values, "uniform").pvalue > 0.001


def test_smoothing_draws_once_per_row():
    p_values = Calibration(np.ones(9)).p_values(np.ones((5, 3)), smoothed=True, seed=0)
    assert (p_values == p_values[:, :1]).all()
    assert len(set(p_values[:, 0])) == 5


def test_seeded_smoothing_is_reproducible():
    calibration = Calibration(np.ones(9))
    first, second = (calibration.p_values(np.ones((5, 3)), smoothed=True, seed=0) for _ in range(2))
    assert (first == second).all()


def test_unseeded_smoothing_covers_across_single_row_calls():
    calibration = Calibration(np.ones(19))
    covered = [calibration.p_values([1.0], smoothed=True)[0] > 0.1 for _ in range(4000)]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)  # six standard deviations


@pytest.fixture(params=[["cat", "dog", "emu"], [7, -3, 100]])
def class_data(request):
    """Classes, calibration scores, their labels and candidates. The third class has no calibration example."""
    rng, classes = np.random.default_rng(0), request.param
    return classes, rng.random(200), rng.choice(classes[:2], 200), rng.random((30, 3))


@pytest.mark.parametrize("smoothed", [False, True])
def test_mondrian_p_values_match_separate_calibrations(class_data, smoothed):
    classes, scores, labels, candidates = class_data
    p_values = MondrianCalibration(scores, labels).p_values(candidates, classes, smoothed=smoothed, seed=0)
    for column, label in enumerate(classes[:2]):
        expected = Calibration(scores[labels == label]).p_values(candidates[:, column], smoothed=smoothed, seed=0)
        assert (p_values[:, column] == expected).all()


def test_mondrian_sets_include_unseen_class(class_data):
    classes, scores, labels, candidates = class_data
    assert MondrianCalibration(scores, labels).sets(candidates, classes, 0.9)[:, 2].all()


@pytest.mark.parametrize("alpha", [0, 1, -0.1, 5, math.nan, math.inf, None, "often"])
def test_invalid_alpha_is_rejected(alpha):
    with pytest.raises(InputError, match="between 0 and 1"):
        Calibration(range(50)).threshold(alpha)


@pytest.mark.parametrize(
    ("scores", "message"), [([0.1, math.nan], "NaN"), ([[0.1, 0.2]], "1-dimensional"), (["a"], "numbers")]
)
def test_invalid_scores_are_rejected(scores, message):
    with pytest.raises(InputError, match=message):
        Calibration(scores)
