"""Label handling that the split, cross-conformal and full classifiers have in common."""

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from ecpc_core.conformal.cross import CrossClassifier
from ecpc_core.conformal.full import FullClassifier, FullNeighbours
from ecpc_core.conformal.split import SplitClassifier
from ecpc_core.errors import SmallCalibrationWarning
from tests.support.conformal_data import CLASS_NAMES, make_blobs

X, Y = make_blobs(300)


@pytest.mark.parametrize("names", [CLASS_NAMES, np.array([70, -3, 12]), np.array(["é", "NA", "1"], dtype=object)])
def test_p_values_are_independent_of_label_encoding(names):
    columns = np.argmax(Y[:, None] == CLASS_NAMES, axis=1)
    for fit_classifier in (
        lambda y: SplitClassifier(GaussianNB()).fit(X[:50], y[:50]).calibrate(X[50:99], y[50:99]),
        lambda y: CrossClassifier(GaussianNB()).fit(X[:50], y[:50]),
        lambda y: FullClassifier(GaussianNB()).fit(X[:20], y[:20]),
        lambda y: FullNeighbours(2).fit(X[:50], y[:50]),
    ):
        encoded, named = fit_classifier(columns).predict(X[-3:]), fit_classifier(names[columns]).predict(X[-3:])
        assert named.p_values[:, named.columns(names)] == pytest.approx(encoded.p_values)


def test_classes_argument_adds_unobserved_label():
    classifiers = (
        SplitClassifier(GaussianNB()).fit(X[:50], Y[:50]).calibrate(X[50:69], Y[50:69], classes=["yak"]),
        CrossClassifier(GaussianNB()).fit(X[:19], Y[:19], classes=["yak"]),
        FullNeighbours().fit(X[:19], Y[:19], classes=["yak"]),
    )
    for classifier in classifiers:
        with pytest.warns(SmallCalibrationWarning):
            assert classifier.predict(X[-1:]).labels(0.04) == [["cat", "dog", "emu", "yak"]]
