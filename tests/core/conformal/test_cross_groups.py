"""Cross-conformal prediction and CV+ with whole groups in each fold."""

from fractions import Fraction

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

from ecpc_core import conformal as cp
from ecpc_core.errors import InputError, SmallCalibrationWarning


def sample_groups(rng, sizes):
    """Return features, targets and group indices. Examples of one group are nearly equal."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    centers = rng.normal(size=(len(sizes), 3))
    values = centers[groups] + 0.02 * rng.normal(size=(len(groups), 3))
    return values[:, :2], values[:, 0] + values[:, 2], groups


SIZES = np.arange(19) % 4 + 1
X, Y, GROUPS = sample_groups(np.random.default_rng(0), SIZES)
X_NEW = np.random.default_rng(1).normal(size=(6, 2))
parametrize_models = pytest.mark.parametrize("model", [cp.CrossClassifier(GaussianNB()), cp.CrossRegressor(cp.Ridge())])


def compute_exact_p_value(is_counted):
    return (1 + sum(Fraction(1, int(SIZES[group])) for group in GROUPS[is_counted])) / (len(SIZES) + 1)


@parametrize_models
def test_each_group_is_in_one_fold(model):
    folds = model.fit(X, Y > 0, groups=[f"patient {group}" for group in GROUPS]).fold_indices_
    assert len(set(zip(GROUPS, folds, strict=True))) == len(SIZES)


@parametrize_models
def test_coverage_bound_counts_groups(model):
    assert model.fit(X, Y > 0, groups=GROUPS).coverage_bound(0.1) == cp.cross_coverage_bound(19, 5, 0.1)


@parametrize_models
@pytest.mark.parametrize(("groups", "message"), [(GROUPS % 3, "5 groups; got 3"), (GROUPS[1:], "groups have shape")])
def test_invalid_groups_are_rejected(model, groups, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, Y > 0, groups=groups)


def test_too_few_groups_give_infinite_intervals():
    with pytest.warns(SmallCalibrationWarning, match="groups"):
        assert np.isinf(cp.CrossRegressor(cp.Ridge()).fit(X, Y, groups=GROUPS).intervals(X_NEW, 0.04)).all()


def test_cv_plus_has_larger_bound_than_cross_conformal():
    assert cp.CrossRegressor(cp.Ridge()).fit(X[:20], Y[:20]).coverage_bound(0.1) == pytest.approx(0.675)
    assert cp.CrossClassifier(GaussianNB()).fit(X[:20], Y[:20] > 0).coverage_bound(0.1) == pytest.approx(0.512)


@pytest.mark.parametrize("alpha", ["0.05", "0.1", "0.25"])
def test_intervals_match_exact_weighted_quantiles(alpha):
    model = cp.CrossRegressor(cp.Ridge()).fit(X, Y, groups=GROUPS)
    predictions = np.array([model.estimators_[fold].predict(X_NEW) for fold in model.fold_indices_]).T
    for row, interval in zip(predictions, model.intervals(X_NEW, float(alpha)), strict=True):
        lower, upper = row - model.residuals_, row + model.residuals_
        expected_lower = min(value for value in lower if compute_exact_p_value(lower <= value) > Fraction(alpha))
        expected_upper = max(value for value in upper if compute_exact_p_value(upper >= value) > Fraction(alpha))
        assert interval == pytest.approx([expected_lower, expected_upper])


def test_p_values_match_exact_weighted_counts():
    labels = (Y > 0).astype(int)
    model = cp.CrossClassifier(GaussianNB()).fit(X, labels, groups=GROUPS)
    fits = [GaussianNB().fit(X[model.fold_indices_ != fold], labels[model.fold_indices_ != fold]) for fold in range(5)]
    probabilities = np.array([fit.predict_proba(np.vstack([X_NEW[:1], X])) for fit in fits])[model.fold_indices_]
    own = probabilities[np.arange(len(X)), np.arange(len(X)) + 1, labels]
    expected = [float(compute_exact_p_value(own <= probabilities[:, 0, label])) for label in (0, 1)]
    assert model.predict(X_NEW[:1]).p_values[0] == pytest.approx(expected)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_groups_restore_coverage_on_new_groups(task):
    rng, coverages = np.random.default_rng(0), []
    for _ in range(20):
        rows, targets, groups = sample_groups(rng, rng.integers(3, 12, 40))
        new_rows, new_targets, _ = sample_groups(rng, np.ones(200, int))
        model = cp.CrossRegressor(KNeighborsRegressor(1))
        if task == "classification":
            model, targets, new_targets = cp.CrossClassifier(cp.NeighbourRatio()), targets > 0, new_targets > 0
        coverages.append(
            [model.fit(rows, targets, groups=g).evaluate(new_rows, new_targets, 0.1).coverage for g in (None, groups)]
        )
    without_groups, with_groups = np.mean(coverages, axis=0)
    assert without_groups < 0.5
    assert with_groups > 0.87
