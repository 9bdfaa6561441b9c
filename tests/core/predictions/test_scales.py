"""Percentages and logits, at calibration and in later batches."""

import numpy as np
import pandas as pd
import pytest

from ecpc_core import ColumnMapping, MappingError, answer_rows, calibrate_predictions
from ecpc_core.errors import ScaleError
from tests.support.tables import make_predictions


def sample_fraud(column="fraud_pct", scale=100.0, row_count=1500, beta=8):
    rng = np.random.default_rng(0)
    probability = rng.beta(0.4, beta, row_count)
    return pd.DataFrame({column: scale * probability, "label": (rng.random(row_count) < probability).astype(int)})


@pytest.fixture(scope="module")
def percent_model():
    return calibrate_predictions(sample_fraud()).predictor


@pytest.mark.parametrize("decimals", [0, 2])
def test_score_up_to_100_is_offered_as_percentage_first(decimals):
    table = sample_fraud("risk_score").round(decimals)
    with pytest.raises(MappingError) as raised:
        calibrate_predictions(table)
    assert [mapping.scale for mapping in raised.value.alternatives] == ["percent", "logits"]
    result = calibrate_predictions(table, mapping=raised.value.alternatives[0])
    assert result.row_probabilities[:, 1] == pytest.approx(table["risk_score"] / 100)


@pytest.mark.parametrize("beta", [8, 200])
def test_column_named_as_percentage_needs_no_confirmation(beta):
    assert calibrate_predictions(sample_fraud(beta=beta)).mapping.percent


def test_percentages_below_1_are_detected_from_rate():
    table = sample_fraud(beta=200, row_count=5000).query("fraud_pct < 1")
    with pytest.raises(MappingError) as raised:
        calibrate_predictions(table)
    assert raised.value.alternatives[0].percent


@pytest.mark.parametrize(("saved", "later", "scale"), [(100, 1, "fractions"), (1, 100, "percent")])
def test_batch_on_other_scale_needs_stated_scale(saved, later, scale):
    model, batch = calibrate_predictions(sample_fraud(scale=saved)).predictor, sample_fraud(scale=later)
    with pytest.raises(ScaleError) as raised:
        answer_rows(model, batch)
    assert raised.value.scales[0] == scale
    assert answer_rows(model, batch, scale=scale).logits[:, 1] == pytest.approx(batch["fraud_pct"] / later)


def test_small_ambiguous_batch_gets_warning(percent_model):
    assert "read as percentages" in answer_rows(percent_model, pd.DataFrame({"fraud_pct": [0.5]})).scale_warning


def test_percent_sign_is_not_divided_twice(percent_model):
    assert answer_rows(percent_model, b"id,fraud_pct\n1,12.5%\n").logits.tolist() == [[0.875, 0.125]]


def test_logit_calibration_rejects_probabilities():
    table = make_predictions()
    logits = table.assign(**np.log(table.drop(columns="label")))
    with pytest.raises(ScaleError, match="made from logits"):
        calibrate_predictions(logits, mapping=ColumnMapping(logits=True)).predictor.predict(table)
