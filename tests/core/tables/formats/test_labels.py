"""Spellings of labels: classes that differ by letter case, typos, and classes named like missing values."""

import numpy as np
import pandas as pd
import pytest

from ecpc_core import MappingError, calibrate_predictions
from ecpc_core.errors import AmbiguousLabelsError
from ecpc_core.tables.formats.labels import factorize_labels, list_labels, reject_ambiguous_labels
from ecpc_core.tables.training import TrainingPlan
from tests.support.tables import make_predictions


def build_column(**row_counts):
    return pd.Series(np.repeat(list(row_counts), list(row_counts.values())), name="y")


@pytest.mark.parametrize(
    ("row_counts", "expected"),
    [
        ({"Co": 60, "CO": 60, "Ni": 60}, ["CO", "Co", "Ni"]),
        ({"AA": 30, "Aa": 60, "aa": 30}, ["AA", "Aa", "aa"]),
        ({"Na": 30, "K": 30, "Mg": 30}, ["K", "Mg", "Na"]),
        ({"cat": 60, "Cat": 3, "CAT": 1, "dog": 60}, ["cat", "dog"]),
        ({"cat": 60, "Cat": 50, "dog": 60, "Dog": 50}, ["cat", "dog"]),
        ({"No": 60, "NO": 50, "Yes": 60}, ["No", "Yes"]),
        ({"cat": 60, "dog": 60, "NA": 4}, ["cat", "dog"]),
        ({"0": 60, "1": 60, "NA": 60}, ["0", "1"]),
    ],
)
def test_clear_spellings_need_no_question(row_counts, expected):
    reject_ambiguous_labels(column := build_column(**row_counts))
    assert list_labels(column) == expected


@pytest.mark.parametrize(
    "row_counts",
    [
        {"signal": 60, "noise": 60, "null": 60},
        {"low": 200, "high": 20, "N/A": 15},
        {"Polish": 60, "polish": 40, "Czech": 60},
        {"Co": 60, "CO": 2, "Ni": 60},
    ],
)
def test_ambiguous_spelling_is_settled_by_exact(row_counts):
    with pytest.raises(AmbiguousLabelsError):
        reject_ambiguous_labels(column := build_column(**row_counts))
    assert [len(factorize_labels(column, exact)[0]) for exact in (True, False)] == [3, 2]


def test_training_keeps_null_as_class_only_with_exact_labels():
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=180), "y": ["null", "noise", "signal"] * 60})
    with pytest.raises(AmbiguousLabelsError, match=r'"null" \(60 rows\).*exact_labels'):
        TrainingPlan.from_source(table, "y")
    assert TrainingPlan.from_source(table, "y", exact_labels=True).classes == ("noise", "null", "signal")


@pytest.mark.parametrize("classes", [["CO", "Co", "Ni"], ["noise", "null", "signal"]])
def test_predictions_keep_classes_of_named_columns(classes):
    result = calibrate_predictions(make_predictions(200, classes).rename(columns=lambda name: f"p_{name}"), "p_label")
    assert (result.classes, result.n_unlabelled) == (tuple(classes), 0)


def test_predictions_offer_null_as_class_of_spare_column():
    table = make_predictions(200, ["noise", "null", "signal"]).set_axis([0, 1, 2, "label"], axis=1)
    with pytest.raises(MappingError) as raised:
        calibrate_predictions(table)
    assert list(raised.value.alternatives[0].probabilities.values()) == ["noise", "null", "signal"]


def test_single_probability_keeps_null_as_second_class():
    table = make_predictions(200, ["null", "signal"]).drop(columns="null").rename(columns={"signal": "score"})
    assert calibrate_predictions(table).classes == ("null", "signal")


def test_symbol_without_column_is_not_merged():
    table = make_predictions(200, ["Co", "Ni"])
    table.loc[:30, "label"] = "CO"
    with pytest.raises(MappingError, match='"CO" has no probability column'):
        calibrate_predictions(table)
