import numpy as np
import pytest
from mapie.regression import CrossConformalRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, PredefinedSplit

from ecpc_core.conformal import jackknife
from ecpc_core.conformal.coverage import cross_coverage_bound
from ecpc_core.conformal.jackknife import CrossRegressor, JackknifeRidge
from ecpc_core.conformal.ridge import Ridge
from tests.support.conformal_data import make_heteroscedastic_data

X, Y = make_heteroscedastic_data(29)
X_TEST = make_heteroscedastic_data(4000, 2)[0][:10]


@pytest.fixture(params=[4, None], ids=["cv_plus", "jackknife_plus"])
def regressor(request, monkeypatch):
    monkeypatch.setattr(jackknife, "BLOCK_SIZE", 100)
    return CrossRegressor(LinearRegression(), folds=request.param).fit(X, Y)


def test_cross_regressor_matches_brute_force(regressor):
    endpoints = []
    for row, target, fold in zip(X, Y, regressor.fold_indices_, strict=True):
        train_mask = regressor.fold_indices_ != fold
        line = np.poly1d(np.polyfit(X[train_mask, 0], Y[train_mask], 1))
        endpoints.append(line(X_TEST) + abs(target - line(row)) * [-1, 1])
    ranked = np.sort(endpoints, axis=0)
    expected = np.column_stack([ranked[7 - 1, :, 0], ranked[23 - 1, :, 1]])
    assert regressor.intervals(X_TEST, 0.25) == pytest.approx(expected)


def test_cross_regressor_matches_mapie(regressor):
    splitter = PredefinedSplit(regressor.fold_indices_) if regressor.folds else LeaveOneOut()
    reference = CrossConformalRegressor(confidence_level=0.75, cv=splitter).fit_conformalize(X, Y)
    assert regressor.intervals(X_TEST, 0.25) == pytest.approx(reference.predict_interval(X_TEST)[1][:, :, 0])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "feature_count"), [(2, 1), (12, 20), (40, 3)])
def test_jackknife_ridge_matches_refitting(intercept, n, feature_count):
    rng = np.random.default_rng(0)
    rows, targets, test_inputs = (
        rng.normal(size=(n, feature_count)),
        5 + rng.normal(size=n),
        3 * rng.normal(size=(20, feature_count)),
    )
    expected = (
        CrossRegressor(Ridge(0.5, intercept=intercept), folds=None).fit(rows, targets).intervals(test_inputs, 0.4)
    )
    assert JackknifeRidge(0.5, intercept=intercept).fit(rows, targets).intervals(test_inputs, 0.4) == pytest.approx(
        expected
    )


def test_jackknife_plus_meets_coverage_bound_with_unstable_fit():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        rows, targets = rng.normal(size=(20, 18)), rng.standard_cauchy(20)
        models = (JackknifeRidge(1e-6).fit(np.delete(rows, i, 0), np.delete(targets, i)) for i in range(20))
        covered = [model.evaluate(rows[[i]], targets[[i]], 0.1).coverage for i, model in enumerate(models)]
        assert np.mean(covered) >= cross_coverage_bound(19, 19, 0.1) == 0.8
