import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from ecpc_core.conformal.model_measures import BoostingVotes, ForestProximity, SvmMargin

X, Y = make_classification(400, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=0)


def test_binary_svm_margin_is_signed_towards_label():
    measure = SvmMargin(SVC()).fit(X, np.where(Y == 0, "yes", "no"))
    assert (measure.classes_[measure.scores(X).argmin(axis=1)] == measure.estimator_.predict(X)).all()


@pytest.mark.parametrize(
    "wrap", [lambda svm: svm, lambda svm: make_pipeline("passthrough", svm), lambda svm: GridSearchCV(svm, {}, cv=2)]
)
def test_multiclass_svm_margin_is_minimum_pairwise_margin(wrap):
    def compute_pairwise_margin(label, other_label):
        pair = np.isin(Y, [label, other_label])
        return SVC(gamma=0.2, tol=1e-6).fit(X[pair], Y[pair] == label).decision_function(X)

    expected = [
        np.min([compute_pairwise_margin(label, other_label) for other_label in {0, 1, 2} - {label}], axis=0)
        for label in range(3)
    ]
    scores = SvmMargin(wrap(SVC(gamma=0.2, tol=1e-6))).fit(X, Y).scores(X)
    assert -np.log(scores.T) == pytest.approx(np.array(expected), abs=1e-4)


@pytest.fixture(scope="module")
def boosting_votes():
    return BoostingVotes(AdaBoostClassifier(n_estimators=12, random_state=0)).fit(X, Y)


def test_boosting_votes_minimum_is_ensemble_prediction(boosting_votes):
    assert (boosting_votes.scores(X).argmin(axis=1) == boosting_votes.estimator_.predict(X)).all()


def test_boosting_votes_sum_to_class_count_minus_one(boosting_votes):
    assert boosting_votes.scores(X).sum(axis=1) == pytest.approx(2)


def test_forest_proximity_matches_brute_force():
    train, labels = X[:80], Y[:80]
    measure = ForestProximity(RandomForestClassifier(15, max_depth=3, random_state=0)).fit(train, labels)
    leaves = measure.estimator_.apply(X[:100])
    proximity = (leaves[:, None] == leaves[:80]).mean(axis=2)
    np.fill_diagonal(proximity, 0)
    expected = np.empty((100, 3))
    for label in range(3):
        with np.errstate(divide="ignore"):
            raw = (labels == label).sum() / (proximity[:, labels == label] ** 2).sum(axis=1)
        class_values = raw[:80][labels == label]
        expected[:, label] = (raw - np.median(class_values)) / np.median(np.abs(class_values - np.median(class_values)))
    assert measure.scores(X[80:100]) == pytest.approx(expected[80:])
    assert measure.score_training_examples(train, labels) == pytest.approx(expected[np.arange(80), labels])


def test_forest_proximity_handles_duplicates_and_single_example_class():
    measure = ForestProximity(RandomForestClassifier(5, bootstrap=False)).fit([[0], [0], [0], [9]], list("aaab"))
    scores = measure.scores([[0], [9]])
    assert not np.isnan(scores).any()
    assert scores.argmin(axis=1).tolist() == [0, 1]
