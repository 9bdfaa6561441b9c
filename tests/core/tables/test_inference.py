"""Per-row predictions of tables: causes, batching, filters and unknown labels."""

import numpy as np
import pandas as pd
import pytest

from ecpc_core.predictions.calibration import calibrate_predictions
from ecpc_core.tables import inference
from ecpc_core.tables.inference import MULTIVARIATE_CAUSE, answer_rows
from ecpc_core.tables.training import train_table
from ecpc_core.tables.writing import csv_bytes
from tests.support.tables import make_customers, make_predictions


def test_unusual_combination_of_values_has_multivariate_cause(brief_training):
    rng = np.random.default_rng(0)
    metres = rng.uniform(1, 2, 300)
    table = pd.DataFrame({"m": metres, "ft": metres * 3.28 + rng.normal(0, 0.02, 300), "tall": metres > 1.5})
    row_answers = answer_rows(train_table(table, "tall"), pd.DataFrame({"m": [1.9, 1.9], "ft": [6.2, 3.5]}))
    assert row_answers.causes.tolist() == ["", MULTIVARIATE_CAUSE]


def test_answer_rows_is_independent_of_batch_size(customer_model, monkeypatch):
    rows = make_customers(50, seed=3)
    rows.loc[[7, 41], "age"] = 900
    monkeypatch.setattr(inference, "ROWS_PER_BATCH", 16)
    table = answer_rows(customer_model, rows).table(0.1)
    assert np.array_equal(table["set size"], customer_model.predict(rows).sets(0.1).sum(axis=1))
    assert table["unfamiliar"][table["unfamiliar"] != ""].to_dict() == {7: "age", 41: "age"}


@pytest.fixture(scope="module")
def unknown_label_answers():
    rows = pd.DataFrame([[1, 0, 0, "Cat"], [1, 0, 0, "fox"], [1, 0, 0, "NA"]], columns=["cat", "dog", "emu", "label"])
    return answer_rows(calibrate_predictions(make_predictions()).predictor, rows)


@pytest.fixture(scope="module")
def annotated_result():
    table = make_predictions()
    return calibrate_predictions(table.assign(note="case " + table.index.astype(str)))


def test_unknown_label_counts_as_missed(unknown_label_answers):
    assert unknown_label_answers.select_rows(0.1, "missed").tolist() == [False, True, False]


def test_notice_reports_unknown_label(unknown_label_answers):
    assert '"fox"' in unknown_label_answers.measure(0.1).notice


def test_coverage_counts_unknown_label_as_miss(unknown_label_answers):
    measurement = unknown_label_answers.measure(0.1)
    assert (measurement.n, measurement.coverage, measurement.covered.tolist()) == (2, 0.5, [True, False])


def test_batch_with_only_unknown_labels_gets_reason_and_no_misses(annotated_result):
    answers = answer_rows(annotated_result.predictor, make_predictions(20).assign(label="fox"))
    assert answers.measure(0.1) is None
    assert not answers.select_rows(0.1, "missed").any()
    assert 'knows none of the labels "fox"' in answers.label_warning


@pytest.mark.parametrize(("alpha", "only", "sizes"), [(0.1, "several", {2, 3}), (0.6, "empty", {0})])
def test_only_filters_rows_by_set_size(annotated_result, alpha, only, sizes):
    all_rows, selected = annotated_result.sets_table(alpha), annotated_result.sets_table(alpha, only=only)
    assert selected["note"].tolist() == all_rows["note"][all_rows["set size"].isin(sizes)].tolist() != []


def test_chunks_concatenate_to_full_table(annotated_result, monkeypatch):
    monkeypatch.setattr(inference, "CELLS_PER_CHUNK", 500)
    assert csv_bytes(annotated_result.answers.iter_chunks(0.1)) == csv_bytes(annotated_result.sets_table(0.1))
