import numpy as np
import pytest
from crepes import ConformalRegressor, WrapRegressor
from mapie.regression import ConformalizedQuantileRegressor, SplitConformalRegressor
from sklearn import linear_model
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import QuantileRegressor

from ecpc_core.conformal.regression import ConformalQuantileRegressor, NormalisedRegressor, SplitRegressor
from ecpc_core.conformal.ridge import Ridge
from ecpc_core.errors import InputError, SmallCalibrationWarning
from tests.support.conformal_data import make_heteroscedastic_data, make_linear_data

TRAIN, CALIBRATION = make_heteroscedastic_data(300), make_heteroscedastic_data(1499, 1)
X_TEST, Y_TEST = make_heteroscedastic_data(4000, 2)
X, Y = make_linear_data(300)


def make_quantile_regressors(low, high):
    return QuantileRegressor(quantile=low, alpha=0), QuantileRegressor(quantile=high, alpha=0)


@pytest.fixture(scope="module")
def split_regressor():
    return SplitRegressor(linear_model.Ridge()).fit(X[:100], Y[:100]).calibrate(X[100:200], Y[100:200])


def test_split_intervals_match_crepes(split_regressor):
    reference = WrapRegressor(split_regressor.estimator_)
    reference.calibrate(X[100:200], Y[100:200])
    assert split_regressor.intervals(X[200:], 0.1) == pytest.approx(reference.predict_int(X[200:], confidence=0.9))


def test_split_intervals_match_mapie(split_regressor):
    reference = SplitConformalRegressor(split_regressor.estimator_, confidence_level=0.9)
    expected = reference.conformalize(X[100:200], Y[100:200]).predict_interval(X[200:])[1][:, :, 0]
    assert split_regressor.intervals(X[200:], 0.1) == pytest.approx(expected)


def test_small_calibration_set_gives_unbounded_interval():
    with pytest.warns(SmallCalibrationWarning, match="9 calibration"):
        intervals = SplitRegressor(Ridge()).fit(X, Y).calibrate(X[:5], Y[:5]).intervals(X[:1], 0.1)
    assert intervals.tolist() == [[-np.inf, np.inf]]


def test_intervals_require_calibration():
    with pytest.raises(InputError, match="calibrate"):
        SplitRegressor(Ridge()).fit(X, Y).intervals(X, 0.1)


def test_normalised_intervals_match_crepes():
    regressor = NormalisedRegressor(Ridge(), Ridge()).fit(*TRAIN).calibrate(*CALIBRATION)
    (rows, targets), predict_scale = (
        CALIBRATION,
        lambda rows: np.maximum(regressor.scale_estimator_.predict(rows), regressor.min_scale_),
    )
    reference = ConformalRegressor().fit(targets - regressor.predict(rows), sigmas=predict_scale(rows))
    expected = reference.predict_int(regressor.predict(X_TEST), sigmas=predict_scale(X_TEST), confidence=0.875)
    assert regressor.intervals(X_TEST, 0.125) == pytest.approx(expected)


def test_non_positive_scale_is_rejected():
    with pytest.raises(InputError, match="not positive"):
        NormalisedRegressor(Ridge().fit(*TRAIN), Ridge().fit(TRAIN[0], -TRAIN[1])).calibrate(*CALIBRATION)


@pytest.fixture(scope="module")
def quantile_models():
    return [model.fit(*TRAIN) for model in make_quantile_regressors(0.05, 0.95)]


@pytest.fixture(scope="module")
def cqr_intervals(quantile_models):
    return ConformalQuantileRegressor(*quantile_models).calibrate(*CALIBRATION).intervals(X_TEST, 0.1)


def test_cqr_matches_definition(quantile_models, cqr_intervals):
    (lower, upper), (rows, targets) = quantile_models, CALIBRATION
    threshold = np.sort(np.maximum(lower.predict(rows) - targets, targets - upper.predict(rows)))[1350 - 1]
    expected = np.column_stack([lower.predict(X_TEST) - threshold, upper.predict(X_TEST) + threshold])
    assert (cqr_intervals == expected).all()


def test_cqr_matches_mapie(quantile_models, cqr_intervals):
    median = QuantileRegressor(alpha=0).fit(*TRAIN)
    reference = ConformalizedQuantileRegressor([*quantile_models, median], 0.9, prefit=True).conformalize(*CALIBRATION)
    expected = reference.predict_interval(X_TEST, symmetric_correction=True)[1][:, :, 0]
    assert cqr_intervals == pytest.approx(expected, abs=0.02)  # MAPIE's threshold is one rank higher


def test_cqr_narrows_overcovering_quantiles():
    wide = (DummyRegressor(strategy="constant", constant=end) for end in (-100, 100))
    metrics = ConformalQuantileRegressor(*wide).fit(*TRAIN).calibrate(*CALIBRATION).evaluate(X_TEST, Y_TEST, 0.1)
    assert metrics.mean_width < 20 and metrics.coverage == pytest.approx(0.9, abs=0.027)


@pytest.fixture(
    scope="module",
    params=[
        SplitRegressor(Ridge()),
        NormalisedRegressor(Ridge(), Ridge()),
        ConformalQuantileRegressor(*make_quantile_regressors(0.05, 0.95)),
    ],
)
def calibrated_regressor(request):
    return request.param.fit(*TRAIN).calibrate(*CALIBRATION)


def test_marginal_coverage_is_nominal(calibrated_regressor):
    coverage = calibrated_regressor.evaluate(X_TEST, Y_TEST, 0.1).coverage
    assert coverage == pytest.approx(0.9, abs=0.027)  # three standard deviations


def test_only_adaptive_intervals_cover_high_noise_region(calibrated_regressor):
    noisy, is_adaptive = X_TEST[:, 0] > 2.3, type(calibrated_regressor) is not SplitRegressor
    assert (calibrated_regressor.evaluate(X_TEST[noisy], Y_TEST[noisy], 0.1).coverage > 0.84) == is_adaptive
