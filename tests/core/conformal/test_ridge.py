import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from online_cp import ConformalRidgeRegressor
from sklearn import linear_model
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct

from ecpc_core.conformal.ridge import BayesianRidge, FullRidge, Ridge
from ecpc_core.errors import InputError
from tests.support.conformal_data import make_linear_data

pytestmark = pytest.mark.filterwarnings("ignore::ecpc_core.errors.SmallCalibrationWarning")
X, Y = make_linear_data(300)


def compute_reference_p_values(rows, targets, point, candidates, penalty, intercept, tolerance=0.0):
    design = np.column_stack([np.vstack([rows, point]), np.full(len(rows) + 1, float(intercept))])
    gram = design.T @ design + np.diag([penalty] * rows.shape[1] + [not intercept])
    stacked = np.vstack([np.tile(np.asarray(targets, float)[:, None], len(candidates)), candidates])
    scores = np.abs(stacked - design @ np.linalg.solve(gram, design.T @ stacked))
    return (scores >= scores[-1] - tolerance).mean(axis=0)


def is_in_intervals(pieces, values):
    return ((pieces[:, :1] <= values) & (values <= pieces[:, 1:])).any(axis=0)


@pytest.mark.parametrize("intercept", [True, False])
def test_ridge_matches_scikit_learn(intercept):
    reference = linear_model.Ridge(alpha=3, fit_intercept=intercept).fit(X, Y)
    assert Ridge(3, intercept=intercept).fit(X, Y).predict(X) == pytest.approx(reference.predict(X))


def test_full_ridge_with_too_few_examples_is_unbounded():
    assert FullRidge().fit(X[:5], Y[:5]).intervals(X[:1], 0.1).tolist() == [[-np.inf, np.inf]]


@st.composite
def ridge_cases(draw):
    """Generate a fitted ``FullRidge``, a test point, candidate targets and their brute-force p-values."""
    seed, n, intercept = draw(st.integers(0, 10**6)), draw(st.integers(2, 14)), draw(st.booleans())
    penalty, point_scale = draw(st.sampled_from([0.01, 1.0])), draw(st.sampled_from([1, 15]))
    rng, (rows, targets) = np.random.default_rng(seed), make_linear_data(n, seed, feature_count=2)
    point, candidates = point_scale * rng.normal(size=2), 20 * rng.standard_cauchy(300)
    expected = compute_reference_p_values(rows, targets, point, candidates, penalty, intercept)
    return FullRidge(penalty, intercept=intercept).fit(rows, targets), point, candidates, expected


@settings(max_examples=200)
@given(ridge_cases())
def test_full_ridge_curve_matches_refitting(case):
    ridge, point, candidates, expected = case
    assert (ridge.curve(point)(candidates) == expected).all()


@settings(max_examples=200)
@given(ridge_cases())
def test_full_ridge_pieces_are_disjoint_intervals_of_exact_set(case):
    ridge, point, candidates, expected = case
    for alpha in (0.05, 0.25, 0.5, 0.9):
        pieces = ridge.curve(point).pieces(alpha)
        assert (is_in_intervals(pieces, candidates) == (expected > alpha)).all()
        assert (pieces[1:, 0] > pieces[:-1, 1]).all()


@settings(max_examples=200)
@given(ridge_cases())
def test_full_ridge_interval_is_convex_hull_of_pieces(case):
    ridge, point, _, _ = case
    for alpha in (0.05, 0.25, 0.5, 0.9):
        expected = ridge.curve(point).pieces(alpha).ravel()[[0, -1]]
        assert ridge.intervals([np.zeros(2), point], alpha)[1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "targets", "point"),
    [
        ([1, 1, 1], [1, 2, 4], 4),  # parallel residuals: half-lines
        ([1, 1, 1], [1, 2, 4], -4),
        ([1, 1, 1], [0, 0, 0], 4),  # identical residuals
        ([1, 1, 1], [0, 0, 0], -4),
        ([1, 1, 1], [0, 0, 0], 1),  # the set is one point
        ([1, 1, 1], [0, 0, 0], 9),
        ([0, 0, 0], [1, 1, -2], 0),
    ],
)
def test_full_ridge_matches_refitting_in_degenerate_cases(rows, targets, point):
    rows, candidates = np.array(rows, float)[:, None], np.append(np.arange(-40, 40) + 0.37, 0)
    curve = FullRidge(1, intercept=False).fit(rows, targets).curve([point])
    expected = compute_reference_p_values(rows, targets, [point], candidates, 1, False, tolerance=1e-9)
    assert (curve(candidates) == expected).all()
    assert (is_in_intervals(curve.pieces(0.5), candidates) == (expected > 0.5)).all()


def test_full_ridge_with_one_example_is_unbounded():
    assert FullRidge().fit([[1]], [2]).curve([1]).pieces(0.6).tolist() == [[-np.inf, np.inf]]


def test_bayesian_ridge_with_one_example_is_unbounded():
    assert BayesianRidge().fit([[1]], [2]).intervals([[1]], 0.6).tolist() == [[-np.inf, np.inf]]


def test_full_ridge_matches_online_cp_residuals():
    reference = ConformalRidgeRegressor(a=2)
    reference.learn_initial_training_set(X[:40], Y[:40])
    parts = reference.predict(X[40], epsilon=0.2, return_update=True)[1]
    candidates = np.linspace(-20, 30, 500)
    # online-cp ranks signed residuals, one tail at a time, so its own intervals differ by design.
    scores = np.abs(parts["A"][:, None] + parts["B"][:, None] * candidates)
    curve = FullRidge(2, intercept=False).fit(X[:40], Y[:40]).curve(X[40])
    assert (curve(candidates) == (scores >= scores[-1]).mean(axis=0)).all()


def test_full_ridge_leave_one_out_coverage_is_exact():
    rows, targets = X[:20], np.exp(Y[:20])
    curves = [FullRidge().fit(np.delete(rows, i, 0), np.delete(targets, i)).curve(rows[i]) for i in range(20)]
    assert (
        sum(is_in_intervals(curve.pieces(0.2), target)[0] for curve, target in zip(curves, targets, strict=True)) == 16
    )


def test_bayesian_intervals_match_gaussian_process():
    process = GaussianProcessRegressor(DotProduct(0, "fixed"), alpha=4.0).fit(X[:20], Y[:20])
    mean, std = process.predict(X[20:30], return_std=True)
    expected = mean[:, None] + 1.959964 * np.sqrt(std**2 + 4)[:, None] * [-1, 1]
    intervals = BayesianRidge(4, intercept=False).fit(X[:20], Y[:20]).intervals(X[20:30], 0.05, noise=2)
    assert intervals == pytest.approx(expected, abs=1e-5)


def test_bayesian_intervals_with_unknown_noise_cover_under_correct_model():
    rng, covered = np.random.default_rng(0), []
    for _ in range(2000):
        rows = rng.normal(size=(6, 2))
        targets = 50 + 3 * (rows @ rng.normal(size=2) + rng.normal(size=6))
        covered.append(
            is_in_intervals(BayesianRidge(1).fit(rows[:5], targets[:5]).intervals(rows[5:], 0.2), targets[5])
        )
    assert np.mean(covered) == pytest.approx(0.8, abs=0.027)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FullRidge(0).fit(X, Y), "positive"),
        (lambda: FullRidge().curve([1]), "fit first"),
        (lambda: FullRidge().fit(X, Y[:3]), "3 targets"),
        (lambda: FullRidge().fit(X, Y).intervals(X, 1.5), "between 0 and 1"),
    ],
)
def test_invalid_input_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
