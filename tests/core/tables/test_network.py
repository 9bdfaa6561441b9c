"""Table models on out-of-distribution rows, unbalanced classes and many classes, and their batch invariance."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

from ecpc_core import load_predictor
from ecpc_core.assessment import Assessment
from ecpc_core.conformal.coverage import coverage_range
from ecpc_core.models.spec import HeldOutSet
from ecpc_core.models.splitting import split_rows
from ecpc_core.tables import fitting
from ecpc_core.tables.inference import answer_rows
from ecpc_core.tables.titanic import split_titanic, titanic_table
from ecpc_core.tables.training import TrainingPlan, train_table
from tests.support.tables import make_customers

STORED_DIRECTORY = Path(__file__).parents[2] / "compatibility" / "stored"
FORMAT_1_CHECKPOINT = str(STORED_DIRECTORY / "format-1.zip")


ALPHAS = [0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5]


def assert_empty_or_full_sets(prediction):
    assert prediction.uncertainty.min() > 0.999
    for alpha in ALPHAS:
        assert set((prediction.p_values > alpha).sum(axis=1)) <= {0, prediction.p_values.shape[1]}


def train_briefly(table, target, steps=1):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(fitting, "STEPS", steps)
        return train_table(table, target)


def make_payments(row_count, seed):
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(row_count) < 0.05
    return pd.DataFrame({"amount": rng.normal(size=row_count) + is_fraud, "kind": np.where(is_fraud, "fraud", "ok")})


@pytest.fixture(scope="module")
def clusters():
    points, labels = make_blobs(400, 2, centers=[[-9, -9], [9, -9], [9, 9], [-9, 9], [0, 9], [9, 0]], random_state=0)
    return SimpleNamespace(points=points, model=train_briefly(pd.DataFrame(points).assign(label=labels % 2), "label"))


@pytest.fixture(scope="module")
def fraud_model():
    return train_briefly(make_payments(3000, 0), "kind")


@pytest.fixture(scope="module")
def many_classes():
    points, labels = make_blobs(1920, 8, centers=64, cluster_std=2, random_state=0)
    model = train_briefly(pd.DataFrame(points).assign(label=labels), "label", steps=300)
    return SimpleNamespace(points=points, labels=labels, model=model)


@pytest.mark.parametrize(
    "overrides",
    [{"age": 200}, {"age": -60}, {"age": 1e300}, {"income": 1e7}, {"region": "moon"}, {"age": None, "region": None}],
)
def test_outlier_cell_prevents_singleton_set(customer_model, overrides):
    assert_empty_or_full_sets(customer_model.predict(make_customers(100, seed=2).assign(**overrides)))


@pytest.mark.parametrize("overrides", [{"Age": 150}, {"Fare": 5000}, {"SibSp": 30}, {"Pclass": 9}, {"Embarked": "X"}])
def test_outlier_cell_prevents_singleton_set_in_binary_model(overrides):
    assert_empty_or_full_sets(load_predictor("titanic").predict(split_titanic(0)[2].assign(**overrides)))


def test_distant_passengers_lose_evidence():
    prediction = load_predictor("titanic").predict(titanic_table().assign(SibSp=8, Parch=6))
    assert (prediction.sets(0.1).sum(axis=1) == 1).mean() <= 0.05
    assert prediction.unfamiliar.all()


def test_real_passengers_are_rarely_unfamiliar():
    assert load_predictor("titanic").predict(titanic_table()).unfamiliar.mean() < 0.01


def test_point_between_clusters_is_unfamiliar(clusters):
    assert clusters.model.predict(pd.DataFrame([[9, 9], [0, 0]])).unfamiliar.tolist() == [False, True]


def test_no_prototype_equals_a_training_row(clusters):
    encoded = clusters.model.encoder(pd.DataFrame(clusters.points))[:, :2]
    assert not np.isin(clusters.model.network.nearness.prototypes, encoded).all(axis=1).any()


@pytest.mark.parametrize("name", ["titanic", FORMAT_1_CHECKPOINT])
def test_scores_are_independent_of_batch(name):
    model, rows = load_predictor(name), titanic_table()[:300]
    full_batch, other_batch = model.predict(rows), model.predict(rows[::-1][7:])
    assert np.array_equal(other_batch.scores[::-1], full_batch.scores[:-7])
    for row in range(0, 300, 23):
        assert np.array_equal(model.predict(rows[row : row + 1]).scores[0], full_batch.scores[row])


@pytest.mark.parametrize("score", ["ecpc", "margin", "aps"])
def test_float32_noise_in_format_1_checkpoint_preserves_ties(score):
    model, row = load_predictor(FORMAT_1_CHECKPOINT, score), titanic_table()[:1]
    noise = np.random.default_rng(0).uniform(-1e-5, 1e-5, (99, 2)).astype(np.float32)
    for label in (0, 1):
        tied = replace(model, calibration_set=HeldOutSet(model.logits(row) + noise, np.full(99, label)))
        assert tied.predict(row).p_values[0, label] == 1


def test_rare_class_is_covered_by_default(fraud_model):
    fraud, _ = answer_rows(fraud_model, make_payments(5000, 1)).measure(0.1).by_class
    assert fraud.coverage >= coverage_range(fraud_model.calibration.sizes[0], fraud.n, 0.1, level=0.99)[0]


def test_outlier_prevents_singleton_set_with_per_class_calibration(fraud_model):
    prediction = fraud_model.predict(pd.DataFrame({"amount": [90.0, -90.0]}))
    assert_empty_or_full_sets(prediction)
    assert np.array_equal(prediction.sets(0.1), prediction.p_values > 0.1)


def test_description_reports_per_class_calibration(fraud_model):
    assert "per-class calibration" in Assessment.of_predictor(fraud_model).description["Unbalanced classes"]


def test_by_class_false_overrides_default():
    assert not TrainingPlan.from_source(make_payments(3000, 0), "kind", by_class=False).by_class


def test_64_class_model_matches_logistic_regression(many_classes):
    points, labels = many_classes.points / 6, many_classes.labels
    train, _, test = split_rows(len(labels), 0)
    baseline = LogisticRegression(max_iter=200).fit(points[train], labels[train]).score(points[test], labels[test])
    assert Assessment.of_predictor(many_classes.model).compute_metrics(0.1)["accuracy"] > baseline - 0.03


def test_64_class_model_retains_evidence(many_classes):
    assert Assessment.of_predictor(many_classes.model).compute_metrics(0.1)["mean_uncertainty"] < 0.3


def test_outlier_prevents_singleton_set_in_64_class_model(many_classes):
    assert_empty_or_full_sets(many_classes.model.predict(pd.DataFrame(many_classes.points[:50] + np.eye(8)[3] * 100)))
