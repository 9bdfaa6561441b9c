"""The contract of every estimator: scikit-learn's conventions, accepted inputs and the small-calibration warning."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ecpc_core import conformal as cp
from ecpc_core import save_predictor
from ecpc_core.conformal.neighbours import compute_nearest_distances
from ecpc_core.errors import InputError, SmallCalibrationWarning
from tests.support.conformal_data import CLASS_NAMES

RNG = np.random.default_rng(0)
Y = np.arange(120) % 3
X = RNG.normal(size=(120, 2)) * [1, 5] + [[2, 10]] * np.eye(3, 2)[Y]
STRING_LABELS = CLASS_NAMES[Y]
TABLE = pd.DataFrame(X, columns=["age", "fare"])
SWAPPED_TABLE = TABLE[["fare", "age"]]
CLASSIFIERS = [
    cp.SplitClassifier(GaussianNB()),
    cp.SplitClassifier(cp.NeighbourRatio(2)),
    cp.SplitClassifier(cp.BoostingVotes(AdaBoostClassifier(n_estimators=3, random_state=0))),
    cp.CrossClassifier(GaussianNB(), folds=2),
    cp.FullClassifier(GaussianNB()),
    cp.FullNeighbours(2),
]
REGRESSORS = [
    cp.SplitRegressor(cp.Ridge()),
    cp.NormalisedRegressor(cp.Ridge(), cp.Ridge()),
    cp.ConformalQuantileRegressor(cp.Ridge(), cp.Ridge(9)),
    cp.CrossRegressor(LinearRegression(), folds=2),
    cp.FullRidge(),
    cp.JackknifeRidge(),
]
parametrize_estimators = pytest.mark.parametrize(
    "model", CLASSIFIERS + REGRESSORS, ids=lambda model: type(model).__name__
)


def fit_and_calibrate(model, rows=X, labels=Y, **options):
    fitted = clone(model).fit(rows, labels, **options)
    return fitted.calibrate(rows, labels) if hasattr(fitted, "calibrate") else fitted


def compute_output(model, rows=X[:2], alpha=0.2):
    return model.intervals(rows, alpha) if hasattr(model, "intervals") else model.predict(rows).p_values


class ProbabilityModel:
    def __init__(self, predict_proba):
        self.predict_proba = predict_proba


@parametrize_estimators
def test_fit_does_not_change_parameters(model):
    assert repr(fit_and_calibrate(model)) == repr(model)
    assert repr(model).startswith(type(model).__name__)


@parametrize_estimators
def test_clone_of_fitted_estimator_is_unfitted(model):
    cloned = clone(fit_and_calibrate(model))
    assert not [name for name in vars(cloned) if name.endswith("_")]
    with pytest.raises(InputError, match=r"call (fit|calibrate) first"):
        compute_output(cloned)


@pytest.fixture(scope="module", params=CLASSIFIERS)
def classifier(request):
    return fit_and_calibrate(request.param, labels=STRING_LABELS)


def test_classes_are_sorted(classifier):
    assert classifier.classes_.tolist() == ["cat", "dog", "emu"]


def test_predict_set_matches_predict(classifier):
    assert (classifier.predict_set(X[:6], 0.2) == classifier.predict(X[:6]).sets(0.2)).all()


def test_evaluate_measures_predicted_sets(classifier):
    expected = classifier.predict_set(X[:6], 0.2)[np.arange(6), [2, 0, 1] * 2].mean()
    assert classifier.evaluate(X[:6], STRING_LABELS[:6], 0.2).coverage == expected


@pytest.mark.parametrize("model", [*CLASSIFIERS, *REGRESSORS, cp.Ridge(), cp.BayesianRidge()], ids=repr)
def test_estimator_supports_model_selection(model):
    expects_classifier, rows, labels = model in CLASSIFIERS, X[:24], Y[:24]
    assert (is_classifier(model), is_regressor(model)) == (expects_classifier, not expects_classifier)
    scores = cross_val_score(model, rows, labels, cv=2, error_score="raise")
    search = GridSearchCV(model, {}, scoring="accuracy" if expects_classifier else "r2", cv=2, error_score="raise")
    assert search.fit(rows, labels).best_score_ == pytest.approx(scores.mean())
    assert len(search.predict(rows[:2])) == 2


def test_uncalibrated_classifier_scores_like_its_estimator():
    expected = cross_val_score(GaussianNB(), X, STRING_LABELS)
    assert cross_val_score(cp.SplitClassifier(GaussianNB()), X, STRING_LABELS) == pytest.approx(expected)


def test_uncalibrated_classifier_gives_no_sets():
    with pytest.raises(InputError, match="call calibrate first"):
        cp.SplitClassifier(GaussianNB()).fit(X, Y).predict(X).sets(0.1)


def test_grid_search_sets_score_parameter():
    search = GridSearchCV(cp.CrossClassifier(GaussianNB()), {"score": [cp.aps]}, cv=2).fit(X, Y)
    assert compute_output(search) == pytest.approx(compute_output(cp.CrossClassifier(GaussianNB(), cp.aps).fit(X, Y)))


def test_save_predictor_rejects_estimator(tmp_path):
    with pytest.raises(InputError, match="got SplitClassifier"):
        save_predictor(cp.SplitClassifier(GaussianNB()), tmp_path)


def test_grid_search_tunes_inner_estimator():
    def score_set_size(model, rows, labels):
        return -model.evaluate(rows, labels, 0.2).mean_set_size

    search = GridSearchCV(
        cp.CrossClassifier(KNeighborsClassifier(), folds=2),
        {"estimator__n_neighbors": [1, 7]},
        scoring=score_set_size,
        cv=2,
    )
    assert search.fit(X, Y).best_params_ == {"estimator__n_neighbors": 7}


@parametrize_estimators
def test_data_frame_columns_are_matched_by_name(model):
    fitted = fit_and_calibrate(model, TABLE, pd.DataFrame({"y": Y}))
    assert compute_output(fitted, SWAPPED_TABLE[:2]) == pytest.approx(compute_output(fit_and_calibrate(model)))


@parametrize_estimators
def test_unknown_column_is_rejected(model):
    fitted = fit_and_calibrate(model, TABLE)
    with pytest.raises(InputError, match="price"):
        compute_output(fitted, TABLE.rename(columns={"fare": "price"}))


@parametrize_estimators
def test_tensors_give_same_output_as_arrays(model):
    rows = torch.tensor(X, requires_grad=True)
    fitted = fit_and_calibrate(model, rows, torch.tensor(Y)[:, None])
    assert compute_output(fitted, rows[:2]) == pytest.approx(compute_output(fit_and_calibrate(model)))


def test_hypothesis_scores_matches_series_by_name():
    full = fit_and_calibrate(cp.FullNeighbours(), TABLE)
    assert (full.hypothesis_scores(SWAPPED_TABLE.iloc[0], 1) == full.hypothesis_scores(X[0], 1)).all()


def test_ridge_curve_matches_series_by_name():
    ridge = fit_and_calibrate(cp.FullRidge(), TABLE)
    assert (ridge.curve(SWAPPED_TABLE.iloc[0]).pieces(0.2) == ridge.curve(X[0]).pieces(0.2)).all()


def test_anomaly_detector_matches_columns_by_name():
    detector = cp.AnomalyDetector().fit(TABLE)
    assert (detector.scores(SWAPPED_TABLE) == detector.scores(X)).all()


def test_nearest_distances_matches_columns_by_name():
    assert (compute_nearest_distances(TABLE, 2, SWAPPED_TABLE) == compute_nearest_distances(X, 2, X)).all()


def test_choose_models_matches_columns_by_name():
    assert (cp.choose_models(TABLE, Y == 0, SWAPPED_TABLE).p_values == cp.choose_models(X, Y == 0, X).p_values).all()


@pytest.mark.parametrize(
    "model",
    [
        cp.SplitClassifier(
            make_pipeline(StandardScaler(with_mean=False, with_std=False), LogisticRegression(tol=1e-9))
        ),
        cp.CrossClassifier(GaussianNB(var_smoothing=0)),
        cp.SplitRegressor(LinearRegression()),
        cp.CrossRegressor(LinearRegression()),
    ],
)
def test_sample_weight_is_passed_to_estimator(model):
    weights = 1.0 + 9 * (Y == 0)
    assert compute_output(fit_and_calibrate(model, sample_weight=np.ones(120))) == pytest.approx(
        compute_output(fit_and_calibrate(model))
    )
    assert compute_output(fit_and_calibrate(model, sample_weight=weights)) != pytest.approx(
        compute_output(fit_and_calibrate(model))
    )


@pytest.mark.parametrize("logit_count", [1, 3])
@pytest.mark.parametrize("use_class_names", [False, True])
def test_torch_module_logits_go_through_softmax(logit_count, use_class_names):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(2, logit_count), torch.nn.Dropout(0.5))
    labels, names = Y % max(logit_count, 2), CLASS_NAMES[: max(logit_count, 2)]
    logits = network[0](torch.tensor(X).float()).double().detach().numpy()
    scores = cp.hinge(softmax(logits if logit_count > 1 else np.column_stack([0 * logits, logits]), axis=1))
    expected = cp.Calibration(scores[np.arange(120), labels]).p_values(scores)
    if use_class_names:
        prediction = cp.SplitClassifier(network).calibrate(X, names[labels], classes=names).predict(X)
        actual = prediction.p_values[:, prediction.columns(names)]
    else:
        actual = cp.SplitClassifier(network).calibrate(X, labels).predict(X).p_values
    assert actual == pytest.approx(expected)


def test_torch_module_keeps_training_mode():
    network = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.Dropout(0.5))
    cp.SplitClassifier(network).calibrate(X, Y).predict(X)
    assert network.training and network[1].training


def test_torch_regressor_may_return_column_vector():
    torch.manual_seed(0)
    network = torch.nn.Linear(2, 1)
    predictions = network(torch.tensor(X).float()).detach().numpy()
    half_width = np.sort(np.abs(predictions[:, 0] - Y))[97 - 1]
    assert compute_output(cp.SplitRegressor(network).calibrate(X, Y), X) == pytest.approx(
        predictions + np.array([-half_width, half_width]), abs=1e-5
    )


@pytest.mark.parametrize("model", [cp.SplitClassifier(torch.nn.Linear(2, 3)), cp.SplitRegressor(torch.nn.Linear(2, 1))])
def test_model_without_feature_names_uses_calibration_column_order(model):
    assert (compute_output(model.calibrate(TABLE, Y), TABLE[["fare", "age"]]) == compute_output(model, TABLE)).all()


def test_single_probability_column_is_second_class():
    model = LogisticRegression().fit(X, Y == 0)
    single_column_model = ProbabilityModel(lambda rows: model.predict_proba(rows)[:, 1:])
    classifier = cp.SplitClassifier(single_column_model).calibrate(X, Y == 0, classes=[False, True])
    assert compute_output(classifier, X) == pytest.approx(
        compute_output(cp.SplitClassifier(model).calibrate(X, Y == 0), X)
    )


@pytest.mark.parametrize("classifier_class", [cp.SplitClassifier, cp.CrossClassifier])
def test_pipeline_accepts_token_lists(classifier_class):
    documents = [["the"] * (row % 4) + [("purr", "woof", "boom")[label]] for row, label in enumerate(Y)]
    model = fit_and_calibrate(
        classifier_class(make_pipeline(CountVectorizer(analyzer=list), MultinomialNB())), documents
    )
    assert model.predict([["woof"], ["the", "purr"]]).labels(0.1) == [[1], [0]]


def test_custom_measure_needs_only_fit_and_scores():
    class Centroids(cp.Measure):
        def fit(self, features, labels):
            self.classes = np.unique(labels)
            self.centers = np.array([features[labels == label].mean(axis=0) for label in self.classes])
            return self

        def scores(self, features):
            return np.linalg.norm(features[:, None] - self.centers, axis=2)

    assert fit_and_calibrate(cp.SplitClassifier(Centroids())).evaluate(X, Y, 0.2).coverage == 97 / 120


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: cp.SplitClassifier(ProbabilityModel(lambda rows: softmax(rows, axis=1))).calibrate(X, Y),
            "has no classes_",
        ),
        (lambda: cp.SplitClassifier(ProbabilityModel(lambda rows: rows)).calibrate(X, Y % 2, classes=[0, 1]), "logits"),
        (
            lambda: cp.SplitClassifier(ProbabilityModel(lambda rows: softmax(rows, axis=1))).calibrate(X, Y, [0, 1, 2]),
            "3 classes",
        ),
        (lambda: cp.SplitClassifier(GaussianNB()).fit(X, Y).calibrate(X, Y + 1), 'not the calibration labels "3"'),
        (lambda: cp.SplitClassifier(torch.nn.Linear(2, 3)).calibrate(X, Y + 1), "label of each of its outputs"),
        (lambda: cp.SplitClassifier(torch.nn.Linear(5, 3)).calibrate(X, Y), "cannot be multiplied"),
        (lambda: cp.SplitClassifier(torch.nn.Linear(2, 3)).fit(X, Y), "Train it yourself"),
        (lambda: cp.SplitClassifier(GaussianNB(), "aps").fit(X, Y), "must be a function"),
        (lambda: cp.SplitClassifier(GaussianNB()).fit(X[:2], ["a", np.nan]), "none missing"),
        (lambda: cp.SplitClassifier(GaussianNB()).fit(X[:2], pd.Series(["a", pd.NA], dtype="string")), "none missing"),
        (lambda: cp.SplitClassifier(GaussianNB()).fit(iter(X), Y), "an array, a DataFrame or a list"),
        (lambda: cp.SplitClassifier(KNeighborsClassifier()).fit(X, Y, np.ones(120)), "takes no sample_weight"),
        (lambda: cp.SplitRegressor(LinearRegression()).calibrate(X, Y), "not fitted"),
    ],
)
def test_input_error_names_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def predict_sets_or_intervals(model, n):
    fitted = fit_and_calibrate(model, X[:n], Y[:n])
    return fitted.intervals(X[:1], 0.1) if hasattr(fitted, "intervals") else fitted.predict(X[:1]).sets(0.1)


parametrize_methods = pytest.mark.parametrize(
    "run_method",
    [
        *(partial(predict_sets_or_intervals, model) for model in CLASSIFIERS + REGRESSORS),
        lambda n: predict_sets_or_intervals(cp.SplitClassifier(GaussianNB(), by_class=True), 3 * n),
        lambda n: cp.Calibration(Y[:n]).sets([1], 0.1),
        lambda n: cp.MondrianCalibration(Y[:n], ["a"] * n).sets([1], ["a"], 0.1),
        lambda n: cp.WeightedCalibration(Y[:n], [1] * n).sets([1], [1], 0.1),
        lambda n: cp.RiskControl(np.zeros((n, 1)), [0]).sets([1], 0.1),
        lambda n: cp.adaptive_conformal([1], Y[:n], 0.1),
        lambda n: cp.AnomalyDetector().fit(X).calibrate(X[:n]).alarms(X, 0.1),
        lambda n: cp.FullRidge().fit(X[:n], Y[:n]).curve(X[0]).pieces(0.1),
        lambda n: cp.online_neighbours(X[: n + 1], Y[: n + 1]).sets(0.1),
        lambda n: cp.choose_models(X[:n], Y[:n] == 0, X).sets(0.2),
    ],
)


@parametrize_methods
def test_method_warns_with_eight_examples(run_method):
    with pytest.warns(SmallCalibrationWarning, match="At α = 0.[12], .*9 calibration examples"):
        run_method(8)


@pytest.mark.filterwarnings("error::ecpc_core.errors.SmallCalibrationWarning")
@parametrize_methods
def test_method_does_not_warn_with_nine_examples(run_method):
    run_method(9)
