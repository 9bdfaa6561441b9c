"""Baseline for ``own_data``: a minimal pandas and MAPIE script, without other imports or input validation."""

import numpy as np
import pandas as pd
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin

CLASSES = [f"class {letter}" for letter in "ABCDEFGHIJ"]
ALPHA = 0.1


class IdentityClassifier(ClassifierMixin, BaseEstimator):
    """Return the input as probabilities, because MAPIE requires an estimator."""

    def fit(self, probabilities, labels):
        self.classes_ = np.arange(len(CLASSES))
        return self

    def predict_proba(self, probabilities):
        return probabilities

    def predict(self, probabilities):
        return probabilities.argmax(axis=1)


def compute_coverage(path, **options):
    table = pd.read_csv(path, **options).sample(frac=1, random_state=0)
    probabilities, labels = table[CLASSES].to_numpy(), pd.Categorical(table["label"], CLASSES).codes
    probabilities, half = probabilities / probabilities.sum(axis=1, keepdims=True), len(table) // 2
    mapie = SplitConformalClassifier(IdentityClassifier().fit(probabilities, labels), confidence_level=1 - ALPHA)
    _, sets = mapie.conformalize(probabilities[:half], labels[:half]).predict_set(probabilities[half:])
    return sets[np.arange(len(sets)), labels[half:], 0].mean()
