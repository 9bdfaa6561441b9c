import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from online_cp import ConformalNearestNeighboursClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from ecpc_core.conformal import neighbours
from ecpc_core.conformal.full import FullClassifier, FullNeighbours
from ecpc_core.conformal.model_measures import ForestProximity, SvmMultipliers
from ecpc_core.conformal.neighbours import NeighbourRatio
from ecpc_core.errors import InputError
from tests.support.conformal_data import make_blobs

X, Y = make_blobs(300)
GRID_POINT = st.tuples(st.integers(0, 3), st.integers(0, 3))


def compute_reference_scores(points, labels, k):
    scores = []
    for index, (point, label) in enumerate(zip(points, labels, strict=True)):
        sides = {True: [np.inf] * k, False: [np.inf] * k}
        for other in set(range(len(points))) - {index}:
            sides[labels[other] == label].append(float(np.sqrt(((points[other] - point) ** 2).sum())))
        within, outside = (sum(sorted(sides[same_class])[:k]) for same_class in (True, False))
        scores.append(np.inf if outside == 0 or within == np.inf else within / outside)
    return np.array(scores)


@settings(max_examples=120)
@given(st.lists(st.tuples(GRID_POINT, st.sampled_from("abc")), min_size=1, max_size=9), GRID_POINT, st.integers(1, 4))
def test_full_neighbours_matches_brute_force_with_ties_and_small_classes(examples, query, k):
    points, labels = np.array([point for point, _ in examples]), [label for _, label in examples]
    scores = [compute_reference_scores(np.vstack([points, query]), [*labels, label], k) for label in "abc"]
    tau = 1 - np.random.default_rng(0).random()
    for full in (FullNeighbours(k), FullClassifier(NeighbourRatio(k))):
        full.fit(points, labels, classes=list("abc"))
        assert full.predict([query]).p_values[0].tolist() == [(s >= s[-1]).mean() for s in scores]
        smoothed = [(s > s[-1]).mean() + tau * (s == s[-1]).mean() for s in scores]
        assert full.predict([query], smoothed=True, seed=0).p_values[0] == pytest.approx(smoothed)


@pytest.mark.parametrize("k", [1, 3])
def test_full_neighbours_matches_online_cp(k):
    columns = np.unique(Y, return_inverse=True)[1]
    classifier = FullNeighbours(k).fit(X[:60], columns[:60])
    for seed, point in enumerate(X[60:70]):
        reference = ConformalNearestNeighboursClassifier(k=k, label_space=np.arange(3))
        reference.learn_initial_training_set(X[:60], columns[:60])
        reference.rnd_gen = np.random.default_rng(seed)
        reference_p_values = np.array(list(reference.predict(point, return_p_values=True)[1].values()))
        # Without ties, online-cp's smoothed p-value is less than 1 / (n + 1) below the deterministic one.
        assert np.ceil(reference_p_values * 61) / 61 == pytest.approx(classifier.predict([point]).p_values[0])


def test_full_neighbours_is_independent_of_block_size(monkeypatch):
    expected = FullNeighbours(2).fit(X[:50], Y[:50]).predict(X[50:80]).p_values
    monkeypatch.setattr(neighbours, "BLOCK_SIZE", 350)
    assert (FullNeighbours(2).fit(X[:50], Y[:50]).predict(X[50:80]).p_values == expected).all()


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(2, random_state=0),
        SvmMultipliers(SVC()),
        ForestProximity(RandomForestClassifier(2, random_state=0)),
    ],
)
def test_full_classifier_is_valid_with_order_dependent_model(model):
    points, labels, true_p_values = X[:12], Y[:12], []
    for left_out in range(12):
        train_indices = np.random.default_rng(left_out).permutation(np.delete(np.arange(12), left_out))
        scores = (
            FullClassifier(model)
            .fit(points[train_indices], labels[train_indices])
            .hypothesis_scores(points[left_out], labels[left_out])
        )
        true_p_values.append((scores >= scores[-1]).mean())
    assert all((np.array(true_p_values) <= level).mean() <= level for level in true_p_values)
    assert min(true_p_values) < 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FullNeighbours(0).fit(X, Y), "at least 1"),
        (lambda: FullNeighbours().predict(X), "call fit"),
        (lambda: FullNeighbours().fit(X, Y).predict([[1, 2, 3]]), "2 features"),
        (lambda: FullNeighbours().fit([[np.nan]], ["a"]), "NaN"),
    ],
)
def test_invalid_input_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
