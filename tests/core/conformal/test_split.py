from functools import partial

import numpy as np
import pytest
from crepes import WrapClassifier
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from ecpc_core.conformal.model_measures import BoostingVotes, ForestProximity, SvmMargin, SvmMultipliers
from ecpc_core.conformal.neighbours import NeighbourRatio
from ecpc_core.conformal.scores import aps, margin, raps
from ecpc_core.conformal.split import SplitClassifier
from ecpc_core.errors import InputError, SmallCalibrationWarning
from ecpc_core.metrics import set_metrics
from tests.support.conformal_data import make_blobs

X, Y = make_blobs(300)


@pytest.mark.parametrize("by_class", [False, True])
def test_p_values_match_crepes(by_class):
    model = LogisticRegression().fit(X[:100], Y[:100])
    reference = WrapClassifier(model)
    reference.calibrate(X[100:200], Y[100:200], class_cond=by_class)
    prediction = SplitClassifier(model, by_class=by_class).calibrate(X[100:200], Y[100:200]).predict(X[200:])
    assert prediction.p_values == pytest.approx(reference.predict_p(X[200:], smoothing=False))


def test_by_class_always_includes_class_absent_from_calibration():
    indices = np.flatnonzero(Y[100:200] != "emu") + 100
    classifier = SplitClassifier(GaussianNB(), by_class=True).fit(X[:100], Y[:100]).calibrate(X[indices], Y[indices])
    with pytest.warns(SmallCalibrationWarning, match='"emu" has 0'):
        assert all("emu" in labels for labels in classifier.predict(X[200:], smoothed=True).labels(0.5))


def test_class_absent_from_training_is_covered():
    indices = np.flatnonzero(Y[:100] != "emu")
    with pytest.warns(UserWarning, match='not the calibration labels "emu"'):
        prediction = (
            SplitClassifier(GaussianNB()).fit(X[indices], Y[indices]).calibrate(X[100:200], Y[100:200]).predict(X[200:])
        )
    assert prediction.sets(0.1)[:, prediction.columns(["emu"])].all()


def test_fit_does_not_modify_estimator():
    estimator = GaussianNB()
    SplitClassifier(estimator).fit(X, Y).calibrate(X, Y).fit(X, Y)
    assert not hasattr(estimator, "classes_")


def test_fit_discards_calibration():
    classifier = SplitClassifier(GaussianNB()).fit(X, Y).calibrate(X, Y).fit(X, Y)
    with pytest.raises(InputError, match="calibrate"):
        classifier.predict(X).sets(0.1)


@pytest.mark.parametrize(
    "make_arguments",
    [
        lambda: (GaussianNB(), margin),
        lambda: (GaussianNB(), partial(aps, rng=np.random.default_rng(0))),
        lambda: (GaussianNB(), raps),
        lambda: (NeighbourRatio(3),),
        lambda: (SvmMargin(SVC()),),
        lambda: (BoostingVotes(AdaBoostClassifier(n_estimators=5)),),
        lambda: (ForestProximity(RandomForestClassifier(5, random_state=0)),),
    ],
)
def test_each_measure_gives_valid_efficient_sets(make_arguments):
    prediction = (
        SplitClassifier(*make_arguments())
        .fit(X, Y)
        .calibrate(*make_blobs(4000, 1))
        .predict(make_blobs(4000, 2)[0], smoothed=True, seed=0)
    )
    metrics = set_metrics(prediction.sets(0.1), prediction.columns(make_blobs(4000, 2)[1]))
    assert metrics.coverage == pytest.approx(0.9, abs=0.021)  # three standard deviations
    assert metrics.mean_set_size < 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SplitClassifier(SVC()).fit(X, Y), "predict_proba"),
        (lambda: SplitClassifier(GaussianNB()).calibrate(X, Y), "call fit"),
        (lambda: SplitClassifier(GaussianNB()).fit(X, Y[:5]), "300 examples"),
        (lambda: SplitClassifier(GaussianNB()).fit(X[:2], [1, np.nan]), "missing"),
        (lambda: SplitClassifier(GaussianNB()).fit(X[:2], ["a", None]), "missing"),
        (lambda: SplitClassifier(GaussianNB()).fit(X, Y).calibrate(X[:2], [0, 1]), "one label encoding"),
        (lambda: SplitClassifier(SvmMultipliers(SVC())).fit(X, Y).calibrate(X, Y), "FullClassifier"),
        (lambda: SplitClassifier(NeighbourRatio(), margin).fit(X, Y), "own scores"),
    ],
)
def test_invalid_input_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
