"""Calibration of an external model's predictions."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ecpc_core import InputError
from ecpc_core.predictions.calibration import calibrate_predictions
from tests.support.tables import encode_csv, make_predictions

CLASSES = ["cat", "dog", "emu"]


def rename_classes(table, names):
    mapping = dict(zip(CLASSES, names, strict=True))
    return table.rename(columns=mapping).assign(label=table["label"].map(mapping))


def format_column_names(table, pattern):
    return table.rename(columns={name: pattern.format(name) for name in CLASSES})


def replace_cell(table, row, column, value):
    table = table.astype(object)
    table.loc[row, column] = value
    return table


def summarize_result(source):
    measurement = calibrate_predictions(source, "label").measure(0.1)
    return (
        measurement.n,
        measurement.coverage,
        measurement.set_sizes,
        sorted(entry.coverage for entry in measurement.by_class),
    )


EQUIVALENT_FILES = {
    "a DataFrame": lambda t: t,
    "semicolons and decimal commas": lambda t: encode_csv(t, sep=";", decimal=",", encoding="utf-8-sig"),
    "an index": lambda t: encode_csv(t, index=True),
    "columns in another order": lambda t: encode_csv(t.iloc[:, ::-1]),
    "capitals": lambda t: encode_csv(t.rename(columns=str.upper)),
    "accents and NA": lambda t: encode_csv(rename_classes(t, ["Élan", "NA", "None"])),
    "classes that differ by case": lambda t: encode_csv(rename_classes(t, ["a", "A", "b"])),
    "numbers as classes": lambda t: encode_csv(rename_classes(t, [0, 1, 2])),
    "labels as floats": lambda t: encode_csv(rename_classes(t, [10, 1, -1]).astype({"label": float})),
    "a prefix": lambda t: encode_csv(format_column_names(t, "prob_{}")),
    "a prefix on numbers": lambda t: encode_csv(
        rename_classes(t, [0, 1, 2]).rename(columns={0: "X0", 1: "X1", 2: "X2"})
    ),
    "brackets": lambda t: encode_csv(format_column_names(t, "P({})")),
    "logits beside": lambda t: encode_csv(format_column_names(t, "proba_{}").join(np.log(t[CLASSES]).add_prefix("z_"))),
    "unrelated columns": lambda t: encode_csv(
        t.assign(id=t.index, top=t[CLASSES].max(axis=1), weight=0.001, note="x", gap=None)
    ),
    "a small unrelated column": lambda t: encode_csv(t.assign(weight=0.001)),
    "percentages": lambda t: encode_csv(t.assign(**{name: 100 * t[name] for name in CLASSES})),
    "sums of 0.999": lambda t: encode_csv(t.assign(**{name: 0.999 * t[name] for name in CLASSES})),
    "unlabelled rows": lambda t: encode_csv(pd.concat([t.head(7).assign(label=None), t, t.head(3).assign(label="NA")])),
}


INVALID_TABLES = {
    "If they are logits, say so": lambda t: t.assign(**np.log(t[CLASSES])),
    'Row 7, column "label": "fox" has no probability column': lambda t: replace_cell(t, 5, "label", "fox"),
    '"emu" has no probability column': lambda t: t.drop(columns="emu"),
    "Row 2, columns .* missing": lambda t: t[t["label"] != "emu"].drop(columns="emu"),
    'single class, "cat"': lambda t: t.assign(label="cat"),
    "single class": lambda t: replace_cell(t.assign(label="cat"), 0, "label", "CAT"),
    "continuous target": lambda t: t.assign(label=t["cat"] * 40),
    '"label" is empty': lambda t: t.assign(label=None),
    'Row 5, column "dog": the empty cell': lambda t: replace_cell(t, 3, "dog", None),
    'Row 5, column "dog": "high" is not a number': lambda t: replace_cell(t, 3, "dog", "high"),
    'Row 5, column "dog": "1.7" is not a probability': lambda t: replace_cell(t, 3, "dog", 1.7),
    r"Row 5, columns .* add up to 1\.5": lambda t: replace_cell(t, 3, CLASSES, 0.5),
    "could be in .*old_cat.* or in .*new_cat|could be in .*new_cat.* or in .*old_cat": lambda t: format_column_names(
        t, "old_{}"
    ).join(t[CLASSES].add_prefix("new_")),
    'no column "label"': lambda t: t.rename(columns={"label": "truth"}),
}


@pytest.mark.parametrize("case", EQUIVALENT_FILES)
def test_file_variant_gives_same_result(case, table):
    assert summarize_result(EQUIVALENT_FILES[case](table)) == summarize_result(encode_csv(table))


@pytest.mark.parametrize("message", INVALID_TABLES)
def test_invalid_table_is_rejected_with_cause(message, table):
    with pytest.raises(InputError, match=message):
        summarize_result(encode_csv(INVALID_TABLES[message](table)))


def test_class_without_labelled_rows_is_kept(table):
    result = calibrate_predictions(table[table["label"] != "emu"].assign(top=lambda t: t[CLASSES].max(axis=1)))
    assert result.classes == tuple(CLASSES)
    assert result.measure(0.1).by_class[2].coverage is None


def test_p_values_are_independent_of_column_order():
    table = make_predictions(2000, list("abcdefghij")).round(2)
    one, other = (calibrate_predictions(case).prediction.p_values for case in (table, table.iloc[:, ::-1]))
    assert np.array_equal(one, other[:, ::-1])


@pytest.fixture(scope="module", params=[False, True], ids=["pooled", "by_class"])
def partly_labelled(request):
    table = make_predictions()
    table.loc[::9, "label"] = None
    result = calibrate_predictions(table.assign(part="mine"), seed=3, by_class=request.param)
    return SimpleNamespace(table=table, by_class=request.param, result=result, rows=result.sets_table(0.2))


def test_sets_table_matches_brute_force(partly_labelled):
    table, rows, by_class = partly_labelled.table, partly_labelled.rows, partly_labelled.by_class
    scores, labels = 1 - table[CLASSES].to_numpy(), table["label"].tolist()
    calibration_scores = {i: scores[i, CLASSES.index(labels[i])] for i in rows.index[rows["part"] == "calibration"]}
    for i, row in rows.iterrows():
        p_values = {}
        for k, name in enumerate(CLASSES):
            others = [s for j, s in calibration_scores.items() if j != i and (not by_class or labels[j] == name)]
            p_values[name] = (1 + sum(score >= scores[i, k] for score in others)) / (len(others) + 1)
        assert [row[f"p-value {name}"] for name in CLASSES] == list(p_values.values())
        assert row["prediction set"] == "{" + ", ".join(name for name in CLASSES if p_values[name] > 0.2) + "}"


def test_sets_table_uses_file_row_numbers(partly_labelled):
    assert partly_labelled.rows["row"].tolist() == list(range(2, 402))


def test_sets_table_renames_colliding_input_column(partly_labelled):
    assert set(partly_labelled.rows["part (yours)"]) == {"mine"}


def test_labelled_rows_are_split_in_half(partly_labelled):
    assert partly_labelled.rows["part"].value_counts().to_dict() == {"test": 178, "calibration": 177, "unlabelled": 45}


def test_measurement_matches_test_rows_of_sets_table(partly_labelled):
    test_rows, measurement = partly_labelled.rows.query("part == 'test'"), partly_labelled.result.measure(0.2)
    covered = pd.Series([row["label"] in row["prediction set"] for _, row in test_rows.iterrows()], test_rows["label"])
    assert (measurement.coverage, measurement.mean_set_size) == (covered.mean(), test_rows["set size"].mean())
    assert [entry.coverage for entry in measurement.by_class] == pytest.approx(covered.groupby(level=0).mean().tolist())


def test_coverage_follows_theory_for_sorted_file(table):
    content = encode_csv(table.sort_values(["label", "cat"]))
    runs = [calibrate_predictions(content, seed=seed).measure(0.1) for seed in range(100)]
    coverage, (low, high) = np.array([run.coverage for run in runs]), runs[0].expected_coverage
    assert coverage.mean() == pytest.approx(181 / 201, abs=0.009)
    assert 0.9 < np.mean((low <= coverage) & (coverage <= high)) < 1


def test_undercovered_class_is_flagged():
    table = make_predictions(4000).assign(fox=0.0)
    table.loc[:99, "label"] = "fox"
    by_class = calibrate_predictions(table, by_class=False).measure(0.1).by_class
    assert [entry.label for entry in by_class if entry.falls_short] == ["fox"]


@pytest.fixture(scope="module")
def payments():
    rng = np.random.default_rng(0)
    is_fraud = rng.random(6000) < 0.03
    return pd.DataFrame({"label": is_fraud, "risk": 1 / (1 + np.exp(4 - is_fraud - rng.normal(size=6000)))})


def test_rare_class_is_covered_by_default(payments):
    assert calibrate_predictions(payments).measure(0.1).by_class[1].coverage > 0.8


def test_by_class_false_leaves_rare_class_uncovered(payments):
    assert calibrate_predictions(payments, by_class=False).measure(0.1).by_class[1].coverage == 0


def test_description_reports_per_class_calibration(payments):
    assert "per-class calibration is used" in calibrate_predictions(payments).description["Unbalanced classes"]


def test_notice_names_class_with_too_few_examples(payments):
    assert '"True" has' in calibrate_predictions(payments).measure(0.005).notice


def test_balanced_classes_are_pooled_by_default(table):
    assert not calibrate_predictions(table).predictor.spec.by_class


def test_too_few_rows_give_full_sets(table):
    assert calibrate_predictions(table.head(17)).measure(0.1).mean_set_size == 3


def test_notice_appears_only_below_minimum_row_count(table):
    assert "9 calibration examples" in calibrate_predictions(table.head(17)).measure(0.1).notice
    assert calibrate_predictions(table.head(18)).measure(0.1).notice is None
