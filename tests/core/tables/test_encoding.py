"""Encoding of feature columns and of the target column."""

import json

import numpy as np
import pandas as pd
import pytest

from ecpc_core import InputError
from ecpc_core.models.splitting import split_rows
from ecpc_core.tables.encoding import TableEncoder, coerce_columns, encode_target
from ecpc_core.tables.reading import read_cells
from ecpc_core.tables.training import TrainingPlan
from tests.support.tables import make_customers


def fit_encoder(**columns):
    return TableEncoder.fit(coerce_columns(pd.DataFrame(columns)))


def flag_outlier_rows(encoder, **columns):
    return encoder.find_outlier_cells(pd.DataFrame(columns)).any(axis=1).tolist()


def test_encoder_excludes_identifiers_names_and_dates():
    encoder = TrainingPlan.from_source(make_customers(200, 0).assign(n=range(200), blank=None), "plan").encoder
    assert [column.name for column in encoder.columns] == ["age", "income", "region"]
    assert set(encoder.excluded_columns) == {"customer_id", "name", "joined", "n", "blank"}


def test_encoder_is_fitted_on_training_part_only():
    table = make_customers(200, 0)
    changed = table.copy()
    changed.loc[np.concatenate(split_rows(200, 0)[1:]), ["age", "income", "region"]] = [1e6, np.nan, "moon"]
    assert TrainingPlan.from_source(changed, "plan").encoder == TrainingPlan.from_source(table, "plan").encoder


def test_encoder_description_round_trips_through_json():
    encoder, rows = TrainingPlan.from_source(make_customers(200, 0), "plan").encoder, make_customers(50, 1)
    restored = TableEncoder.from_description(json.loads(json.dumps(encoder.to_description(), allow_nan=False)))
    assert np.array_equal(restored(rows), encoder(rows))


def test_encoder_returns_float32():
    assert fit_encoder(age=[20.5, 30])(pd.DataFrame({"age": [25.0]})).dtype == np.float32


def test_encoder_ignores_column_order_case_and_spelling():
    encoder = fit_encoder(Size=[1.5, 2.5, 4.0, 1.5], Floor=["2", "attic", "2", "attic"])
    clean = pd.DataFrame({"Size": [2.5, np.nan], "Floor": ["2", "attic"]})
    dirty_table = pd.DataFrame({"extra": [0, 0], "floor": [2.0, " ATTIC"], "SIZE": ["2,5", "n/a"]})
    assert np.array_equal(encoder(dirty_table), encoder(clean))


def test_training_outlier_does_not_extend_seen_range():
    encoder = fit_encoder(age=[*np.linspace(0.5, 80, 200), 99_999])
    assert flag_outlier_rows(encoder, age=[85, 200, 5000, 99_999, -60, 1e308]) == [False, True, True, False, True, True]


def test_constant_column_flags_outlier():
    assert flag_outlier_rows(fit_encoder(flag=[0] * 20), flag=[0, 50]) == [False, True]


COMMON_TOWNS = ["Paris", "Lyon"] * 40


def test_unseen_category_is_outlier():
    assert flag_outlier_rows(fit_encoder(town=COMMON_TOWNS), town=["lyon", "Nice"]) == [False, True]


def test_missing_category_is_not_outlier():
    assert flag_outlier_rows(fit_encoder(town=[*COMMON_TOWNS, None]), town=["NA"]) == [False]


def test_unseen_category_is_not_outlier_in_open_ended_column():
    encoder = fit_encoder(town=COMMON_TOWNS + [f"village {index}" for index in range(20)])
    assert flag_outlier_rows(encoder, town=["Nice"]) == [False]


def test_mostly_missing_row_is_outlier():
    encoder = fit_encoder(a=[1.5, 2.5], b=[1.5, 2.5], c=["x", "x"])
    assert flag_outlier_rows(encoder, a=[None, None], b=[2, None], c=["x", None]) == [False, True]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pd.DataFrame({"height": [1]}), 'no column "age"'),
        (pd.DataFrame({"age": ["30", "old"]}, index=[2, 3]), 'Row 3, column "age": "old"'),
        (pd.DataFrame({"age": [np.inf]}), "not a finite number"),
        (pd.DataFrame([[1, 2]], columns=["age", "age"]), "Two columns"),
        (read_cells(b"age;x\n1.234;a\n"), "decimals or thousands"),
        (np.zeros((1, 1)), "DataFrame"),
    ],
)
def test_encoder_rejects_invalid_rows(rows, message):
    with pytest.raises(InputError, match=message):
        fit_encoder(age=[20.5, 30])(rows)


@pytest.mark.parametrize(
    ("cells", "classes", "labels"),
    [
        ([10.0, 2.0, np.nan], ("2", "10"), [1, 0, -1]),
        (["1", "0", "NA", "1.0"], ("0", "1"), [1, 0, -1, 1]),
        (["NA", "EU", None], ("EU", "NA"), [1, 0, -1]),
        (["male", "NA", "female", "#N/A", "?", float("nan")], ("female", "male"), [1, -1, 0, -1, -1, -1]),
        (["none", "mild", "nan"], ("mild", "none"), [1, 0, -1]),
        (["50,000", "5", "5,000", "50"], ("5", "50", "5,000", "50,000"), [3, 0, 2, 1]),
        (["5.000", "5", "1.0e+00"], ("1", "5", "5.000"), [2, 1, 0]),
        (["Yes", "yes.", "Yes", "no"], ("no", "Yes"), [1, 1, 1, 0]),
        (["a", "A"], ("A", "a"), [1, 0]),
        ([True, False], ("False", "True"), [1, 0]),
    ],
)
def test_encode_target_normalizes_and_sorts_labels(cells, classes, labels):
    actual = encode_target(pd.Series(cells))
    assert (actual[0], actual[1].tolist()) == (classes, labels)


def test_missing_markers_apply_to_categorical_columns():
    table = make_customers(200, 0)
    empty, marked = (
        table.assign(region=table["region"].where(table.index % 7 > 0, marker)) for marker in (None, "#N/A")
    )
    assert TrainingPlan.from_source(marked, "plan").encoder == TrainingPlan.from_source(empty, "plan").encoder


@pytest.mark.parametrize(
    ("name", "format_dates"),
    [
        ("joined", lambda days: (days - pd.Timestamp("1899-12-30")).dt.days),
        ("x", lambda days: (days - pd.Timestamp("1899-12-30")).dt.days),
        ("OrderDate", lambda days: days.dt.strftime("%Y%m%d")),
        ("created_at", lambda days: (days - pd.Timestamp(0)).dt.total_seconds()),
        ("x", lambda days: days.dt.strftime("%d-%b-%y")),
        ("x", lambda days: days.dt.strftime("%B %d, %Y")),
    ],
)
def test_encoder_excludes_dates_in_any_format(name, format_dates):
    table = make_customers(200, 0)
    days = format_dates(pd.to_datetime(table.pop("joined")))
    assert (
        "holds dates" in TrainingPlan.from_source(table.assign(**{name: days}), "plan").encoder.excluded_columns[name]
    )
