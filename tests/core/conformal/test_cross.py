import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from ecpc_core.conformal.cross import CrossClassifier
from ecpc_core.errors import InputError
from ecpc_core.metrics import set_metrics
from tests.support.conformal_data import make_blobs

X, Y = make_blobs(300)


def test_p_values_match_brute_force():
    points, labels = X[:23], Y[:23]
    cross = CrossClassifier(GaussianNB(), folds=4).fit(points, labels)
    counts = np.zeros((10, 3))
    for index, fold in enumerate(cross.fold_indices_):
        model = GaussianNB().fit(points[cross.fold_indices_ != fold], labels[cross.fold_indices_ != fold])
        true_probability = model.predict_proba(points[[index]])[0, list(model.classes_).index(labels[index])]
        counts += true_probability <= model.predict_proba(X[-10:])
    assert cross.predict(X[-10:]).p_values == pytest.approx((counts + 1) / 24)


def test_pipeline_accepts_data_frame_with_strings_and_custom_index():
    table = pd.DataFrame({"x": X[:, 0], "side": np.where(X[:, 1] > 1, "up", "down")}, index=np.arange(300)[::-1])
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["side"]), remainder="passthrough"), GaussianNB())
    prediction = (
        CrossClassifier(model).fit(table[:200], pd.Series(Y[:200], index=table.index[:200])).predict(table[200:])
    )
    metrics = set_metrics(prediction.sets(0.2), prediction.columns(Y[200:]))
    assert metrics.coverage > 0.7 and metrics.mean_set_size < 2


def test_fit_rejects_fewer_examples_than_folds():
    with pytest.raises(InputError, match="5 examples"):
        CrossClassifier(GaussianNB(), folds=5).fit(X[:3], Y[:3])
